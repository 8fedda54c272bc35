#ifndef PARTITA_KERNELS_FRAMEWORK_TRUTH_H_
#define PARTITA_KERNELS_FRAMEWORK_TRUTH_H_

#include <span>

#include "tensor/tensor.h"

namespace partita {

// As a condition, a scalar is true unless it is zero or an empty string; any
// other tensor is true unless it is empty.
absl::StatusOr<bool> IsTrue(const Tensor& tensor);

// Which callee an If, or a Case, runs for its first input.
absl::StatusOr<int> ChooseIfBranch(const Tensor& condition, std::span<const int> callees);
absl::StatusOr<int> ChooseCaseBranch(const Tensor& index, std::span<const int> callees);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_TRUTH_H_
