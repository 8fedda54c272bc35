#include "server/rpc/json/syntax.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <vector>

#include "absl/strings/ascii.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

// Each step returns false once it has failed.
class Checker {
 public:
  Checker(std::string_view text, absl::FunctionRef<void(size_t)> on_member)
      : text_(text), on_member_(on_member) {}

  absl::Status Check() {
    SkipSpace();
    if (Peek() == '\0') return InvalidArgument("JSON Parse error: The document is empty");
    const bool is_object = Peek() == '{';
    do {
      if (!OpenToValue() || !CloseToNext())
        return InvalidArgument("JSON Parse error: ", problem_, ". at offset: ", at_);
    } while (!open_.empty());
    return is_object ? absl::OkStatus()
                     : InvalidArgument("the request must be an object (Is not object)");
  }

 private:
  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool Take(char c) {
    if (Peek() != c) return false;
    ++at_;
    return true;
  }
  bool Take(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }
  void SkipSpace() {
    while (IsJsonSpace(Peek())) ++at_;
  }
  bool Fail(const char* problem) {
    problem_ = problem;
    return false;
  }

  // Enters lists and objects until it has passed a value that holds no other.
  bool OpenToValue() {
    for (;;) {
      SkipSpace();
      const char first = Peek();
      if (first == '"') return String();
      if (first != '[' && first != '{') return absl::ascii_islower(first) ? Word() : Number();
      ++at_;
      SkipSpace();
      if (Take(first == '[' ? ']' : '}')) return true;
      open_.push_back(first == '{');
      if (first == '{' && !Key()) return false;
    }
  }

  // Leaves lists and objects until another value is due, or the document ends.
  bool CloseToNext() {
    for (; !open_.empty(); open_.pop_back()) {
      const bool is_object = open_.back();
      SkipSpace();
      if (Take(',')) return !is_object || Key();
      if (!Take(is_object ? '}' : ']')) {
        return Fail(is_object ? "Missing a comma or '}' after an object member"
                              : "Missing a comma or ']' after an array element");
      }
    }
    return true;
  }

  bool Key() {
    SkipSpace();
    const size_t start = at_;
    if (Peek() != '"') return Fail("Missing a name for object member");
    if (!String()) return false;
    SkipSpace();
    if (!Take(':')) return Fail("Missing a colon after a name of object member");
    if (open_.size() == 1) on_member_(start);
    return true;
  }

  bool Word() { return Take("true") || Take("false") || Take("null") || Fail("Invalid value"); }

  bool Digits() {
    const size_t start = at_;
    size_t end = start;
    while (end < text_.size() && absl::ascii_isdigit(text_[end])) ++end;
    at_ = end;
    return end > start;
  }

  bool Number() {
    Take('-');
    if (!Take('0') && !Digits())
      return Take("NaN") || Take("Infinity") || Take("Inf") || Fail("Invalid value");
    if (Take('.') && !Digits()) return Fail("Miss fraction part in number");
    if (!Take('e') && !Take('E')) return true;
    if (!Take('+')) Take('-');
    return Digits() || Fail("Miss exponent in number");
  }

  static bool IsSpecial(char c) { return c == '"' || c == '\\' || static_cast<uint8_t>(c) < 0x20; }

  // An image is one long string, so whole blocks are tested, in a loop that vectorises.
  void SkipPlainBytes() {
    constexpr size_t kBlock = 32;
    for (; at_ + kBlock <= text_.size(); at_ += kBlock) {
      uint8_t found = 0;
      for (size_t i = 0; i < kBlock; ++i) found |= IsSpecial(text_[at_ + i]) ? 1 : 0;
      if (found != 0) break;
    }
    while (!IsSpecial(Peek())) ++at_;
  }

  bool String() {
    ++at_;
    for (;;) {
      SkipPlainBytes();
      if (Take('"')) return true;
      if (!Take('\\')) {
        return Fail(Peek() == '\0' ? "Missing a closing quotation mark in string"
                                   : "Unescaped control character in string");
      }
      if (!Escape()) return false;
    }
  }

  // After the backslash. The first half of a surrogate pair needs its second.
  bool Escape() {
    if (!Take('u')) {
      return (std::string_view(R"("\/bfnrt)").find(Peek()) != std::string_view::npos &&
              Take(Peek())) ||
             Fail("Invalid escape character in string");
    }
    uint32_t code = 0;
    if (!CodeUnit(code)) return false;
    if (code < 0xd800 || code > 0xdbff) return true;
    return (Take("\\u") && CodeUnit(code) && code >= 0xdc00 && code <= 0xdfff) ||
           Fail("The surrogate pair in string is invalid");
  }

  bool CodeUnit(uint32_t& code) {
    const std::string_view digits = text_.substr(at_, 4);
    if (std::ranges::count_if(digits, absl::ascii_isxdigit) != 4)
      return Fail("Incorrect hex digit after \\u escape in string");
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    at_ += digits.size();
    return true;
  }

  const std::string_view text_;
  const absl::FunctionRef<void(size_t)> on_member_;
  size_t at_ = 0;
  // For each level, whether it is an object rather than a list.
  std::vector<bool> open_;
  const char* problem_ = "";
};

}  // namespace

absl::Status CheckJsonObject(std::string_view text, absl::FunctionRef<void(size_t)> on_member) {
  return Checker(text, on_member).Check();
}

}  // namespace partita
