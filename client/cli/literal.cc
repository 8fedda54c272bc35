#include "client/cli/literal.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "kernels/tensor/dispatch.h"

namespace partita::cli {
namespace {

struct Atom {
  std::string text;
  bool is_quoted = false;
};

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
  const std::vector<Atom>& atoms() const { return atoms_; }

 private:
  absl::Status Fail(std::string_view cause) const {
    const std::string_view before = whole_.substr(0, whole_.size() - rest_.size());
    const size_t line_start = before.rfind('\n') + 1;
    return InvalidArgument("line ", std::ranges::count(before, '\n') + 1, ", column ",
                           before.size() - line_start + 1, ": ", cause);
  }

  void SkipSpace() { rest_ = absl::StripLeadingAsciiWhitespace(rest_); }
  bool Take(std::string_view mark) {
    SkipSpace();
    return absl::ConsumePrefix(&rest_, mark);
  }

  absl::Status ParseValue(int depth) {
    if (Take("[")) return ParseList(depth);
    if (depth != std::ssize(dims_)) return Fail("a list was expected here");
    return rest_.starts_with('"') || rest_.starts_with('\'') ? ParseQuoted() : ParseWord();
  }

  absl::Status ParseList(int depth) {
    if (depth == std::ssize(dims_)) {
      if (!atoms_.empty()) return Fail("a single value was expected here");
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
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) return Fail("the string has no closing quote");
    Atom& atom = atoms_.emplace_back(Atom{.is_quoted = true});
    std::string error;
    if (!absl::CUnescape(rest_.substr(1, end - 1), &atom.text, &error)) return Fail(error);
    rest_.remove_prefix(end + 1);
    return absl::OkStatus();
  }

  absl::Status ParseWord() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",[] \t\r\n"));
    if (word.empty()) return Fail("a value was expected");
    atoms_.push_back({.text = std::string(word)});
    rest_.remove_prefix(word.size());
    return absl::OkStatus();
  }

  std::string_view whole_;
  std::string_view rest_;
  Dims dims_;
  std::vector<Atom> atoms_;
};

std::optional<bool> ParseBool(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  return std::nullopt;
}

// 1.5, 2j or 1.5-2j
std::optional<Complex128> ParseComplex(std::string_view text) {
  double real = 0;
  double imag = 0;
  if (!absl::ConsumeSuffix(&text, "j"))
    return absl::SimpleAtod(text, &real) ? std::optional(Complex128(real)) : std::nullopt;
  for (size_t split = 0; split < text.size(); ++split) {
    const bool has_real = split > 0 && (text[split] == '+' || text[split] == '-') &&
                          absl::SimpleAtod(text.substr(0, split), &real);
    if ((split == 0 || has_real) && absl::SimpleAtod(text.substr(split), &imag))
      return Complex128(real, imag);
  }
  return std::nullopt;
}

template <typename T>
std::optional<T> ParseElement(std::string_view text) {
  if constexpr (std::is_same_v<T, bool>) {
    return text == "0" || text == "1" ? text == "1" : ParseBool(text);
  } else if constexpr (std::is_integral_v<T>) {
    // Programs often write whole numbers as 3.0.
    absl::ConsumeSuffix(&text, ".0");
    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> number = 0;
    if (!absl::SimpleAtoi(text, &number) || !std::in_range<T>(number)) return std::nullopt;
    return static_cast<T>(number);
  } else {
    const std::optional<Complex128> number = ParseComplex(text);
    if (!number || (!kIsComplex<T> && text.ends_with('j'))) return std::nullopt;
    const T element = ConvertElement<T>(*number);
    const bool overflows = std::isinf(std::abs(ConvertElement<Complex128>(element))) &&
                           !absl::StrContainsIgnoreCase(text, "inf");
    return overflows ? std::nullopt : std::optional(element);
  }
}

DType GuessDType(const std::vector<Atom>& atoms) {
  const auto all = [&](auto is_fine) {
    return !atoms.empty() && std::ranges::all_of(atoms, is_fine);
  };
  const auto is_whole = [](const Atom& atom) {
    return atom.text.find_first_not_of("+-0123456789") == std::string::npos;
  };
  if (all([](const Atom& atom) { return atom.is_quoted; })) return DType::kString;
  if (all([](const Atom& atom) { return ParseBool(atom.text).has_value(); })) return DType::kBool;
  if (!all(is_whole)) return DType::kFloat32;
  return all([](const Atom& atom) { return ParseElement<int32_t>(atom.text).has_value(); })
             ? DType::kInt32
             : DType::kInt64;
}

}  // namespace

absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");  // the byte order mark that some editors write
  if (dtype == DType::kString &&
      absl::StripLeadingAsciiWhitespace(text).find_first_of("[\"'") != 0) {
    return Tensor::Scalar(std::string(text));
  }
  Parser parser(text);
  RETURN_IF_ERROR(parser.Run());
  const std::vector<Atom>& atoms = parser.atoms();
  if (dtype == DType::kInvalid) dtype = GuessDType(atoms);
  ASSIGN_OR_RETURN(Tensor tensor,
                   Tensor::Allocate(HostAllocator::Default(), dtype, Shape(parser.dims())));
  if (dtype == DType::kString) {
    std::ranges::transform(atoms, tensor.mutable_data<std::string>(), &Atom::text);
    return tensor;
  }
  RETURN_IF_ERROR(Dispatch<PlainTypes>(dtype, [&]<typename T>() {
    for (size_t i = 0; i < atoms.size(); ++i) {
      const std::optional<T> element = ParseElement<T>(atoms[i].text);
      if (!element) return InvalidArgument("'", atoms[i].text, "' is not a value of ", dtype);
      tensor.mutable_data<T>()[i] = *element;
    }
    return absl::OkStatus();
  }));
  return tensor;
}

}  // namespace partita::cli
