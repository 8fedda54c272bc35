// Kernels for SparseReorder, SparseConcat, SparseSlice, SparseSplit, SparseReshape, SparseToDense,
// the FillEmptyRows ops, and their gradients.

#include <algorithm>
#include <vector>

#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status Reshape(KernelContext& context) {
  const Tensor& indices = context.input(0);
  const std::span<const int64_t> from = context.input(1).values<int64_t>();
  Dims to = Integers(context.input(2));
  ASSIGN_OR_RETURN(const int64_t count, CountElements(from));
  const auto mismatch = [&] {
    return InvalidArgument("shape ", DimsToString(from), " cannot become ",
                           DimsToString(Integers(context.input(2))));
  };
  if (auto* open = std::ranges::find(to, -1); open != to.end()) {
    *open = 1;
    const int64_t known = CountElements(to).value_or(0);
    if (known == 0) return mismatch();
    *open = count / known;
  }
  if (CountElements(to).value_or(-1) != count) return mismatch();

  RETURN_IF_ERROR(context.AllocateOutput(0, {indices.dim(0), std::ssize(to)}));
  RETURN_IF_ERROR(OutputIntegers(context, 1, to));
  for (int64_t row = 0; !to.empty() && row < indices.dim(0); ++row) {
    ASSIGN_OR_RETURN(const int64_t position,
                     Flatten(indices.values<int64_t>().subspan(row * from.size()), from));
    Unflatten(position, to, context.output(0).mutable_data<int64_t>() + row * to.size());
  }
  return absl::OkStatus();
}

// Checks that `count` copies of a scalar, which may be a long string, fit in memory.
absl::Status RequireMemoryForCopies(const KernelContext& context, const Tensor& scalar,
                                    int64_t count) {
  return context.RequireMemory(count, HeapBytes(scalar.dtype(), scalar.data(), 1));
}

absl::Status FillEmptyRows(KernelContext& context) {
  const Tensor& indices = context.input(0);
  const RowLayout index_layout(indices, 1);
  const int64_t rank = index_layout.size();
  const int64_t num_rows = context.input(2).data<int64_t>()[0];
  Dims rows;
  for (int64_t i = 0; i < indices.dim(0); ++i) {
    PollInterrupt();
    rows.push_back(indices.data<int64_t>()[i * rank]);
  }
  RETURN_IF_ERROR(CheckIndices("row", rows, num_rows));
  RETURN_IF_ERROR(context.AllocateOutput(2, {num_rows}));
  RETURN_IF_ERROR(context.RequireMemory(num_rows, sizeof(int64_t)));

  // This first counts each row's entries, and then holds the place of each row's next entry.
  std::vector<int64_t> next = InterruptibleVector<int64_t>(num_rows);
  for (const int64_t row : rows) {
    PollInterrupt();
    ++next[row];
  }
  auto* is_empty = context.output(2).mutable_data<bool>();
  int64_t total = 0;
  for (int64_t row = 0; row < num_rows; ++row) {
    PollInterrupt();
    is_empty[row] = next[row] == 0;
    total += std::max<int64_t>(std::exchange(next[row], total), 1);
  }
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, index_layout.Stacked(total)));
  RETURN_IF_ERROR(context.AllocateOutput(1, {total}));
  RETURN_IF_ERROR(context.AllocateOutput(3, {std::ssize(rows)}));
  RETURN_IF_ERROR(RequireMemoryForCopies(context, context.input(3), total - std::ssize(rows)));
  const RowLayout value_layout(context.input(1), 1);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const int64_t place = context.output(3).mutable_data<int64_t>()[i] = next[rows[i]]++;
    index_layout.Copy(indices, i, context.output(0), place);
    value_layout.Copy(context.input(1), i, context.output(1), place);
  }
  for (int64_t row = 0; row < num_rows; ++row) {
    if (!is_empty[row]) continue;
    context.output(0).mutable_data<int64_t>()[next[row] * rank] = row;
    value_layout.Copy(context.input(3), 0, context.output(1), next[row]);
  }
  return absl::OkStatus();
}

absl::Status FillEmptyRowsGrad(KernelContext& context) {
  const Tensor& gradient = context.input(1);
  const std::span<const int64_t> places = context.input(0).values<int64_t>();
  RETURN_IF_ERROR(CheckIndices("place", places, gradient.size()));
  ASSIGN_OR_RETURN(const BinaryLoop add, BinaryLoop::Find("AddV2", gradient.dtype()));
  const RowLayout layout(gradient, 1);
  std::vector<bool> is_given(gradient.size());
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    layout.Copy(gradient, places[i], context.output(0), i);
    is_given[places[i]] = true;
  }
  std::byte* filled = context.output(1).mutable_data();
  std::fill_n(filled, layout.bytes, std::byte{0});
  for (int64_t place = 0; place < gradient.size(); ++place) {
    PollInterrupt();
    if (!is_given[place]) add.Run(filled, layout.Of(gradient, place), filled, 1);
  }
  return absl::OkStatus();
}

absl::Status ToDense(const bool& requires_order, KernelContext& context) {
  const Dims indices = InterruptibleIntegers(context.input(0));
  const Dims dims = Integers(context.input(1));
  const Tensor& values = context.input(2);
  RETURN_IF_ERROR(context.AllocateOutput(0, dims));
  Tensor& dense = context.output(0);
  RETURN_IF_ERROR(StridedCopy::Fill(dense.dtype(), dense.size())
                      .Run(context, context.input(3).data(), dense.mutable_data()));
  const RowLayout element(context.input(3), 0);
  const int64_t count = context.input(0).rank() == 0 ? 1 : context.input(0).dim(0);
  if (values.rank() == 0) RETURN_IF_ERROR(RequireMemoryForCopies(context, values, count));
  int64_t previous = -1;
  for (int64_t i = 0; i < count; ++i) {
    const std::span<const int64_t> index = std::span(indices).subspan(i * dims.size(), dims.size());
    ASSIGN_OR_RETURN(const int64_t position, Flatten(index, dims));
    if (std::exchange(previous, position) >= position && (requires_order || dims.empty())) {
      return InvalidArgument("index ", DimsToString(index), " is repeated or out of order");
    }
    element.Copy(values, values.rank() == 0 ? 0 : i, dense, position);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeToDense(const OpContext& op) {
  return MakeKernel(ToDense, op.attrs().Bool("validate_indices"));
}

// Gives outputs 0 and 1 the entries in row-major order.
absl::Status OutputInOrder(KernelContext& context, const Tensor& indices, const Tensor& values) {
  const Dims order = SparseIndices(indices).SortedOrder();
  if (std::ranges::is_sorted(order)) {
    context.output(0) = indices;
    context.output(1) = values;
  } else {
    ASSIGN_OR_RETURN(context.output(0), PickRows(context, indices, order));
    ASSIGN_OR_RETURN(context.output(1), PickRows(context, values, order));
  }
  return absl::OkStatus();
}

absl::Status Reorder(KernelContext& context) {
  RETURN_IF_ERROR(CheckDenseShape(context.input(2).values<int64_t>()));
  return OutputInOrder(context, context.input(0), context.input(1));
}

absl::Status Concat(const int64_t& given_axis, KernelContext& context) {
  const int count = context.num_inputs() / 3;
  Dims dims = Integers(context.input(2 * count));
  const int rank = static_cast<int>(dims.size());
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given_axis, rank));
  int64_t total = 0;
  for (int i = 0; i < count; ++i) total += context.input(count + i).size();
  ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DType::kInt64, {total, rank}));
  ASSIGN_OR_RETURN(Tensor values, context.Allocate(context.output_dtype(1), {total}));

  const RowLayout value_layout(values, 1);
  dims[axis] = 0;
  int64_t next = 0;
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(const SparseTensor part, SparseTensor::Read(context, i, count));
    Dims expected = dims;
    expected[axis] = part.dims[axis];
    if (!std::ranges::equal(part.dims, expected)) {
      return InvalidArgument("input ", i, " has the dense shape ", DimsToString(part.dims),
                             ", and must have ", DimsToString(expected));
    }
    const int64_t offset = dims[axis];
    if (__builtin_add_overflow(offset, part.dims[axis], &dims[axis]))
      return InvalidArgument("the joined axis is too long");
    for (int64_t entry = 0; entry < part.indices.size(); ++entry, ++next) {
      int64_t* index = indices.mutable_data<int64_t>() + next * rank;
      std::ranges::copy(part.indices[entry], index);
      index[axis] += offset;
      value_layout.Copy(part.values, entry, values, next);
    }
  }
  RETURN_IF_ERROR(OutputIntegers(context, 2, dims));
  return OutputInOrder(context, indices, values);
}

absl::StatusOr<Kernel> MakeConcat(const OpContext& op) {
  return MakeKernel(Concat, op.attrs().Int("concat_dim"));
}

// How far `index` lies past `start`, if that is less than `size`; otherwise -1.
int64_t OffsetInRange(int64_t index, int64_t start, int64_t size) {
  int64_t offset = 0;
  if (__builtin_sub_overflow(index, start, &offset) || offset < 0 || offset >= size) return -1;
  return offset;
}

absl::Status Slice(KernelContext& context) {
  const SparseIndices indices(context.input(0));
  const std::span<const int64_t> starts = context.input(3).values<int64_t>();
  const std::span<const int64_t> sizes = context.input(4).values<int64_t>();
  Dims dims = Integers(context.input(2));
  RETURN_IF_ERROR(CheckDenseShape(dims));
  RETURN_IF_ERROR(WithContext(CheckDenseShape(sizes), "the size of the slice"));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t rest =
        starts[axis] >= dims[axis] ? 0 : OffsetInRange(dims[axis], starts[axis], sizes[axis]);
    dims[axis] = rest < 0 ? sizes[axis] : rest;
  }
  Dims kept;
  Dims kept_indices;
  Dims index(dims.size());
  for (int64_t entry = 0; entry < indices.size(); ++entry) {
    for (size_t axis = 0; axis < dims.size(); ++axis)
      index[axis] = OffsetInRange(indices[entry][axis], starts[axis], sizes[axis]);
    if (std::ranges::count(index, -1) > 0) continue;
    kept.push_back(entry);
    kept_indices.insert(kept_indices.end(), index.begin(), index.end());
  }
  RETURN_IF_ERROR(OutputIndices(context, 0, std::ssize(kept), indices.rank(), kept_indices));
  ASSIGN_OR_RETURN(context.output(1), PickRows(context, context.input(1), kept));
  return OutputIntegers(context, 2, dims);
}

// The slice's entries come in the order of the input's.
absl::Status SliceGrad(KernelContext& context) {
  const SparseIndices whole(context.input(1));
  const std::span<const int64_t> starts = context.input(2).values<int64_t>();
  const SparseIndices slice(context.input(3));
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, {whole.size()}));
  const RowLayout layout(context.input(0), 1);
  const auto is_same_entry = [&](std::span<const int64_t> index, std::span<const int64_t> shifted) {
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (SaturatingAdd(shifted[axis], starts[axis]) != index[axis]) return false;
    }
    return true;
  };
  int64_t next = 0;
  for (int64_t entry = 0; entry < whole.size() && next < slice.size(); ++entry) {
    if (is_same_entry(whole[entry], slice[next]))
      layout.Copy(context.input(0), next++, context.output(0), entry);
  }
  if (next == slice.size()) return absl::OkStatus();
  return InvalidArgument("index ", DimsToString(slice[next]), " of the slice is not in the input");
}

// Where the axis does not divide evenly, the first parts are one longer.
absl::Status Split(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseTensor whole, SparseTensor::Read(context, 1));
  const int rank = whole.indices.rank();
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(context.input(0).scalar<int64_t>(), rank));
  const int count = context.num_outputs() / 3;
  const int64_t length = whole.dims[axis];
  if (count > length)
    return InvalidArgument("an axis of size ", length, " cannot be split into ", count, " parts");
  Dims starts;
  for (int64_t part = 0; part <= count; ++part)
    starts.push_back(part * (length / count) + std::min(part, length % count));

  std::vector<Dims> entries(count);
  for (int64_t entry = 0; entry < whole.indices.size(); ++entry) {
    const auto* after = std::ranges::upper_bound(starts, whole.indices[entry][axis]);
    entries[after - starts.begin() - 1].push_back(entry);
  }
  Dims dims(whole.dims.begin(), whole.dims.end());
  for (int part = 0; part < count; ++part) {
    ASSIGN_OR_RETURN(context.output(part), PickRows(context, context.input(1), entries[part]));
    auto* indices = context.output(part).mutable_data<int64_t>();
    for (size_t i = 0; i < entries[part].size(); ++i) indices[i * rank + axis] -= starts[part];
    ASSIGN_OR_RETURN(context.output(count + part), PickRows(context, whole.values, entries[part]));
    dims[axis] = starts[part + 1] - starts[part];
    RETURN_IF_ERROR(OutputIntegers(context, 2 * count + part, dims));
  }
  return absl::OkStatus();
}

}  // namespace

void AddSparseKernels(KernelRegistry& kernels) {
  kernels.Add("SparseReorder", Reorder);
  kernels.Add("SparseConcat", MakeConcat);
  kernels.Add("SparseSlice", Slice);
  kernels.Add("SparseSliceGrad", SliceGrad);
  kernels.Add("SparseSplit", Split);
  kernels.Add("SparseReshape", Reshape);
  kernels.Add("SparseFillEmptyRows", FillEmptyRows);
  kernels.Add("SparseFillEmptyRowsGrad", FillEmptyRowsGrad);
  kernels.Add("RaggedFillEmptyRows", FillEmptyRows);
  kernels.Add("RaggedFillEmptyRowsGrad", FillEmptyRowsGrad);
  kernels.Add("SparseToDense", MakeToDense);
}

}  // namespace partita
