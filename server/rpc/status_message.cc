#include "server/rpc/status_message.h"

#include "absl/strings/str_cat.h"
#include "formats/io/bytes.h"

namespace partita {
namespace {

// Returns how many bytes of the range fit in `limit` once gRPC has percent-encoded them.
template <typename Iterator>
size_t FittingLength(Iterator begin, const Iterator& end, size_t limit) {
  size_t length = 0;
  for (size_t encoded = 0; begin != end; ++begin, ++length) {
    encoded += *begin >= ' ' && *begin <= '~' && *begin != '%' ? 1 : 3;
    if (encoded > limit) break;
  }
  return length;
}

}  // namespace

std::string FitMessage(std::string_view message, size_t limit) {
  std::string text = EscapeInvalidUtf8(message);
  if (FittingLength(text.begin(), text.end(), limit) == text.size()) return text;
  // Leaves room for the mark, and for escaping a character that the cut splits.
  const size_t room = limit - 32;
  const size_t head = FittingLength(text.begin(), text.end(), room / 4 * 3);
  const size_t tail = FittingLength(text.rbegin(), text.rend(), room / 4);
  return EscapeInvalidUtf8(
      absl::StrCat(text.substr(0, head), " [...] ", text.substr(text.size() - tail)));
}

}  // namespace partita
