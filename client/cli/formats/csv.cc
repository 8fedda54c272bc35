#include "client/cli/formats/csv.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/formats/csv_names.h"
#include "client/cli/formats/csv_numbers.h"
#include "client/cli/formats/csv_rows.h"
#include "formats/io/text.h"
#include "tensor/errors.h"

namespace partita {
namespace {

using Rows = std::span<CsvRow>;

constexpr std::string_view kHeaderAdvice = "; say which with --header or --no-header";

bool IsEmpty(const TextElement& field) { return field.text.empty() && !field.is_quoted; }
bool IsBlank(const CsvRow& row) { return std::ranges::all_of(row, IsEmpty); }

std::string_view Stripped(const TextElement& field) {
  return absl::StripAsciiWhitespace(field.text);
}

bool HasNumber(const TextElement& field) {
  return IsValue(field.text) || std::ranges::any_of(field.text, absl::ascii_isdigit);
}

bool HasOnlyNames(const CsvRow& row) { return std::ranges::all_of(row, IsName); }

// Up to its last field that is not empty.
size_t WidthOf(const CsvRow& row) {
  return row.rend() - std::find_if_not(row.rbegin(), row.rend(), IsEmpty);
}

// Whether the row, which has only names, would be a header only by a guess.
bool MayBeValues(const CsvRow& row) {
  return std::ranges::all_of(row, MayBeValue) || std::ranges::any_of(row, [](const auto& field) {
           return MayBeValue(field) && HasNumber(field);
         });
}

// One unit alone could be a word that stands for a value.
bool HasOnlyUnits(const CsvRow& row) {
  const auto units = std::ranges::count_if(row, IsUnit);
  return units > 1 && units + std::ranges::count_if(row, IsEmpty) == std::ssize(row);
}

// 0, 1, 2 and so on from the field `first`: what pandas calls columns that have no names.
bool CountsUp(const CsvRow& row, size_t first) {
  for (size_t i = first; i < row.size(); ++i) {
    if (row[i].text != absl::StrCat(i - first)) return false;
  }
  return row.size() > first;
}

bool HasFraction(const CsvRow& row) {
  return std::ranges::any_of(row, [](const TextElement& field) {
    return field.text.find_first_of(".,") != std::string::npos;
  });
}

Rows TrimBlank(Rows rows) {
  while (!rows.empty() && IsBlank(rows.front())) rows = rows.subspan(1);
  while (!rows.empty() && IsBlank(rows.back())) rows = rows.first(rows.size() - 1);
  return rows;
}

class TableReader {
 public:
  TableReader(std::string_view text, bool of_numbers, const CsvOptions& options)
      : text_(text), of_numbers_(of_numbers), options_(options) {
    // Excel's way to name the delimiter.
    if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) {
      options_.delimiter = options.delimiter.value_or(text[4]);
      start_ = 5;
    }
  }

  absl::Status Split() {
    if (!options_.delimiter) options_.delimiter = FindDelimiter();
    ASSIGN_OR_RETURN(rows_, SplitCsv(text_, start_, *options_.delimiter, of_numbers_));
    body_ = TrimBlank(rows_);
    if (body_.empty()) return InvalidArgument("it holds no values");
    return options_.columns.empty() ? absl::OkStatus() : FindNamedColumns();
  }

  bool HasOnlyText() const {
    if (columns_.empty()) return std::ranges::all_of(body_, HasOnlyNames);
    for (const CsvRow& row : body_) {
      for (const size_t column : columns_) {
        if (column < row.size() && !IsName(row[column])) return false;
      }
    }
    return true;
  }

  absl::StatusOr<Tensor> Read(DType dtype) {
    if (header_ == nullptr) RETURN_IF_ERROR(TakeHeader());
    RETURN_IF_ERROR(CheckFirstRow());
    if (body_.empty()) return InvalidArgument("it has a header, but no row of values");
    ASSIGN_OR_RETURN(const Shape shape, TakeFields());
    if (of_numbers_) {
      RETURN_IF_ERROR(NormalizeNumbers(text_, *options_.delimiter, options_.decimal_mark, fields_));
    }
    return ParseElements(text_, fields_,
                         dtype == DType::kInvalid ? GuessPlainDType(fields_) : dtype, shape);
  }

 private:
  // Among numbers a comma may be a decimal mark, so the others go first, and the last row
  // decides, since a title may hold anything. Among strings, every row must agree.
  char FindDelimiter() const {
    for (const char candidate : std::string_view(of_numbers_ ? "\t;|, " : "\t,;")) {
      if (candidate == options_.decimal_mark || !absl::StrContains(text_, candidate)) continue;
      absl::StatusOr<std::vector<CsvRow>> split = SplitCsv(text_, start_, candidate, of_numbers_);
      // A stray quote is then reported as such.
      if (!split.ok() && candidate == ',' && text_.find_first_of("\t;") == std::string_view::npos)
        return candidate;
      const Rows rows = split.ok() ? TrimBlank(*split) : Rows();
      if (rows.empty()) continue;
      const auto is_split = [](const CsvRow& row) { return row.size() > 1 || IsBlank(row); };
      if (std::ranges::all_of(of_numbers_ ? rows.last(1) : rows, is_split)) return candidate;
    }
    for (const char candidate : {'\t', ';'}) {
      if (of_numbers_ && absl::StrContains(text_, candidate)) return candidate;
    }
    return options_.decimal_mark == ',' ? ';' : ',';
  }

  absl::Status Fail(const TextElement& field, std::string_view cause) const {
    return InvalidArgument(PlaceIn(text_, field.offset), ": ", cause);
  }

  void SkipHeaderRow() {
    header_ = &body_.front();
    body_ = body_.subspan(1);
    if (options_.header_rows == 0 && of_numbers_ && !body_.empty() && HasOnlyUnits(body_.front()))
      body_ = body_.subspan(1);
    for (int row = 1; row < options_.header_rows && !body_.empty(); ++row) {
      body_ = TrimBlank(body_);
      if (WidthOf(body_.front()) > WidthOf(*header_)) header_ = &body_.front();
      body_ = body_.subspan(1);
    }
  }

  // Text that is narrower than the names below it cannot be a row of the table.
  void SkipTitles() {
    const Rows text(body_.begin(), std::ranges::find_if_not(body_, HasOnlyNames));
    const auto widest = std::ranges::max_element(text, {}, WidthOf);
    if (widest != text.end()) body_ = Rows(widest, body_.end());
  }

  absl::Status CheckFirstRow() const {
    if (body_.empty() || !of_numbers_) return absl::OkStatus();
    const CsvRow& first = body_.front();
    if (header_ == nullptr) {
      const bool follows_gap = &first != rows_.data() && WidthOf(first) == 1;
      if (!follows_gap || options_.has_header == false) return absl::OkStatus();
      return Fail(
          (&first - 1)->front(),
          "this blank line may be a missing value; write nan, remove it, or add --no-header");
    }
    for (const CsvRow& row : body_) {
      if (std::ranges::any_of(row, HasNumber)) break;
      const auto text =
          std::ranges::find_if(row, [](const auto& field) { return !field.text.empty(); });
      if (text == row.end()) continue;
      return RefuseElement(text_, *text,
                           "is not a number; if this row belongs to the header, add --header-rows");
    }
    return absl::OkStatus();
  }

  // The header is the first row that has one of the names.
  absl::Status FindNamedColumns() {
    const std::vector<std::string>& names = options_.columns;
    const auto header = std::ranges::find_if(body_, [&](const CsvRow& row) {
      return std::ranges::find_first_of(row, names, {}, Stripped) != row.end();
    });
    if (header == body_.end()) return InvalidArgument("no row names a column '", names[0], "'");
    for (const std::string& name : names) {
      const auto count = std::ranges::count(*header, name, Stripped);
      if (count != 1) {
        return Fail(header->front(),
                    absl::StrCat("the header has ", count, " columns named '", name, "'"));
      }
      columns_.push_back(std::ranges::find(*header, name, Stripped) - header->begin());
    }
    body_ = Rows(header, body_.end());
    SkipHeaderRow();
    return absl::OkStatus();
  }

  absl::Status TakeHeader() {
    if (options_.has_header == false) return absl::OkStatus();
    if (of_numbers_ && options_.header_rows == 0) SkipTitles();
    const CsvRow& first = body_.front();
    const bool is_named = of_numbers_ && HasOnlyNames(first) && !MayBeValues(first);
    if (options_.has_header || options_.header_rows > 0 || is_named ||
        (IsEmpty(first[0]) && CountsUp(first, 1) && body_.size() > 1)) {
      SkipHeaderRow();
      return absl::OkStatus();
    }
    if (!of_numbers_)
      return Fail(first[0], absl::StrCat("this row may be names or strings", kHeaderAdvice));
    if (body_.size() > 1 && CountsUp(first, 0) && (first.size() > 2 || HasFraction(body_[1])))
      return Fail(first[0],
                  absl::StrCat("this row may be column numbers or values", kHeaderAdvice));
    const auto name = std::ranges::find_if(
        first, [](const TextElement& field) { return !field.text.empty() && IsName(field); });
    if (name == first.end()) return absl::OkStatus();
    return RefuseElement(text_, *name, "is not a number; if this row is a header, add --header");
  }

  // Spreadsheets write the empty columns around a table too.
  bool IsUnused(size_t column) const {
    const auto lacks = [&](const CsvRow& row) {
      return column >= row.size() || IsEmpty(row[column]);
    };
    return (header_ == nullptr || lacks(*header_)) && std::ranges::all_of(body_, lacks);
  }

  absl::Status CheckWidth(const CsvRow& row, const CsvRow& model, size_t width) const {
    const bool has_more =
        row.size() > width && !std::all_of(row.begin() + width, row.end(), IsEmpty);
    if (row.size() >= width && !has_more) return absl::OkStatus();
    const bool may_be_decimals = of_numbers_ && options_.delimiter == ',' && width == 1;
    return Fail(row[0],
                absl::StrCat("this row has ", row.size(), " fields, but the one at ",
                             PlaceIn(text_, model[0].offset), " has ", width,
                             may_be_decimals ? "; for decimal commas, add --decimal ," : ""));
  }

  absl::StatusOr<Shape> TakeFields() {
    const CsvRow& model = header_ != nullptr ? *header_ : body_.front();
    size_t end = model.size();
    while (IsUnused(end - 1)) --end;
    if (columns_.empty()) ChooseColumns(end);
    for (const CsvRow& row : body_) {
      // In a table of one column, a blank line is an empty field.
      if (end > 1 && row.size() == 1 && Stripped(row[0]).empty()) continue;
      RETURN_IF_ERROR(CheckWidth(row, model, end));
      for (const size_t column : columns_) fields_.push_back(row[column]);
    }
    return Shape{std::ssize(fields_) / std::ssize(columns_), std::ssize(columns_)};
  }

  void ChooseColumns(size_t end) {
    size_t begin = 0;
    while (IsUnused(begin)) ++begin;
    // pandas and R leave the column of row labels without a name.
    if (header_ != nullptr && header_->front().text.empty() && begin == 0 && end > 1) begin = 1;
    for (size_t column = begin; column < end; ++column) columns_.push_back(column);
  }

  std::string_view text_;
  size_t start_ = 0;
  bool of_numbers_;
  CsvOptions options_;
  std::vector<CsvRow> rows_;
  const CsvRow* header_ = nullptr;
  Rows body_;
  std::vector<size_t> columns_;
  std::vector<TextElement> fields_;
};

}  // namespace

absl::StatusOr<Tensor> ParseCsv(std::string_view text, DType dtype, const CsvOptions& options) {
  if (dtype == DType::kString) RETURN_IF_ERROR(CheckUtf8(text));
  TableReader reader(text, /*of_numbers=*/dtype != DType::kString, options);
  RETURN_IF_ERROR(reader.Split());
  if (dtype == DType::kInvalid && reader.HasOnlyText())
    return ParseCsv(text, DType::kString, options);
  return reader.Read(dtype);
}

}  // namespace partita
