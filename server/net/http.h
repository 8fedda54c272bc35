// What an HTTP adapter gives the server. Nothing here needs Beast's headers.

#ifndef PARTITA_SERVER_NET_HTTP_H_
#define PARTITA_SERVER_NET_HTTP_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "server/net/tls.h"
#include "server/rpc/method.h"

namespace partita {

inline constexpr std::string_view kStatusPagePath = "/";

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
  // More of them, each with its line end.
  std::string headers;
  // Whether the entrance may let pages of other sites read it.
  bool may_cross_origins = true;
  std::string body;
};

// May block. What it writes to the response counts only if it succeeds.
using HttpHandler = std::function<absl::Status(Rpc&, const HttpRequest&, HttpResponse&)>;

struct HttpPortOptions {
  std::string address;
  // Null for none.
  std::shared_ptr<const Tls> tls;
  HttpHandler handle;
  // Answers the paths that need no token and never queue, or else gives nothing. It must not block.
  std::function<std::optional<HttpResponse>(std::string_view path)> probe;
  // Zero: no limit.
  std::chrono::milliseconds timeout{0};
  // Also after it is decompressed.
  uint64_t max_body_bytes = 0;
  bool allows_any_origin = false;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_HTTP_H_
