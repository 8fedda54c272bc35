#include "client/cli/formats/csv_names.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "formats/io/bytes.h"
#include "re2/re2.h"

namespace partita {

bool IsName(const TextElement& field) {
  static constexpr auto kMissingMarks = std::to_array<std::string_view>(
      {"na", "n/a", "n.a.", "<na>", "null", "(null)", "nil", "none", "missing", "undefined", "?"});
  const std::string text = absl::AsciiStrToLower(field.text);
  if (text.starts_with("\u2212")) return false;
  const bool is_spreadsheet_error =
      text.starts_with('#') && (text.ends_with('!') || text.ends_with('?') || text == "#n/a");
  return !IsValue(text) && text.find_first_of("+-.,0123456789") != 0 && !is_spreadsheet_error &&
         std::ranges::find(kMissingMarks, text) == kMissingMarks.end();
}

bool MayBeValue(const TextElement& field) {
  static const LazyRE2 kValue = {// No letter before the first digit, or none at all.
                                 R"(\PL*(\pN.*)?|)"
                                 // A currency before a number.
                                 R"(\PL*(\pL{0,3}\p{Sc}|[A-Z]{3}|kr|Rs|Fr)\PL*\pN\PL*|)"
                                 // A number with decimals that stands by itself.
                                 R"((.*[^\pL\pN_])?\pN+[.,]\pN+(\PL.*)?)"};
  return RE2::FullMatch(ToUtf8(field.text), *kValue);
}

bool IsUnit(const TextElement& field) {
  static const LazyRE2 kUnit = {
      R"([(\[]?(([pnµμumcdhkMGT]?(m|g|s|l|L|A|K|V|W|Wh|J|N|Pa|bar|Hz|mol|B|t)|h|min|sec|d|days|)"
      R"(years|in|ft|mi|lb|oz|mph|rpm|psi|ppm|dB|px|pcs|deg|rad|°[CF]?|%|\p{Sc}|USD|EUR|GBP))"
      R"((\^?-?[23²³])?([/·* ]|[)\]]?$))+)"};
  return RE2::FullMatch(ToUtf8(field.text), *kUnit);
}

}  // namespace partita
