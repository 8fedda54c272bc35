// What both readers of JSON requests accept.

#ifndef PARTITA_SERVER_RPC_JSON_SYNTAX_H_
#define PARTITA_SERVER_RPC_JSON_SYNTAX_H_

#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "boost/json/parse_options.hpp"
#include "formats/text.h"
#include "kernels/tensor/errors.h"

namespace partita {

inline boost::json::parse_options JsonSyntax() {
  boost::json::parse_options options;
  options.max_depth = 64;
  options.numbers = boost::json::number_precision::precise;
  options.allow_infinity_and_nan = true;
  // Strings are bytes, as in TensorFlow.
  options.allow_invalid_utf8 = true;
  return options;
}

// A body may come from a file that an editor or a Windows shell saved.
inline std::string_view AsUtf8Json(std::string_view body, std::string& storage) {
  const bool is_wide = body.substr(0, 4).find('\0') != std::string_view::npos;
  if (is_wide) body = storage = DecodeKnownText(std::string(body));
  return absl::StripPrefix(body, kByteOrderMark);
}

// Also takes the alphabet for URLs.
inline absl::StatusOr<std::string> DecodeBase64(std::string_view text) {
  std::string bytes;
  if (absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return InvalidArgument("a \"b64\" string is not base64");
}

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_JSON_SYNTAX_H_
