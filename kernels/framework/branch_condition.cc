#include "kernels/framework/branch_condition.h"

#include "tensor/dispatch.h"
#include "tensor/errors.h"

namespace partita {

absl::StatusOr<bool> IsTrue(const Tensor& tensor) {
  if (tensor.rank() > 0) return tensor.size() > 0;
  if (tensor.dtype() == DType::kBool) return tensor.scalar<bool>();
  if (tensor.dtype() == DType::kString) return !tensor.scalar<std::string>().empty();
  return Dispatch<PlainTypes>(
      tensor.dtype(), [&]<typename T>() { return ConvertElement<bool>(tensor.scalar<T>()); });
}

absl::StatusOr<int> ChooseIfBranch(const Tensor& condition, std::span<const int> callees) {
  ASSIGN_OR_RETURN(const bool is_true, IsTrue(condition));
  return callees[is_true ? 0 : 1];
}

absl::StatusOr<int> ChooseCaseBranch(const Tensor& index, std::span<const int> callees) {
  if (index.rank() != 0)
    return InvalidArgument("the branch index must be a scalar, but has shape ", index.shape());
  const int32_t branch = index.scalar<int32_t>();
  return branch >= 0 && branch < std::ssize(callees) ? callees[branch] : callees.back();
}

}  // namespace partita
