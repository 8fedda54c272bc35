#include "client/cli/formats/text_elements.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/io/text.h"
#include "formats/tensor/number.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr size_t kLongestQuotation = 40;
constexpr int kMostIntegerDigits = 20;

std::optional<bool> ParseBool(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  return std::nullopt;
}

// Parses an integer, which programs also write as 3.0 or 3.00e+00. It works on the digits, because
// a double would round a long integer.
std::optional<Number> ParseWhole(std::string_view text) {
  const bool is_negative = absl::ConsumePrefix(&text, "-");
  if (!is_negative) absl::ConsumePrefix(&text, "+");
  const size_t mark = text.find_first_of("eE");
  int exponent = 0;
  if (mark != std::string_view::npos && !absl::SimpleAtoi(text.substr(mark + 1), &exponent))
    return std::nullopt;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text.substr(0, mark), absl::MaxSplits('.', 1));
  std::string digits = absl::StrCat(parts.first, parts.second);
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isdigit)) return std::nullopt;
  int64_t zeros = int64_t{exponent} - std::ssize(parts.second);
  for (; digits.ends_with('0'); ++zeros) digits.pop_back();
  if (digits.empty()) return Number{};
  if (zeros < 0 || zeros > kMostIntegerDigits) return std::nullopt;
  uint64_t magnitude = 0;
  if (!absl::SimpleAtoi(digits.append(zeros, '0'), &magnitude)) return std::nullopt;
  const auto value = static_cast<long double>(magnitude);
  return Number{.real = is_negative ? -value : value};
}

bool ParseReal(std::string_view text, long double& value) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) return false;
  value = number;
  return !std::isinf(number) || absl::StrContainsIgnoreCase(text, "inf");
}

// Parses a real or complex number: 1.5, 2j, 1.5-2j or (1.5-2j).
std::optional<Number> ParseNumber(std::string_view text) {
  if (text.starts_with('(') && text.ends_with("j)")) text = text.substr(1, text.size() - 2);
  Number number;
  if (!absl::ConsumeSuffix(&text, "j"))
    return ParseReal(text, number.real) ? std::optional(number) : std::nullopt;
  if (Number imaginary; ParseReal(text, imaginary.imag)) return imaginary;
  // The real and imaginary parts are split at the last sign that does not belong to an exponent.
  for (size_t split = text.size(); split-- > 1;) {
    if ((text[split] != '+' && text[split] != '-') || absl::ascii_tolower(text[split - 1]) == 'e')
      continue;
    if (ParseReal(text.substr(0, split), number.real) && ParseReal(text.substr(split), number.imag))
      return number;
    break;
  }
  return std::nullopt;
}

std::optional<Number> ParseAs(DType dtype, std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (dtype == DType::kBool) {
    const std::optional<bool> truth = ParseBool(text);
    return truth ? Number{.real = *truth ? 1.0L : 0.0L} : ParseWhole(text);
  }
  return kIntegerTypes.contains(WidenedDType(dtype)) ? ParseWhole(text) : ParseNumber(text);
}

template <typename T>
bool ParsesAs(std::string_view text) {
  T number = 0;
  return absl::SimpleAtoi(text, &number);
}

bool IsDigits(std::string_view text) {
  return text.find_first_not_of("+-0123456789") == std::string_view::npos;
}

}  // namespace

bool IsValue(std::string_view text) { return ParseBool(text) || ParseNumber(text); }

DType GuessPlainDType(std::span<const TextElement> elements) {
  const auto all = [&](auto is_fine) {
    return !elements.empty() && std::ranges::all_of(elements, is_fine, &TextElement::text);
  };
  if (all([](std::string_view text) { return ParseBool(text).has_value(); })) return DType::kBool;
  if (all(ParsesAs<int32_t>)) return DType::kInt32;
  if (all(ParsesAs<int64_t>)) return DType::kInt64;
  if (all(IsDigits)) return all(ParsesAs<uint64_t>) ? DType::kUInt64 : DType::kInt64;
  const bool is_complex = std::ranges::any_of(elements, [](const TextElement& element) {
    return absl::StrContains(element.text, 'j') && IsValue(element.text);
  });
  return is_complex ? DType::kComplex64 : DType::kFloat32;
}

absl::Status RefuseElement(std::string_view source, const TextElement& element,
                           std::string_view cause) {
  return InvalidArgument(PlaceIn(source, element.offset), ": '",
                         element.text.substr(0, kLongestQuotation),
                         element.text.size() > kLongestQuotation ? "...' " : "' ", cause);
}

absl::StatusOr<Tensor> ParseElements(std::string_view source, std::span<const TextElement> elements,
                                     DType dtype, const Shape& shape) {
  if (!IsPlain(dtype) && dtype != DType::kString)
    return InvalidArgument("a tensor of ", dtype, " cannot be written as text");
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(HostAllocator::Default(), dtype, shape));
  if (dtype == DType::kString) {
    std::ranges::transform(elements, tensor.mutable_data<std::string>(), &TextElement::text);
    return tensor;
  }
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const TextElement& element = elements[i];
    const std::optional<Number> number = ParseAs(dtype, element.text);
    if (number && SetNumberAt(tensor, i, *number)) continue;
    if (element.text.empty() || element.text == "null") {
      return InvalidArgument(PlaceIn(source, element.offset), ": a value is missing",
                             kFloatTypes.contains(dtype) ? "; write nan if that is meant" : "");
    }
    return RefuseElement(source, element, absl::StrCat("is not a value of ", dtype));
  }
  return tensor;
}

}  // namespace partita
