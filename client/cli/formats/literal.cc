#include "client/cli/formats/literal.h"

#include <unicode/utf16.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/cli/formats/text_elements.h"
#include "formats/io/text.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr size_t kUnitLength = 6;  // of \uXXXX

// Returns the value of the \uXXXX escape at `offset`, or zero if there is none.
uint32_t Utf16UnitAt(std::string_view text, size_t offset) {
  uint32_t unit = 0;
  const bool is_there = text.size() >= offset + kUnitLength && text.substr(offset, 2) == "\\u" &&
                        absl::SimpleHexAtoi(text.substr(offset + 2, 4), &unit);
  return is_there ? unit : 0;
}

// Returns the length of the escape that the text starts with. As in Python, \x takes two digits.
size_t EscapeLength(std::string_view text) {
  if (text.starts_with("\\x")) return 4;
  if (text.starts_with("\\u")) return kUnitLength;
  if (text.starts_with("\\U")) return 10;
  return std::clamp<size_t>(text.substr(0, 4).find_first_not_of("01234567", 1), 2, 4);
}

// Splits a literal into its shape and its elements' text.
class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

  absl::Status Run() {
    RETURN_IF_ERROR(ParseValue(0));
    SkipSpace();
    return rest_.empty() ? absl::OkStatus()
                         : Fail("unexpected text; several values go in brackets, as in [1, 2]");
  }

  const Dims& dims() const { return dims_; }
  const std::vector<TextElement>& elements() const { return elements_; }

 private:
  absl::Status Fail(std::string_view cause) const {
    return InvalidArgument(PlaceIn(whole_, offset()), ": ", cause);
  }

  size_t offset() const { return whole_.size() - rest_.size(); }
  void SkipSpace() { rest_ = absl::StripLeadingAsciiWhitespace(rest_); }
  bool Take(std::string_view mark) {
    SkipSpace();
    return absl::ConsumePrefix(&rest_, mark);
  }

  absl::Status ParseValue(int depth) {
    if (Take("[")) return ParseList(depth);
    if (rest_.starts_with('{')) return Fail("an object cannot be an element; use nested lists");
    if (rest_.empty())
      return Fail(depth == 0 ? "there is no value" : "the text ends inside a list");
    if (depth != std::ssize(dims_)) return Fail("a list was expected here");
    return rest_.starts_with('"') || rest_.starts_with('\'') ? ParseQuoted() : ParseWord();
  }

  absl::Status ParseList(int depth) {
    if (depth == std::ssize(dims_)) {
      if (!elements_.empty()) return Fail("a single value was expected here");
      if (depth == Shape::kMaxRank) return Fail("lists are nested too deep");
      dims_.push_back(-1);
    }
    int64_t length = 0;
    while (!Take("]")) {
      RETURN_IF_ERROR(ParseValue(depth + 1));
      ++length;
      if (!Take(",") && !rest_.starts_with(']')) return Fail("a comma or ] was expected");
    }
    if (dims_[depth] >= 0 && dims_[depth] != length) {
      return Fail(
          absl::StrCat("this list has ", length, " items, but the one before has ", dims_[depth]));
    }
    dims_[depth] = length;
    return absl::OkStatus();
  }

  absl::Status ParseQuoted() {
    TextElement element{.offset = offset(), .is_quoted = true};
    const char quote = rest_.front();
    rest_.remove_prefix(1);
    while (!rest_.starts_with(quote)) {
      if (rest_.empty())
        return InvalidArgument(PlaceIn(whole_, element.offset),
                               ": the string has no closing quote");
      if (rest_.front() == '\\') {
        RETURN_IF_ERROR(ParseEscape(element.text));
      } else {
        element.text += rest_.front();
        rest_.remove_prefix(1);
      }
    }
    rest_.remove_prefix(1);
    elements_.push_back(std::move(element));
    return absl::OkStatus();
  }

  // Accepts C's escapes, and the two that JSON adds: \/ and surrogate pairs.
  absl::Status ParseEscape(std::string& out) {
    const uint32_t high = Utf16UnitAt(rest_, 0);
    const uint32_t low = Utf16UnitAt(rest_, kUnitLength);
    if (U16_IS_LEAD(high) && U16_IS_TRAIL(low)) {
      AppendUtf8(U16_GET_SUPPLEMENTARY(high, low), out);
      rest_.remove_prefix(2 * kUnitLength);
      return absl::OkStatus();
    }
    const std::string_view escape = rest_.substr(0, EscapeLength(rest_));
    std::string meaning = "/";
    std::string error;
    if (escape != "\\/" && !absl::CUnescape(escape, &meaning, &error)) return Fail(error);
    out += meaning;
    rest_.remove_prefix(escape.size());
    return absl::OkStatus();
  }

  absl::Status ParseWord() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",[] \t\r\n"));
    if (word.empty()) return Fail("a value was expected");
    elements_.push_back({.text = std::string(word), .offset = offset()});
    rest_.remove_prefix(word.size());
    return absl::OkStatus();
  }

  std::string_view whole_;
  std::string_view rest_;
  Dims dims_;
  std::vector<TextElement> elements_;
};

}  // namespace

absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype) {
  absl::ConsumePrefix(&text, kByteOrderMark);
  if (dtype == DType::kString &&
      absl::StripLeadingAsciiWhitespace(text).find_first_of("[\"'") != 0) {
    return Tensor::Scalar(std::string(text));
  }
  Parser parser(text);
  RETURN_IF_ERROR(parser.Run());
  const std::vector<TextElement>& elements = parser.elements();
  if (dtype == DType::kInvalid) {
    const bool is_text =
        !elements.empty() && std::ranges::all_of(elements, &TextElement::is_quoted);
    dtype = is_text ? DType::kString : GuessPlainDType(elements);
  }
  return ParseElements(text, elements, dtype, Shape(parser.dims()));
}

}  // namespace partita
