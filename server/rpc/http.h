// What an HTTP adapter gives the server. Nothing here needs Beast's headers.

#ifndef PARTITA_SERVER_RPC_HTTP_H_
#define PARTITA_SERVER_RPC_HTTP_H_

#include <chrono>
#include <functional>
#include <string>

#include "server/rpc/method.h"

namespace partita {

struct HttpRequest {
  std::string method;
  // Still percent-encoded, and without its query.
  std::string path;
  std::string body;
};

struct HttpResponse {
  // {"error": message}, under the code that TensorFlow Serving gives the status.
  static HttpResponse Failure(const absl::Status& status);

  int code = 200;
  std::string content_type = "application/json";
  std::string body;
};

// May block. What it writes to the response counts only if it succeeds.
using HttpHandler = std::function<absl::Status(Rpc&, const HttpRequest&, HttpResponse&)>;

struct HttpEntrance {
  std::string address;
  HttpHandler handle;
  // Zero: no limit.
  std::chrono::milliseconds timeout{0};
  // Also after it is decompressed.
  uint64_t max_body_bytes = 0;
  bool allows_any_origin = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_HTTP_H_
