#ifndef PARTITA_SERVER_API_REPLY_SIZE_H_
#define PARTITA_SERVER_API_REPLY_SIZE_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "tensor/errors.h"
#include "tensor/heap_guard.h"
#include "tensor/tensor.h"

namespace partita {

// Fails if the tensors would not fit in a Protobuf message or in memory, given that an element
// takes at least `element_bytes` once it is encoded.
inline absl::Status CheckReplySize(std::span<const Tensor> tensors, size_t element_bytes = 0) {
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

#endif  // PARTITA_SERVER_API_REPLY_SIZE_H_
