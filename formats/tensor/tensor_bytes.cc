#include "formats/tensor/tensor_bytes.h"

#include <algorithm>
#include <vector>

#include "formats/io/bytes.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::StatusOr<Tensor> StringsFromBytes(Allocator& allocator, const Shape& shape,
                                        std::string_view bytes) {
  const auto malformed = [&] {
    return InvalidArgument(bytes.size(), " bytes are not ", shape.num_elements(), " strings");
  };
  if (std::cmp_greater(shape.num_elements(), bytes.size())) return malformed();
  ByteReader lengths(bytes);
  ByteReader text(bytes);
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    if (!text.Varint()) return malformed();
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, DType::kString, shape));
  for (std::string& element : tensor.mutable_values<std::string>()) {
    const std::optional<std::string_view> piece = text.Bytes(*lengths.Varint());
    if (!piece) return malformed();
    element = *piece;
  }
  if (!text.rest().empty()) return malformed();
  return tensor;
}

}  // namespace

absl::StatusOr<Tensor> TensorFromBytes(Allocator& allocator, DType dtype, const Shape& shape,
                                       std::string_view bytes) {
  if (dtype == DType::kString) return StringsFromBytes(allocator, shape, bytes);
  if (!IsPlain(dtype)) return UnsupportedDType(dtype);
  const size_t needed = shape.num_elements() * DTypeSize(dtype);
  if (bytes.size() != needed) {
    return InvalidArgument("a tensor of ", dtype, shape, " takes ", needed, " bytes, but ",
                           bytes.size(), " were given");
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, dtype, shape));
  bytes.copy(tensor.mutable_data<char>(), needed);
  NormalizeBools(tensor);
  return tensor;
}

std::string TensorToBytes(const Tensor& tensor) {
  if (IsPlain(tensor.dtype())) return std::string(tensor.bytes());
  std::string bytes;
  for (const std::string& element : tensor.values<std::string>())
    AppendVarint(element.size(), bytes);
  for (const std::string& element : tensor.values<std::string>()) bytes += element;
  return bytes;
}

void NormalizeBools(Tensor& tensor) {
  if (tensor.dtype() != DType::kBool) return;
  for (uint8_t& byte : tensor.mutable_values<uint8_t>()) byte = byte != 0 ? 1 : 0;
}

void SwapByteOrder(std::span<char> bytes, size_t word_size) {
  for (size_t start = 0; start < bytes.size(); start += word_size) {
    PollInterrupt();
    std::ranges::reverse(bytes.subspan(start, word_size));
  }
}

void SwapByteOrder(Tensor& tensor) {
  const size_t parts = kComplexTypes.contains(tensor.dtype()) ? 2 : 1;
  SwapByteOrder({tensor.mutable_data<char>(), tensor.byte_size()},
                DTypeSize(tensor.dtype()) / parts);
}

absl::Status RepeatLastElement(Tensor& tensor, int64_t given, const Allocator& allocator) {
  if (given >= tensor.size()) return absl::OkStatus();
  if (given == 0) {
    if (IsPlain(tensor.dtype())) std::memset(tensor.mutable_data(), 0, tensor.byte_size());
    return absl::OkStatus();
  }
  if (tensor.dtype() == DType::kString && tensor.data<std::string>()[given - 1].size() >
                                              allocator.available() / (tensor.size() - given)) {
    return ResourceExhausted("out of memory: cannot repeat a string to fill shape ",
                             tensor.shape());
  }
  const size_t width = DTypeSize(tensor.dtype());
  std::byte* run = tensor.mutable_data() + (given - 1) * width;
  const int64_t length = tensor.size() - given + 1;
  for (int64_t done = 1; done < length; done *= 2) {
    CopyElements(tensor.dtype(), run, run + done * width, std::min(done, length - done));
  }
  return absl::OkStatus();
}

}  // namespace partita
