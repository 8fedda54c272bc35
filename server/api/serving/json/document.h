#ifndef PARTITA_SERVER_API_SERVING_JSON_DOCUMENT_H_
#define PARTITA_SERVER_API_SERVING_JSON_DOCUMENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace partita {

// Parsed JSON as a flat list of tokens. For the long lists of numbers that requests hold, a tree
// would take over three times the memory.
struct JsonDocument {
  enum class Token : uint8_t {
    kNull,
    kFalse,
    kTrue,
    kInteger,
    kUnsigned,
    kDouble,
    kString,
    kList,
    kObject,
    kEnd,
  };
  struct Span {
    uint32_t offset;
    uint32_t size;
  };

  // Accepts what TensorFlow Serving does, which goes beyond the standard: a number may be NaN, Inf
  // or Infinity, strings are any bytes, and whatever follows the document is ignored.
  static absl::StatusOr<std::unique_ptr<const JsonDocument>> Parse(std::string_view body);

  // The body, in which strings have been unescaped.
  std::string text;
  // An object's key is a string token just before its value.
  std::vector<Token> tokens;
  // For each token, the bits of its number or of its Span in the text.
  std::vector<uint64_t> values;
};

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_JSON_DOCUMENT_H_
