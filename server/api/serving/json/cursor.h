#ifndef PARTITA_SERVER_API_SERVING_JSON_CURSOR_H_
#define PARTITA_SERVER_API_SERVING_JSON_CURSOR_H_

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "server/api/serving/json/document.h"

namespace partita {

// A position in a JsonDocument, which must outlive it. A copy can look ahead. The caller checks a
// value's type before taking it.
class JsonCursor {
 public:
  enum class Type : uint8_t { kNull, kBool, kNumber, kString, kList, kObject };
  // A number has the first of these types that can hold it. One with a fraction or an exponent is a
  // double.
  using Number = std::variant<int64_t, uint64_t, double>;

  explicit JsonCursor(const JsonDocument& document) : document_(&document) {}

  Type type() const {
    switch (token()) {
      case Token::kNull:
        return Type::kNull;
      case Token::kFalse:
      case Token::kTrue:
        return Type::kBool;
      case Token::kString:
        return Type::kString;
      case Token::kList:
        return Type::kList;
      case Token::kObject:
        return Type::kObject;
      default:
        return Type::kNumber;
    }
  }
  // Returns the type's name as TensorFlow Serving's messages give it.
  std::string_view TypeName() const;

  // These iterate over a list or an object: `for (json.Enter(); json.Next();)`, with a body that
  // takes one value, or a key and a value.
  void Enter() { ++at_; }
  bool Next() {
    if (token() != Token::kEnd) return true;
    ++at_;
    return false;
  }

  bool TakeBool() { return document_->tokens[at_++] == Token::kTrue; }
  Number TakeNumber() {
    const Token kind = token();
    const uint64_t bits = document_->values[at_++];
    if (kind == Token::kDouble) return std::bit_cast<double>(bits);
    return kind == Token::kInteger ? Number(static_cast<int64_t>(bits)) : Number(bits);
  }
  // Takes a string or an object's key.
  std::string_view TakeString();
  void Skip();

  // Whether the value is {"b64": "…"}.
  bool IsBase64() const;
  bool IsBytes() const { return type() == Type::kString || IsBase64(); }
  // Takes a string, or decodes {"b64": "…"}.
  absl::StatusOr<std::string> TakeBytes();

 private:
  using Token = JsonDocument::Token;

  Token token() const { return document_->tokens[at_]; }

  const JsonDocument* document_;
  size_t at_ = 0;
};

template <typename T>
T NumberAs(const JsonCursor::Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

}  // namespace partita

#endif  // PARTITA_SERVER_API_SERVING_JSON_CURSOR_H_
