#ifndef PARTITA_SERVER_DAEMON_MONITORING_HTML_H_
#define PARTITA_SERVER_DAEMON_MONITORING_HTML_H_

#include <string>
#include <string_view>
#include <vector>

namespace partita {

std::string EscapeHtml(std::string_view text);

// A table with a title. It escapes all the text that it is given.
class HtmlTable {
 public:
  // Further rows are only counted.
  static constexpr size_t kMaxRows = 200;

  // The columns from `first_number` on are aligned to the right.
  HtmlTable(std::string_view title, std::vector<std::string> headings, size_t first_number)
      : title_(title), headings_(std::move(headings)), first_number_(first_number) {}

  void Add(const std::vector<std::string>& cells);
  std::string Render() const;

 private:
  std::string Row(std::string_view tag, const std::vector<std::string>& cells) const;

  std::string title_;
  std::vector<std::string> headings_;
  size_t first_number_;
  std::string rows_;
  size_t count_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DAEMON_MONITORING_HTML_H_
