#include "server/daemon/monitoring/html.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/rpc/status_message.h"

namespace partita {

std::string EscapeHtml(std::string_view text) {
  constexpr size_t kMaxBytes = 600;
  return absl::StrReplaceAll(
      FitMessage(text, kMaxBytes),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string HtmlTable::Row(std::string_view tag, const std::vector<std::string>& cells) const {
  std::string row = "<tr>";
  for (size_t i = 0; i < cells.size(); ++i) {
    absl::StrAppend(&row, "<", tag, i >= first_number_ ? " class=number>" : ">",
                    EscapeHtml(cells[i]), "</", tag, ">");
  }
  return row + "</tr>\n";
}

void HtmlTable::Add(const std::vector<std::string>& cells) {
  if (++count_ <= kMaxRows) rows_ += Row("td", cells);
}

std::string HtmlTable::Render() const {
  std::string html = absl::StrCat("<section id=\"", EscapeHtml(absl::AsciiStrToLower(title_)),
                                  "\"><h2>", EscapeHtml(title_), "</h2>\n");
  if (count_ == 0) return html + "<p>None.</p></section>\n";
  absl::StrAppend(&html, "<table><thead>", Row("th", headings_), "</thead><tbody>\n", rows_,
                  "</tbody></table>\n");
  if (count_ > kMaxRows) absl::StrAppend(&html, "<p>And ", count_ - kMaxRows, " more.</p>\n");
  return html + "</section>\n";
}

}  // namespace partita
