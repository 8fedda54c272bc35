// HTTP messages as plain structs.

#ifndef PARTITA_SERVER_NET_HTTP_H_
#define PARTITA_SERVER_NET_HTTP_H_

#include <string>
#include <string_view>

namespace partita {

// The parts of a request's header that the server acts on. The views point into the parser.
struct HttpHeader {
  // HEAD is given as GET, with `omits_body` set.
  std::string_view method;
  // The path is still percent-encoded, and has no query.
  std::string_view path;
  std::string_view authorization;
  bool omits_body = false;
  bool keeps_alive = false;
  bool expects_continue = false;
  bool is_gzipped = false;
};

// A whole request, with the method and path of its HttpHeader.
struct HttpRequest {
  std::string method;
  std::string path;
  std::string body;
};

struct HttpResponse {
  int code = 200;
  std::string content_type = "application/json";
  // Further header lines, each ending in CRLF.
  std::string headers;
  // Whether the response gets CORS headers on a port that allows any origin.
  bool may_cross_origins = true;
  std::string body;
};

}  // namespace partita

#endif  // PARTITA_SERVER_NET_HTTP_H_
