// The JSON that TensorFlow Serving takes. It goes beyond the standard, and beyond what Boost reads:
// a number may be NaN, Inf or Infinity, with a minus or without; strings are any bytes; values nest
// to any depth; and whatever follows the document is ignored.

#ifndef PARTITA_SERVER_RPC_JSON_SYNTAX_H_
#define PARTITA_SERVER_RPC_JSON_SYNTAX_H_

#include <cstddef>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace partita {

constexpr bool IsJsonSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

// Fails unless the text starts with an object. `on_member` gets the offset of the key of each of
// that object's own members. It does not recurse, and needs one bit of memory for each level.
absl::Status CheckJsonObject(std::string_view text, absl::FunctionRef<void(size_t)> on_member);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_JSON_SYNTAX_H_
