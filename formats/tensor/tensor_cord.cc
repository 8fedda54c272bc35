#include "formats/tensor/tensor_cord.h"

#include <string>

#include "formats/tensor/tensor_bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Below this, copying is cheaper than counting references.
constexpr size_t kMinSharedBytes = 2048;

}  // namespace

absl::StatusOr<Tensor> TensorFromCord(Allocator& allocator, DType dtype, const Shape& shape,
                                      const absl::Cord& bytes) {
  // TensorFromBytes decodes strings, which need contiguous bytes, and reports a wrong dtype or
  // size.
  if (!IsPlain(dtype) || bytes.size() != shape.num_elements() * DTypeSize(dtype))
    return TensorFromBytes(allocator, dtype, shape, absl::Cord(bytes).Flatten());
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, dtype, shape));
  char* next = tensor.mutable_data<char>();
  for (const std::string_view chunk : bytes.Chunks()) next += chunk.copy(next, chunk.size());
  NormalizeBools(tensor);
  return tensor;
}

absl::Cord TensorToCord(const Tensor& tensor) {
  if (!IsPlain(tensor.dtype())) return absl::Cord(TensorToBytes(tensor));
  if (tensor.byte_size() < kMinSharedBytes) return absl::Cord(tensor.bytes());
  return absl::MakeCordFromExternal(tensor.bytes(), [keep_alive = tensor] {});
}

}  // namespace partita
