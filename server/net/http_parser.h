#ifndef PARTITA_SERVER_NET_HTTP_PARSER_H_
#define PARTITA_SERVER_NET_HTTP_PARSER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/net/http.h"

namespace partita {

// An incremental parser of HTTP/1.1 requests. It hides Boost.Beast, which is slow to compile.
class HttpParser {
 public:
  explicit HttpParser(uint64_t max_body_bytes);
  ~HttpParser();

  // Frees the current request, and gets ready for the next.
  void Reset();

  // Removes what it can parse from the front of `input`, up to the end of the current request.
  // It fails with RESOURCE_EXHAUSTED if the body is too large, and otherwise with INVALID_ARGUMENT.
  absl::Status Consume(std::string& input);

  bool has_begun() const;
  bool has_header() const;
  bool is_done() const;

  // Requires `has_header`. The result is valid until Reset.
  HttpHeader header() const;
  std::string& body();

 private:
  struct State;

  const uint64_t max_body_bytes_;
  const std::unique_ptr<State> state_;
};

// Returns the text of a status line, such as "Not Found".
std::string_view HttpReasonPhrase(int code);

}  // namespace partita

#endif  // PARTITA_SERVER_NET_HTTP_PARSER_H_
