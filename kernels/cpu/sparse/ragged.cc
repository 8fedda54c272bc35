// Kernels for RaggedTensorToTensor, RaggedTensorToSparse, RaggedGather and RaggedRange.

#include <algorithm>

#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/sparse/ragged_tensor.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/array/fill.h"
#include "kernels/ops/control/tensor_list.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// The first `ragged_rank` inputs are splits, and the next is the values.
absl::StatusOr<RaggedTensor> ReadLeadingInputs(const KernelContext& context, int ragged_rank) {
  return RaggedTensor::Read(context.inputs().first(ragged_rank), context.input(ragged_rank));
}

// The smallest dense shape that holds the tensor.
Dims BoundingDims(const RaggedTensor& ragged) {
  Dims dims = {ragged.num_rows()};
  for (const Dims& splits : ragged.splits) dims.push_back(LongestRow(splits));
  return Join(dims, ragged.values.shape().From(1).dims());
}

absl::StatusOr<RaggedTensor> ReadPartitions(std::span<const std::string> kinds,
                                            const KernelContext& context) {
  RaggedTensor ragged{.values = context.input(1)};
  const std::span<const Tensor* const> partitions = context.inputs().subspan(3);
  // How many items the partitions so far have made, which the next must take as its rows.
  int64_t count =
      kinds[0] == "ROW_SPLITS" ? partitions[0]->size() - 1 : IntegerAt(*partitions[0], 0);
  for (size_t i = kinds[0] == "ROW_SPLITS" ? 0 : 1; i < kinds.size(); ++i) {
    const Tensor& partition = *partitions[i];
    Dims& splits = ragged.splits.emplace_back();
    if (kinds[i] == "VALUE_ROWIDS") {
      ASSIGN_OR_RETURN(splits, SplitsOfRows(context, InterruptibleIntegers(partition), count));
    } else {
      ASSIGN_OR_RETURN(splits, ReadRowSplits(partition));
    }
    if (std::ssize(splits) - 1 != count) {
      return InvalidArgument("row partition ", i, " has ", splits.size() - 1,
                             " rows, and must have ", count);
    }
    count = splits.back();
  }
  if (count == ragged.values.dim(0)) return ragged;
  return InvalidArgument("the row partitions hold ", count, " values, but there are ",
                         ragged.values.dim(0));
}

// The wanted shape may cut or pad the rows and the ragged axes, but not the values' own.
absl::StatusOr<Dims> DenseDims(const RaggedTensor& ragged, const Tensor& wanted_shape) {
  Dims dims = BoundingDims(ragged);
  ASSIGN_OR_RETURN(const PartialShape wanted, ElementShapeFrom(wanted_shape));
  bool fits = !wanted.has_rank() || wanted.dims().size() == dims.size();
  for (int axis = 0; fits && axis < std::ssize(wanted.dims()); ++axis) {
    if (wanted.dims()[axis] < 0) continue;
    fits = axis <= ragged.ragged_rank() || wanted.dims()[axis] == dims[axis];
    if (fits) dims[axis] = wanted.dims()[axis];
  }
  if (fits) return dims;
  return InvalidArgument("a ragged tensor within ", DimsToString(BoundingDims(ragged)),
                         " cannot be given the shape ", wanted);
}

// Copies the items [begin, end) of a level, as far as they fit, into the `slot`th run of that
// axis of `dense`.
void CopyToDense(const RaggedTensor& ragged, const RowLayout& layout, int level, int64_t begin,
                 int64_t end, int64_t slot, Tensor& dense) {
  PollInterrupt();
  const int64_t count = std::min(end - begin, dense.dim(level));
  const int64_t first = slot * dense.dim(level);
  if (level == ragged.ragged_rank()) {
    InterruptibleCopy(layout.dtype, layout.Of(ragged.values, begin), layout.Of(dense, first),
                      count * layout.size());
    return;
  }
  const int64_t* splits = ragged.splits[level].data() + begin;
  for (int64_t i = 0; i < count; ++i)
    CopyToDense(ragged, layout, level + 1, splits[i], splits[i + 1], first + i, dense);
}

absl::Status ToTensor(const std::vector<std::string>& kinds, KernelContext& context) {
  ASSIGN_OR_RETURN(const RaggedTensor ragged, ReadPartitions(kinds, context));
  const RowLayout layout(ragged.values, 1);
  const Tensor& padding = context.input(2);
  RETURN_IF_ERROR(WithContext(StridedView::Broadcast(padding.shape(), layout.shape).status(),
                              "the default value does not fit one of the values"));
  ASSIGN_OR_RETURN(const Dims dims, DenseDims(ragged, context.input(0)));
  RETURN_IF_ERROR(context.AllocateOutput(0, dims));
  Tensor& dense = context.output(0);
  if (dense.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StridedView padded,
                   StridedView::Broadcast(padding.shape(), dense.shape()));
  RETURN_IF_ERROR(
      StridedCopy::Read(dense.dtype(), padded).Run(context, padding.data(), dense.mutable_data()));
  CopyToDense(ragged, layout, 0, 0, ragged.num_rows(), 0, dense);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeToTensor(const OpContext& op) {
  return MakeKernel(ToTensor, op.attrs().Strings("row_partition_types"));
}

absl::Status ToSparse(KernelContext& context) {
  const int ragged_rank = context.num_inputs() - 1;
  ASSIGN_OR_RETURN(const RaggedTensor ragged, ReadLeadingInputs(context, ragged_rank));
  const Dims dims = BoundingDims(ragged);
  const int64_t count = ragged.values.size();
  RETURN_IF_ERROR(context.AllocateOutput(0, {count, std::ssize(dims)}));
  context.output(1) = ragged.values.Reshaped({count});

  const RowLayout layout(ragged.values, 1);
  // At each level, the row that holds the current value.
  Dims rows(ragged_rank, 0);
  for (int64_t entry = 0; entry < count; ++entry) {
    PollInterrupt();
    int64_t* index = context.output(0).mutable_data<int64_t>() + entry * dims.size();
    Unflatten(entry % layout.size(), layout.shape.dims(), index + ragged_rank + 1);
    int64_t item = entry / layout.size();
    for (int level = ragged_rank - 1; level >= 0; --level) {
      const Dims& splits = ragged.splits[level];
      while (splits[rows[level] + 1] <= item) ++rows[level];
      index[level + 1] = item - splits[rows[level]];
      item = rows[level];
    }
    index[0] = item;
  }
  return OutputIntegers(context, 2, dims);
}

absl::Status Gather(KernelContext& context) {
  const int ragged_rank = context.num_inputs() - 2;
  ASSIGN_OR_RETURN(const RaggedTensor source, ReadLeadingInputs(context, ragged_rank));
  const Tensor& indices = context.input(ragged_rank + 1);
  const Dims rows = InterruptibleIntegers(indices);
  RETURN_IF_ERROR(CheckIndices("index", rows, source.num_rows()));
  RaggedJoiner joiner(context, ragged_rank, source.values.dtype(), source.values.shape().From(1));
  for (const int64_t row : rows) RETURN_IF_ERROR(joiner.Append(source, row, row + 1));
  ASSIGN_OR_RETURN(RaggedTensor result, std::move(joiner).Finish());
  // A scalar index gives the row itself, and not a tensor of one row.
  if (indices.rank() == 0) result.splits.erase(result.splits.begin());
  ASSIGN_OR_RETURN(const std::vector<Dims> outer, SplitsOfShape(context, indices.shape()));
  return OutputRagged(context, outer, result);
}

template <typename T>
absl::Status Range(KernelContext& context) {
  const auto at = [&](int input, int64_t row) {
    return context.input(input).data<T>()[context.input(input).rank() == 0 ? 0 : row];
  };
  Tensor& splits = context.output(0);
  const int64_t num_rows = splits.size() - 1;
  SetIntegerAt(splits, 0, 0);
  int64_t total = 0;
  for (int64_t row = 0; row < num_rows; ++row) {
    PollInterrupt();
    if (at(2, row) == 0) return InvalidArgument("the delta of row ", row, " is zero");
    total = SaturatingAdd(total, RangeLength(at(0, row), at(1, row), at(2, row)));
    if (total > Shape::kMaxElements || !SetIntegerAt(splits, row + 1, total))
      return InvalidArgument("the ranges are too long for splits of ", splits.dtype());
  }
  RETURN_IF_ERROR(context.AllocateOutput(1, {total}));
  T* values = context.output(1).mutable_data<T>();
  for (int64_t row = 0, begin = 0; row < num_rows; ++row) {
    PollInterrupt();
    const int64_t end = IntegerAt(splits, row + 1);
    const T delta = at(2, row);
    // Floats accumulate their rounding, as TensorFlow's do.
    for (int64_t i = begin; i < end; ++i) {
      PollInterrupt();
      values[i] = i == begin ? at(0, row) : values[i - 1] + delta;
    }
    begin = end;
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeRange(const OpContext& op) {
  return Dispatch<IndexTypes::With<float, double>>(op.dtype(0),
                                                   []<typename T>() { return Kernel(Range<T>); });
}

}  // namespace

void AddRaggedKernels(KernelRegistry& kernels) {
  kernels.Add("RaggedTensorToTensor", MakeToTensor);
  kernels.Add("RaggedTensorToSparse", ToSparse);
  kernels.Add("RaggedGather", Gather);
  kernels.Add("RaggedRange", ViaFloat(MakeRange));
}

}  // namespace partita
