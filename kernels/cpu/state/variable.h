// What the kernels that use variables share.

#ifndef PARTITA_KERNELS_CPU_STATE_VARIABLE_H_
#define PARTITA_KERNELS_CPU_STATE_VARIABLE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita {

inline const ResourceHandle& HandleOf(const KernelContext& context, int input) {
  return context.input(input).scalar<ResourceHandle>();
}

// Fails unless the variable's value, or its description, has that dtype.
absl::Status CheckVariableType(const ResourceHandle& handle, const Tensor& variable, DType dtype);

// The indices as rows of a variable of that shape. Fails if one is out of range.
absl::StatusOr<std::vector<int64_t>> RowsOf(const KernelContext& context, const Tensor& indices,
                                            const Shape& shape);

// ReadVariableRows in pieces, between which it polls for an interrupt.
absl::Status InterruptibleReadRows(const KernelContext& context, const ResourceHandle& handle,
                                   std::span<const int64_t> rows, Tensor& values);

// The rows that a sparse update touches, each once.
struct DistinctRows {
  explicit DistinctRows(const std::vector<int64_t>& all);

  std::vector<int64_t> rows;
  // For each index of the update, the position of its row in `rows`.
  std::vector<int64_t> places;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_STATE_VARIABLE_H_
