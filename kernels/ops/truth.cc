#include "kernels/ops/truth.h"

#include "kernels/tensor/dispatch.h"

namespace partita {

absl::StatusOr<bool> IsTrue(const Tensor& tensor) {
  if (tensor.rank() > 0) return tensor.size() > 0;
  if (tensor.dtype() == DType::kBool) return tensor.scalar<bool>();
  if (tensor.dtype() == DType::kString) return !tensor.scalar<std::string>().empty();
  return Dispatch<PlainTypes>(
      tensor.dtype(), [&]<typename T>() { return ConvertElement<bool>(tensor.scalar<T>()); });
}

}  // namespace partita
