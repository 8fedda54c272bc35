#ifndef PARTITA_SERVER_RPC_JSON_CURSOR_H_
#define PARTITA_SERVER_RPC_JSON_CURSOR_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "server/rpc/json/syntax.h"

namespace partita {

// A place within an object that CheckJsonObject has passed, so nothing here checks syntax or
// bounds. It builds no tree, and a copy can look ahead.
class JsonCursor {
 public:
  enum class Type : uint8_t { kNull, kBool, kNumber, kString, kList, kObject };
  // The first that holds it. A number with a fraction or an exponent is a double.
  using Number = std::variant<int64_t, uint64_t, double>;

  // The text starts with a key or a value, and must outlive it.
  explicit JsonCursor(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {}

  Type type() const {
    switch (*at_) {
      case 'n':
        return Type::kNull;
      case 't':
      case 'f':
        return Type::kBool;
      case '"':
        return Type::kString;
      case '[':
        return Type::kList;
      case '{':
        return Type::kObject;
      default:
        return Type::kNumber;
    }
  }
  // As TensorFlow Serving's messages give it.
  std::string_view TypeName() const;

  // For a list or an object: `for (json.Enter(); json.Next();)`, with a body that takes one value,
  // or a key and a value.
  void Enter() { ++at_; }
  bool Next() {
    SkipSpace();
    const char mark = *at_;
    if (mark == ']' || mark == '}') {
      ++at_;
      return false;
    }
    if (mark == ',') ++at_;
    SkipSpace();
    return true;
  }

  std::string TakeKey();
  bool TakeBool();
  Number TakeNumber();
  void Skip();

  // Whether the value is {"b64": "…"}.
  bool IsBase64() const;
  bool IsBytes() const { return type() == Type::kString || IsBase64(); }
  std::string TakeString();
  // For a string or {"b64": "…"}.
  absl::StatusOr<std::string> TakeBytes();

 private:
  void SkipSpace() {
    while (IsJsonSpace(*at_)) ++at_;
  }
  // Gives what is between the quotes.
  std::string_view TakeEscapedString();

  const char* at_;
  const char* end_;
};

template <typename T>
T NumberAs(const JsonCursor::Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_JSON_CURSOR_H_
