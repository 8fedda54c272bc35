#include "kernels/cpu/common/clamped_cast.h"

#include <algorithm>

#include "kernels/cpu/simd/convert.h"
#include "tensor/dispatch.h"

namespace partita {

absl::StatusOr<Tensor> ConvertClamped(const KernelEnv& env, const Tensor& tensor, DType dtype) {
  constexpr DTypeSet kClamped = kIndexTypes | DTypeSet{DType::kUInt8};
  if (!kClamped.contains(dtype)) return Convert(env, tensor, dtype);
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(*env.allocator, dtype, tensor.shape()));
  Visit<FloatTypes>(tensor.dtype(), [&]<typename From>() {
    Visit<IndexTypes::With<uint8_t>>(dtype, [&]<typename To>() {
      ParallelFor(*env.runner, tensor.size(), 4, [&](int64_t begin, int64_t end) {
        std::transform(tensor.data<From>() + begin, tensor.data<From>() + end,
                       result.mutable_data<To>() + begin, ClampedCast<To, From>);
      });
    });
  });
  return result;
}

}  // namespace partita
