// Turns the rows of a CSV file into a matrix: it picks the delimiter, takes off the header, selects
// the columns and normalises the numbers. "Tables" in docs/command.md states the rules for users.

#include "client/cli/formats/csv.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/cli/formats/csv_rows.h"
#include "formats/io/bytes.h"
#include "formats/io/text.h"
#include "re2/re2.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using Rows = std::span<const CsvRow>;
using std::ranges::all_of;
using std::ranges::any_of;

// A mistyped number, a mark for a missing one, or a spreadsheet's error such as #DIV/0!.
const LazyRE2 kBrokenNumber = {
    R"((?is)[-+.,\d−].*|n/?a|n\.a\.|<na>|null|\(null\)|nil|none|missing|undefined|\?|#n/a|#.*[!?])"};
// Text that could stand for a value: "$5" or a dash, "USD 5", and "about 5.5".
const LazyRE2 kAmount = {R"(\PL*(\pN.*)?|)"
                         R"(\PL*(\pL{0,3}\p{Sc}|[A-Z]{3}|kr|Rs|Fr)\PL*\pN\PL*|)"
                         R"((.*[^\pL\pN_])?\pN+[.,]\pN+(\PL.*)?)"};
// A whole number with a separator between its thousands.
const LazyRE2 kThousands = {R"([-+]?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+))"};

bool Matches(const TextElement& field, const LazyRE2& pattern) {
  return RE2::FullMatch(EscapeInvalidUtf8(field.text), *pattern);
}
bool IsEmpty(const TextElement& field) { return field.text.empty() && !field.is_quoted; }
bool HasText(const TextElement& field) { return !field.text.empty(); }
bool HasNumber(const TextElement& field) {
  return IsValue(field.text) || any_of(field.text, absl::ascii_isdigit);
}
bool IsName(const TextElement& field) {
  return !IsValue(field.text) && !Matches(field, kBrokenNumber);
}
bool IsAmount(const TextElement& field) { return Matches(field, kAmount); }
std::string_view Stripped(const TextElement& field) {
  return absl::StripAsciiWhitespace(field.text);
}

bool IsBlank(const CsvRow& row) { return all_of(row, IsEmpty); }
bool HasOnlyNames(const CsvRow& row) { return all_of(row, IsName); }
// The number of fields up to the last one that is not empty.
size_t WidthOf(const CsvRow& row) {
  return row.rend() - std::find_if_not(row.rbegin(), row.rend(), IsEmpty);
}

// Whether the fields from `first` on are 0, 1, 2 and so on, which are pandas' default column names.
bool CountsUp(const CsvRow& row, size_t first) {
  for (size_t i = first; i < row.size(); ++i) {
    if (row[i].text != absl::StrCat(i - first)) return false;
  }
  return row.size() > first;
}

Rows TrimBlank(Rows rows) {
  while (!rows.empty() && IsBlank(rows.front())) rows = rows.subspan(1);
  while (!rows.empty() && IsBlank(rows.back())) rows = rows.first(rows.size() - 1);
  return rows;
}

// Among numbers, the last row decides, since a title may hold anything, and a comma comes late,
// since it may be the decimal mark. Among strings, every row must have the delimiter.
char FindDelimiter(std::string_view text, bool of_numbers, std::optional<char> decimal_mark) {
  const size_t tab_or_semicolon = text.find_first_of("\t;");
  const bool has_tab_or_semicolon = tab_or_semicolon != std::string_view::npos;
  for (const char candidate : std::string_view(of_numbers ? "\t;|, " : "\t,;")) {
    if (candidate == decimal_mark || !absl::StrContains(text, candidate)) continue;
    const absl::StatusOr<std::vector<CsvRow>> split = SplitCsv(text, 0, candidate, of_numbers);
    // A stray quote must be reported, and not hidden by splitting at spaces.
    if (!split.ok() && candidate == ',' && !has_tab_or_semicolon) return candidate;
    const Rows rows = split.ok() ? TrimBlank(*split) : Rows();
    const auto is_split = [](const CsvRow& row) { return row.size() > 1 || IsBlank(row); };
    if (!rows.empty() && all_of(of_numbers ? rows.last(1) : rows, is_split)) return candidate;
  }
  if (of_numbers && has_tab_or_semicolon) return absl::StrContains(text, '\t') ? '\t' : ';';
  return decimal_mark == ',' ? ';' : ',';
}

// The rows of a file, with the header taken off.
struct CsvTable {
  std::string_view text;
  // Null if the file has none.
  const CsvRow* header = nullptr;
  Rows body;
  // The positions of the fields to read in each row.
  std::vector<size_t> columns;

  absl::Status Refuse(const CsvRow& row, std::string_view cause) const {
    return InvalidArgument(PlaceIn(text, row[0].offset), ": ", cause);
  }
};

// Moves the first `count` rows that are not blank out of the body, and makes the widest the header.
// A count of zero takes one row.
void TakeHeader(int count, CsvTable& table) {
  Rows& body = table.body;
  for (int taken = 0; taken < std::max(count, 1) && !body.empty(); ++taken) {
    body = TrimBlank(body);
    if (taken == 0 || WidthOf(body[0]) > WidthOf(*table.header)) table.header = body.data();
    body = body.subspan(1);
  }
}

// For --columns. The header is the first row that has one of the names.
absl::Status FindNamedColumns(const std::vector<std::string>& names, CsvTable& table) {
  const auto header = std::ranges::find_if(table.body, [&](const CsvRow& row) {
    return std::ranges::find_first_of(row, names, {}, Stripped) != row.end() && !IsBlank(row);
  });
  if (header == table.body.end()) return InvalidArgument("no row names a column '", names[0], "'");
  for (const std::string& name : names) {
    if (const auto count = std::ranges::count(*header, name, Stripped); count != 1)
      return table.Refuse(*header,
                          absl::StrCat("the header has ", count, " columns named '", name, "'"));
    table.columns.push_back(std::ranges::find(*header, name, Stripped) - header->begin());
  }
  table.body = Rows(header, table.body.end());
  return absl::OkStatus();
}

// Titles are the rows of text above the widest such row.
Rows SkipTitles(Rows rows) {
  const Rows text(rows.begin(), std::ranges::find_if_not(rows, HasOnlyNames));
  return rows.subspan(std::ranges::max_element(text, {}, WidthOf) - text.begin());
}

// Decides whether the first row is a header when no flag says so. Fails if it could be either.
absl::StatusOr<bool> StartsWithHeader(const CsvTable& table, bool of_numbers) {
  const CsvRow& first = table.body[0];
  const bool has_more_rows = table.body.size() > 1;
  const auto either = [&](std::string_view kinds) {
    return table.Refuse(
        first, absl::StrCat("this row may be ", kinds, "; say which with --header or --no-header"));
  };
  if (has_more_rows && IsEmpty(first[0]) && CountsUp(first, 1)) return true;
  if (!of_numbers) return either("names or strings");
  const auto is_figure = [](const auto& field) { return HasNumber(field) && IsAmount(field); };
  if (HasOnlyNames(first) && !all_of(first, IsAmount) && !any_of(first, is_figure)) return true;
  const auto has_fraction = [](const auto& field) {
    return field.text.find_first_of(".,") != std::string::npos;
  };
  if (has_more_rows && CountsUp(first, 0) &&
      (first.size() > 2 || any_of(table.body[1], has_fraction)))
    return either("column numbers or values");
  for (const TextElement& field : first) {
    if (HasText(field) && IsName(field))
      return RefuseElement(table.text, field,
                           "is not a number; if this row is a header, add --header");
  }
  return false;
}

// Whether the selected columns, or else all, hold nothing like a number.
bool HoldsStrings(const CsvTable& table) {
  return all_of(table.body, [&](const CsvRow& row) {
    const auto is_name = [&](size_t column) { return column >= row.size() || IsName(row[column]); };
    return table.columns.empty() ? HasOnlyNames(row) : all_of(table.columns, is_name);
  });
}

// Refuses a table of numbers whose first row hints that values or header rows were misjudged.
absl::Status CheckFirstRow(const CsvTable& table, bool may_lack_first_value) {
  if (table.header == nullptr) {
    if (!may_lack_first_value || WidthOf(table.body[0]) > 1) return absl::OkStatus();
    return table.Refuse(
        *(table.body.data() - 1),
        "this blank line may be a missing value; write nan, remove it, or add --no-header");
  }
  const auto row =
      std::ranges::find_if(table.body, [](const CsvRow& each) { return any_of(each, HasText); });
  if (row == table.body.end() || any_of(*row, HasNumber)) return absl::OkStatus();
  return RefuseElement(table.text, *std::ranges::find_if(*row, HasText),
                       "is not a number; if this row belongs to the header, add --header-rows");
}

// Returns the fields of the table's columns, row by row, after choosing them if --columns did not.
absl::StatusOr<std::vector<TextElement>> TakeFields(CsvTable& table, bool may_split_decimals) {
  // Spreadsheets also write the empty columns beside a table. The others are [begin, end).
  const CsvRow& model = table.header != nullptr ? *table.header : table.body[0];
  const auto margin = [](const CsvRow& row) -> size_t {
    return std::ranges::find_if_not(row, IsEmpty) - row.begin();
  };
  size_t begin = margin(model);
  size_t end = WidthOf(model);
  for (const CsvRow& row : table.body) {
    if (!IsBlank(row)) begin = std::min(begin, margin(row));
    end = std::clamp(WidthOf(row), end, model.size());
  }
  for (const size_t column : table.columns) end = std::max(end, column + 1);
  // pandas and R leave the column of row labels without a name.
  if (table.header != nullptr && !HasText(model[0]) && begin == 0 && end > 1) begin = 1;
  if (table.columns.empty()) {
    for (size_t column = begin; column < end; ++column) table.columns.push_back(column);
  }
  std::vector<TextElement> fields;
  for (const CsvRow& row : table.body) {
    // A blank line is skipped, except in a table of one column, where it is an empty field.
    if (end > 1 && row.size() == 1 && Stripped(row[0]).empty()) continue;
    if (row.size() < end || WidthOf(row) > end) {
      return table.Refuse(row,
                          absl::StrCat("this row has ", row.size(), " fields, but the one at ",
                                       PlaceIn(table.text, model[0].offset), " has ", end,
                                       may_split_decimals && end == 1 ? kDecimalCommaAdvice : ""));
    }
    for (const size_t column : table.columns) fields.push_back(row[column]);
  }
  return fields;
}

// The decimal mark is a comma if a number has one, and otherwise a point. Fails if the numbers have
// both, or if each use of the mark could also separate thousands.
absl::StatusOr<char> FindDecimalMark(std::string_view text, char delimiter,
                                     std::span<const TextElement> fields) {
  constexpr std::string_view kAdvice = "; name the decimal mark with --decimal . or --decimal ,";
  const auto uses = [](const TextElement& field, char mark) {
    return absl::StrContains(field.text, mark) &&
           field.text.find_first_not_of("+-0123456789.,eE") == std::string::npos;
  };
  const auto first_use = [&](char mark) {
    return std::ranges::find_if(fields, [&](const auto& field) { return uses(field, mark); });
  };
  const char mark = first_use(',') != fields.end() ? ',' : '.';
  const auto first = first_use(mark);
  // Semicolons come from the countries that put points between thousands.
  if (first == fields.end() || (mark == '.' && delimiter != ';')) return mark;
  if (mark == ',' && first_use('.') != fields.end())
    return RefuseElement(text, *first,
                         absl::StrCat("has a comma, in a file that also has points", kAdvice));
  if (all_of(fields,
             [&](const auto& field) { return !uses(field, mark) || Matches(field, kThousands); }))
    return RefuseElement(text, *first,
                         absl::StrCat("may have decimals or a thousands separator", kAdvice));
  return mark;
}

// Rewrites each number with an ASCII minus sign, a decimal point and no thousands separators.
absl::Status NormalizeNumbers(std::string_view text, char delimiter, std::optional<char> mark,
                              std::span<TextElement> fields) {
  constexpr std::string_view kMinus = "\u2212";
  for (TextElement& field : fields) {
    if (absl::StrContains(field.text, kMinus)) absl::StrReplaceAll({{kMinus, "-"}}, &field.text);
  }
  if (!mark) {
    ASSIGN_OR_RETURN(mark, FindDecimalMark(text, delimiter, fields));
  }
  const char separator = mark == '.' ? ',' : '.';
  for (TextElement& field : fields) {
    if (mark == '.' && !absl::StrContains(field.text, ',')) continue;
    std::string number = field.text;
    std::erase(number, separator);
    std::ranges::replace(number, ',', '.');
    // A field that is not a number stays as it was written, so that the error can quote it.
    if (!IsValue(number)) continue;
    const size_t decimals = field.text.find(*mark);
    const size_t last_separator = field.text.rfind(separator);
    if (last_separator != std::string::npos &&
        (last_separator > decimals ||
         !RE2::FullMatch(field.text.substr(0, decimals), *kThousands))) {
      return RefuseElement(
          text, field,
          absl::StrCat("is not a number with a decimal ", mark == '.' ? "point" : "comma"));
    }
    field.text = std::move(number);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ParseCsv(std::string_view text, DType dtype, const CsvOptions& options) {
  const bool of_numbers = dtype != DType::kString;
  if (!of_numbers) RETURN_IF_ERROR(CheckUtf8(text));
  // Excel names the delimiter in a first line such as "sep=;".
  const bool has_sep_line = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  const char delimiter = options.delimiter ? *options.delimiter
                         : has_sep_line    ? text[4]
                                           : FindDelimiter(text, of_numbers, options.decimal_mark);
  ASSIGN_OR_RETURN(const std::vector<CsvRow> rows,
                   SplitCsv(text, has_sep_line ? 5 : 0, delimiter, of_numbers));
  CsvTable table{.text = text, .body = TrimBlank(rows)};
  if (table.body.empty()) return InvalidArgument("it holds no values");
  // What is left of a "sep=" line is a blank row.
  const bool follows_blank = table.body.data() - rows.data() > (has_sep_line ? 1 : 0);

  if (!options.columns.empty()) {
    RETURN_IF_ERROR(FindNamedColumns(options.columns, table));
    TakeHeader(options.header_rows, table);
  }
  if (dtype == DType::kInvalid && HoldsStrings(table))
    return ParseCsv(text, DType::kString, options);
  if (table.header == nullptr && options.has_header != false) {
    if (of_numbers && options.header_rows == 0) table.body = SkipTitles(table.body);
    bool has_header = options.has_header || options.header_rows > 0;
    if (!has_header) {
      ASSIGN_OR_RETURN(has_header, StartsWithHeader(table, of_numbers));
    }
    if (has_header) TakeHeader(options.header_rows, table);
  }
  if (table.body.empty()) return InvalidArgument("it has a header, but no row of values");
  if (of_numbers) RETURN_IF_ERROR(CheckFirstRow(table, follows_blank && !options.has_header));

  ASSIGN_OR_RETURN(std::vector<TextElement> fields,
                   TakeFields(table, of_numbers && delimiter == ','));
  if (of_numbers) RETURN_IF_ERROR(NormalizeNumbers(text, delimiter, options.decimal_mark, fields));
  const int64_t width = std::ssize(table.columns);
  return ParseElements(text, fields, dtype == DType::kInvalid ? GuessPlainDType(fields) : dtype,
                       {std::ssize(fields) / width, width});
}

}  // namespace partita
