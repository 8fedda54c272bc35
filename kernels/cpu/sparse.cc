#include <algorithm>
#include <limits>

#include "kernels/cpu/families.h"
#include "kernels/cpu/loops.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/strided_copy.h"

namespace partita {
namespace {

// A sparse tensor's shape may be far larger than a dense one's.
absl::StatusOr<int64_t> CountElements(std::span<const int64_t> dims) {
  int64_t count = 1;
  for (const int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count))
      return InvalidArgument(DimsToString(dims), " is not a valid shape");
  }
  return count;
}

// The row-major position of an index.
absl::StatusOr<int64_t> Flatten(std::span<const int64_t> index, std::span<const int64_t> dims) {
  int64_t position = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= dims[axis])
      return InvalidArgument("index ", DimsToString(index), " is not within shape ",
                             DimsToString(dims));
    position = position * dims[axis] + index[axis];
  }
  return position;
}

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
  RETURN_IF_ERROR(context.AllocateOutput(1, {std::ssize(to)}));
  std::ranges::copy(to, context.output(1).mutable_data<int64_t>());
  for (int64_t row = 0; !to.empty() && row < indices.dim(0); ++row) {
    ASSIGN_OR_RETURN(int64_t position,
                     Flatten(indices.values<int64_t>().subspan(row * from.size()), from));
    for (int64_t axis = std::ssize(to) - 1; axis >= 0; --axis) {
      context.output(0).mutable_data<int64_t>()[row * to.size() + axis] = position % to[axis];
      position /= to[axis];
    }
  }
  return absl::OkStatus();
}

absl::Status FillEmptyRows(KernelContext& context) {
  const Tensor& indices = context.input(0);
  const int64_t rank = indices.dim(1);
  const int64_t num_rows = context.input(2).data<int64_t>()[0];
  Dims rows;
  for (int64_t i = 0; i < indices.dim(0); ++i) rows.push_back(indices.data<int64_t>()[i * rank]);
  RETURN_IF_ERROR(CheckIndices("row", rows, num_rows));
  RETURN_IF_ERROR(context.AllocateOutput(2, {num_rows}));
  RETURN_IF_ERROR(context.RequireMemory(num_rows, sizeof(int64_t)));

  // First how many entries each row has, then where its next one goes.
  std::vector<int64_t> next(num_rows);
  for (const int64_t row : rows) ++next[row];
  auto* is_empty = context.output(2).mutable_data<bool>();
  int64_t total = 0;
  for (int64_t row = 0; row < num_rows; ++row) {
    is_empty[row] = next[row] == 0;
    total += std::max<int64_t>(std::exchange(next[row], total), 1);
  }
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, {total, rank}));
  RETURN_IF_ERROR(context.AllocateOutput(1, {total}));
  RETURN_IF_ERROR(context.AllocateOutput(3, {std::ssize(rows)}));
  const RowLayout index_layout(indices, 1);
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
    if (!is_given[place]) add.Run(filled, layout.Of(gradient, place), filled, 1);
  }
  return absl::OkStatus();
}

absl::Status ToDense(const bool& requires_order, KernelContext& context) {
  const Dims indices = Integers(context.input(0));
  const Dims dims = Integers(context.input(1));
  const Tensor& values = context.input(2);
  RETURN_IF_ERROR(context.AllocateOutput(0, dims));
  Tensor& dense = context.output(0);
  RETURN_IF_ERROR(StridedCopy::Fill(dense.dtype(), dense.size())
                      .Run(context, context.input(3).data(), dense.mutable_data()));
  const RowLayout element(context.input(3), 0);
  const int64_t count = context.input(0).rank() == 0 ? 1 : context.input(0).dim(0);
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

}  // namespace

void AddSparseKernels(KernelRegistry& kernels) {
  kernels.Add("SparseReshape", Reshape);
  kernels.Add("SparseFillEmptyRows", FillEmptyRows);
  kernels.Add("SparseFillEmptyRowsGrad", FillEmptyRowsGrad);
  kernels.Add("SparseToDense", MakeToDense);
}

}  // namespace partita
