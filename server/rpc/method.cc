#include "server/rpc/method.h"

#include <limits>

#include "formats/io/bytes.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// How many bytes of the range fit in `limit` once gRPC has encoded them.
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

std::string NameOf(const Service& service) {
  const std::string& path = service.front().path;
  return path.substr(1, path.rfind('/') - 1);
}

std::string FitMessage(std::string_view message, size_t limit) {
  std::string text = ToUtf8(message);
  if (FittingLength(text.begin(), text.end(), limit) == text.size()) return text;
  // Leaves room for the mark, and for escaping a character that the cut splits.
  const size_t room = limit - 32;
  const size_t head = FittingLength(text.begin(), text.end(), room / 4 * 3);
  const size_t tail = FittingLength(text.rbegin(), text.rend(), room / 4);
  return ToUtf8(absl::StrCat(text.substr(0, head), " [...] ", text.substr(text.size() - tail)));
}

absl::Status CheckReplySize(std::span<const Tensor> tensors, size_t element_bytes) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    bytes += std::max(tensor.byte_size(), tensor.size() * element_bytes);
    if (tensor.dtype() != DType::kString) continue;
    for (const std::string& element : tensor.values<std::string>()) bytes += element.size();
  }
  // Leaves room for names and shapes.
  constexpr size_t kLimit = std::numeric_limits<int32_t>::max() - (size_t{16} << 20);
  if (bytes <= kLimit) return HeapGuard::Fits(bytes) ? absl::OkStatus() : HeapGuard::Exhausted();
  return ResourceExhausted("the results take ", bytes, " bytes, but a reply can hold only ",
                           kLimit);
}

}  // namespace partita
