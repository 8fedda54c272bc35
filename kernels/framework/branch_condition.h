// How If, While and Case interpret the tensor that controls them.

#ifndef PARTITA_KERNELS_FRAMEWORK_BRANCH_CONDITION_H_
#define PARTITA_KERNELS_FRAMEWORK_BRANCH_CONDITION_H_

#include <span>

#include "tensor/tensor.h"

namespace partita {

// A scalar is true unless it is zero or an empty string. Any other tensor is true unless it is
// empty.
absl::StatusOr<bool> IsTrue(const Tensor& tensor);

// These return the entry of `callees` that an If or a Case runs. A Case whose index is out of range
// runs the last.
absl::StatusOr<int> ChooseIfBranch(const Tensor& condition, std::span<const int> callees);
absl::StatusOr<int> ChooseCaseBranch(const Tensor& index, std::span<const int> callees);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_BRANCH_CONDITION_H_
