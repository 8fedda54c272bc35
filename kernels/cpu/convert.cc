#include "kernels/cpu/convert.h"

#include "kernels/tensor/dispatch.h"

namespace partita {
namespace {

template <typename From, typename To>
void ConvertElements(const void* from, void* to, int64_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) target[i] = ConvertElement<To>(source[i]);
}

}  // namespace

absl::StatusOr<ConvertLoop> FindConvertLoop(DType from, DType to) {
  return Dispatch<PlainTypes>(from, [to]<typename From>() {
    return Dispatch<PlainTypes>(
        to, []<typename To>() -> ConvertLoop { return ConvertElements<From, To>; });
  });
}

absl::StatusOr<Tensor> Convert(const KernelEnv& env, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  ASSIGN_OR_RETURN(const ConvertLoop loop, FindConvertLoop(tensor.dtype(), dtype));
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(*env.allocator, dtype, tensor.shape()));
  const size_t from_size = DTypeSize(tensor.dtype());
  const size_t to_size = DTypeSize(dtype);
  ParallelFor(*env.runner, tensor.size(), 1, [&](int64_t begin, int64_t end) {
    loop(tensor.data() + begin * from_size, result.mutable_data() + begin * to_size, end - begin);
  });
  return result;
}

}  // namespace partita
