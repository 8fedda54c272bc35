// Ragged tensors as kernels take them apart and put them together.

#ifndef PARTITA_KERNELS_CPU_SPARSE_RAGGED_TENSOR_H_
#define PARTITA_KERNELS_CPU_SPARSE_RAGGED_TENSOR_H_

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/framework/kernel.h"

namespace partita {

// A ragged tensor whose row splits have been checked against each other and against its values. Its
// items form levels: level 0 is the rows, the items of each level are made of those of the next,
// and the last level is the rows of the flat values.
struct RaggedTensor {
  // `values` must have an axis, unless there are no splits.
  static absl::StatusOr<RaggedTensor> Read(std::span<const Tensor* const> splits, Tensor values);

  int ragged_rank() const { return static_cast<int>(splits.size()); }
  int64_t num_rows() const { return splits.empty() ? values.dim(0) : std::ssize(splits[0]) - 1; }

  std::vector<Dims> splits;
  Tensor values;
};

// Builds a ragged tensor by concatenating ranges of rows of others, which must outlive it.
class RaggedJoiner {
 public:
  // `row_shape` is that of one row of the flat values.
  RaggedJoiner(const KernelContext& context, int ragged_rank, DType dtype, Shape row_shape);

  // Adds the items [begin, end) of `source`, at the level where its ragged rank is this one's.
  absl::Status Append(const RaggedTensor& source, int64_t begin, int64_t end);

  absl::StatusOr<RaggedTensor> Finish() &&;

 private:
  struct Run {
    const std::byte* first;
    int64_t rows;
  };

  const KernelContext& context_;
  DType dtype_;
  Shape row_shape_;
  std::vector<Dims> splits_;
  std::vector<Run> runs_;
  int64_t num_splits_ = 0;
  int64_t num_values_ = 0;
};

// The row splits that describe a dense shape, one for each axis but the first.
absl::StatusOr<std::vector<Dims>> SplitsOfShape(const KernelContext& context, const Shape& shape);

// Sets all outputs: `outer_splits`, the tensor's own splits, and its values.
absl::Status OutputRagged(KernelContext& context, std::span<const Dims> outer_splits,
                          const RaggedTensor& ragged);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SPARSE_RAGGED_TENSOR_H_
