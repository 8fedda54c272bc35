#include "client/cli/formats/csv_rows.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "formats/io/text.h"
#include "tensor/errors.h"

namespace partita {
namespace {

class Splitter {
 public:
  Splitter(std::string_view text, size_t start, char delimiter, bool of_numbers)
      : whole_(text), rest_(text.substr(start)), delimiter_(delimiter), of_numbers_(of_numbers) {}

  absl::StatusOr<std::vector<CsvRow>> Run() {
    std::vector<CsvRow> rows;
    while (!rest_.empty()) {
      if (of_numbers_ && rows.empty() && rest_.starts_with("# ")) {
        while (!AtLineEnd()) rest_.remove_prefix(1);
      } else {
        RETURN_IF_ERROR(ReadRow(rows.emplace_back()));
      }
      // Python's csv module ends lines in \r\r\n on Windows, unless it is told not to.
      for (const std::string_view end : {"\r\r\n", "\r\n", "\n", "\r"}) {
        if (absl::ConsumePrefix(&rest_, end)) break;
      }
    }
    return rows;
  }

 private:
  size_t offset() const { return whole_.size() - rest_.size(); }
  bool AtLineEnd() const { return rest_.empty() || rest_[0] == '\n' || rest_[0] == '\r'; }
  bool AtFieldEnd() const { return AtLineEnd() || rest_[0] == delimiter_; }
  void SkipSpaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  absl::Status ReadRow(CsvRow& row) {
    while (true) {
      RETURN_IF_ERROR(ReadField(row.emplace_back()));
      if (delimiter_ == ' ') SkipSpaces();
      if (AtLineEnd()) return absl::OkStatus();
      if (delimiter_ != ' ') rest_.remove_prefix(1);
    }
  }

  absl::Status ReadField(TextElement& field) {
    const size_t first = rest_.find_first_not_of(' ');
    field.is_quoted = first != std::string_view::npos && rest_[first] == '"';
    if (of_numbers_ || field.is_quoted || delimiter_ == ' ') SkipSpaces();
    field.offset = offset();
    if (field.is_quoted) {
      RETURN_IF_ERROR(ReadQuoted(field));
    } else {
      while (!AtFieldEnd()) rest_.remove_prefix(1);
      field.text = whole_.substr(field.offset, offset() - field.offset);
    }
    if (of_numbers_) absl::StripAsciiWhitespace(&field.text);
    return absl::OkStatus();
  }

  absl::Status ReadQuoted(TextElement& field) {
    rest_.remove_prefix(1);
    while (true) {
      const size_t quote = rest_.find('"');
      if (quote == std::string_view::npos)
        return InvalidArgument(PlaceIn(whole_, field.offset), ": this quote is never closed");
      field.text += rest_.substr(0, quote);
      rest_.remove_prefix(quote + 1);
      if (!absl::ConsumePrefix(&rest_, "\"")) break;
      field.text += '"';
    }
    if (delimiter_ != ' ') SkipSpaces();
    if (AtFieldEnd()) return absl::OkStatus();
    return InvalidArgument(PlaceIn(whole_, offset()),
                           ": text follows a closing quote; a quote inside a field is doubled");
  }

  std::string_view whole_;
  std::string_view rest_;
  char delimiter_;
  bool of_numbers_;
};

}  // namespace

absl::StatusOr<std::vector<CsvRow>> SplitCsv(std::string_view text, size_t start, char delimiter,
                                             bool of_numbers) {
  return Splitter(text, start, delimiter, of_numbers).Run();
}

}  // namespace partita
