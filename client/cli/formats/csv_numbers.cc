#include "client/cli/formats/csv_numbers.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tensor/errors.h"

namespace partita {
namespace {

constexpr std::string_view kAdvice = "; name the decimal mark with --decimal . or --decimal ,";

// Whether it reads as a whole number with `mark` between its thousands.
bool IsGrouped(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::vector<std::string_view> groups = absl::StrSplit(text, mark);
  if (groups.size() < 2 || groups[0].empty() || groups[0].size() > 3 || text[0] == '0')
    return false;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i > 0 && groups[i].size() != 3) return false;
    if (!std::ranges::all_of(groups[i], absl::ascii_isdigit)) return false;
  }
  return true;
}

// How the fields use a point or a comma.
struct Use {
  const TextElement* first = nullptr;
  bool could_be_thousands = true;
};

Use FindUse(std::span<const TextElement> fields, char mark) {
  Use use;
  for (const TextElement& field : fields) {
    if (!absl::StrContains(field.text, mark)) continue;
    if (field.text.find_first_not_of("+-0123456789.,eE") != std::string::npos) continue;
    if (use.first == nullptr) use.first = &field;
    use.could_be_thousands = IsGrouped(field.text, mark);
    if (!use.could_be_thousands) break;
  }
  return use;
}

absl::StatusOr<char> FindDecimalMark(std::string_view source, char delimiter,
                                     std::span<const TextElement> fields) {
  const Use point = FindUse(fields, '.');
  const Use comma = FindUse(fields, ',');
  if (point.first != nullptr && comma.first != nullptr) {
    return RefuseElement(source, *comma.first,
                         absl::StrCat("has a comma, in a file that also has points", kAdvice));
  }
  const Use& use = comma.first != nullptr ? comma : point;
  // Semicolons come from the countries that put points between thousands.
  const bool is_doubtful = comma.first != nullptr || (point.first != nullptr && delimiter == ';');
  if (is_doubtful && use.could_be_thousands) {
    return RefuseElement(source, *use.first,
                         absl::StrCat("may have decimals or a thousands separator", kAdvice));
  }
  return comma.first != nullptr ? ',' : '.';
}

}  // namespace

absl::Status NormalizeNumbers(std::string_view source, char delimiter,
                              std::optional<char> decimal_mark, std::span<TextElement> fields) {
  // Typeset numbers, and those of some locales, have Unicode's minus sign.
  constexpr std::string_view kMinus = "\u2212";
  for (TextElement& field : fields) {
    if (absl::StrContains(field.text, kMinus)) absl::StrReplaceAll({{kMinus, "-"}}, &field.text);
  }
  if (!decimal_mark) {
    ASSIGN_OR_RETURN(decimal_mark, FindDecimalMark(source, delimiter, fields));
  }
  const char separator = *decimal_mark == '.' ? ',' : '.';
  for (TextElement& field : fields) {
    if (*decimal_mark == '.' && !absl::StrContains(field.text, ',')) continue;
    std::string number = field.text;
    std::erase(number, separator);
    std::ranges::replace(number, ',', '.');
    // What is no number stays as it was written, for the message about it.
    if (!IsValue(number)) continue;
    const size_t decimals = field.text.find(*decimal_mark);
    const size_t last_separator = field.text.rfind(separator);
    if (last_separator != std::string::npos &&
        (last_separator > decimals || !IsGrouped(field.text.substr(0, decimals), separator))) {
      return RefuseElement(source, field,
                           *decimal_mark == '.' ? "is not a number with a decimal point"
                                                : "is not a number with a decimal comma");
    }
    field.text = std::move(number);
  }
  return absl::OkStatus();
}

}  // namespace partita
