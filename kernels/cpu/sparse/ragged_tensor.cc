#include "kernels/cpu/sparse/ragged_tensor.h"

#include <utility>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "tensor/interrupt.h"

namespace partita {

absl::StatusOr<RaggedTensor> RaggedTensor::Read(std::span<const Tensor* const> splits,
                                                Tensor values) {
  RaggedTensor ragged{.splits = std::vector<Dims>(splits.size()), .values = std::move(values)};
  for (int level = ragged.ragged_rank() - 1; level >= 0; --level) {
    const bool is_last = level == ragged.ragged_rank() - 1;
    const int64_t num_items = is_last ? ragged.values.dim(0) : splits[level + 1]->size() - 1;
    ASSIGN_OR_RETURN(ragged.splits[level], ReadRowSplits(*splits[level], num_items));
  }
  return ragged;
}

RaggedJoiner::RaggedJoiner(const KernelContext& context, int ragged_rank, DType dtype,
                           Shape row_shape)
    : context_(context),
      dtype_(dtype),
      row_shape_(std::move(row_shape)),
      splits_(ragged_rank, Dims{0}) {}

absl::Status RaggedJoiner::Append(const RaggedTensor& source, int64_t begin, int64_t end) {
  PollInterrupt();
  const RowLayout layout(source.values, 1);
  if (layout.shape != row_shape_) {
    return InvalidArgument("flat values with rows of shapes ", row_shape_, " and ", layout.shape,
                           " cannot be joined");
  }
  const size_t first_level = source.splits.size() - splits_.size();
  for (size_t level = 0; level < splits_.size(); ++level) {
    const Dims& from = source.splits[first_level + level];
    Dims& to = splits_[level];
    num_splits_ += end - begin;
    // A growing vector needs room to spare.
    RETURN_IF_ERROR(context_.RequireMemory(num_splits_, 3 * sizeof(int64_t)));
    const int64_t shift = to.back() - from[begin];
    for (int64_t item = begin; item < end; ++item) {
      PollInterrupt();
      to.push_back(from[item + 1] + shift);
    }
    begin = from[begin];
    end = from[end];
  }
  num_values_ += end - begin;
  if (num_values_ > Shape::kMaxElements) return InvalidArgument("the result has too many values");
  runs_.push_back({.first = layout.Of(source.values, begin), .rows = end - begin});
  return absl::OkStatus();
}

absl::StatusOr<RaggedTensor> RaggedJoiner::Finish() && {
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(Join(Dims{num_values_}, row_shape_.dims())));
  ASSIGN_OR_RETURN(Tensor values, context_.Allocate(dtype_, shape));
  const RowLayout layout(values, 1);
  int64_t heap_bytes = 0;
  int64_t next = 0;
  for (const Run& run : runs_) {
    PollInterrupt();
    heap_bytes += HeapBytes(dtype_, run.first, run.rows * layout.size());
    RETURN_IF_ERROR(context_.RequireMemory(heap_bytes, 1));
    InterruptibleCopy(dtype_, run.first, layout.Of(values, next), run.rows * layout.size());
    next += run.rows;
  }
  return RaggedTensor{.splits = std::move(splits_), .values = std::move(values)};
}

absl::StatusOr<std::vector<Dims>> SplitsOfShape(const KernelContext& context, const Shape& shape) {
  std::vector<Dims> splits;
  for (int axis = 1; axis < shape.rank(); ++axis) {
    ASSIGN_OR_RETURN(splits.emplace_back(),
                     UniformSplits(context, shape.Product(0, axis), shape[axis]));
  }
  return splits;
}

absl::Status OutputRagged(KernelContext& context, std::span<const Dims> outer_splits,
                          const RaggedTensor& ragged) {
  int output = 0;
  for (const Dims& splits : outer_splits)
    RETURN_IF_ERROR(OutputIntegers(context, output++, splits));
  for (const Dims& splits : ragged.splits)
    RETURN_IF_ERROR(OutputIntegers(context, output++, splits));
  return context.SetOutput(output, ragged.values);
}

}  // namespace partita
