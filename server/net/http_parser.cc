#include "server/net/http_parser.h"

#include <optional>

#include "absl/strings/match.h"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/string_body.hpp"
#include "tensor/errors.h"

namespace partita {

namespace http = boost::beast::http;

struct HttpParser::State {
  // A parser of Beast's reads only one message, and cannot be assigned to.
  std::optional<http::request_parser<http::string_body>> parser;
};

HttpParser::HttpParser(uint64_t max_body_bytes)
    : max_body_bytes_(max_body_bytes), state_(std::make_unique<State>()) {
  Reset();
}

HttpParser::~HttpParser() = default;

void HttpParser::Reset() {
  constexpr uint32_t kMaxHeaderBytes = 64 << 10;
  auto& parser = state_->parser.emplace();
  parser.header_limit(kMaxHeaderBytes);
  parser.body_limit(max_body_bytes_);
}

absl::Status HttpParser::Consume(std::string& input) {
  boost::system::error_code error;
  size_t used = 0;
  while (!error && !is_done() && used < input.size())
    used +=
        state_->parser->put(boost::asio::const_buffer(&input[used], input.size() - used), error);
  input.erase(0, used);
  if (!error || error == http::error::need_more) return absl::OkStatus();
  if (error == http::error::body_limit) return ResourceExhausted("the body is too large");
  return InvalidArgument("the request is not HTTP: ", error.message());
}

bool HttpParser::has_begun() const { return state_->parser->got_some(); }
bool HttpParser::has_header() const { return state_->parser->is_header_done(); }
bool HttpParser::is_done() const { return state_->parser->is_done(); }

HttpHeader HttpParser::header() const {
  const auto& message = state_->parser->get();
  const std::string_view target = message.target();
  const bool is_head = message.method() == http::verb::head;
  return {.method = is_head ? "GET" : std::string_view(message.method_string()),
          .path = target.substr(0, target.find('?')),
          .authorization = message[http::field::authorization],
          .omits_body = is_head,
          .keeps_alive = message.keep_alive(),
          .expects_continue = absl::EqualsIgnoreCase(message[http::field::expect], "100-continue"),
          .is_gzipped = absl::EqualsIgnoreCase(message[http::field::content_encoding], "gzip")};
}

std::string& HttpParser::body() { return state_->parser->get().body(); }

std::string_view HttpReasonPhrase(int code) {
  return http::obsolete_reason(http::int_to_status(code));
}

}  // namespace partita
