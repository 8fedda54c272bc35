// Conversions between a multidimensional index and a position in memory.

#ifndef PARTITA_KERNELS_CPU_COMMON_INDICES_H_
#define PARTITA_KERNELS_CPU_COMMON_INDICES_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// Fails unless each number of `index` is in range for its axis.
absl::Status CheckWithin(std::span<const int64_t> index, std::span<const int64_t> dims);

// Convert between an index and its row-major position. Flatten fails if the index is out of range.
// The product of `dims` must fit in int64_t.
absl::StatusOr<int64_t> Flatten(std::span<const int64_t> index, std::span<const int64_t> dims);
void Unflatten(int64_t position, std::span<const int64_t> dims, int64_t* index);

// The offset in the underlying tensor of the element at a row-major position of the view.
int64_t OffsetOf(const StridedView& view, int64_t position);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_INDICES_H_
