#include "kernels/cpu/sparse/sparse_tensor.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::StatusOr<Dims> ZeroedSplits(const KernelContext& context, int64_t num_rows) {
  if (num_rows < 0) return InvalidArgument("the number of rows, ", num_rows, ", is negative");
  RETURN_IF_ERROR(context.RequireMemory(SaturatingAdd(num_rows, 1), sizeof(int64_t)));
  return Dims(num_rows + 1, 0);
}

}  // namespace

Dims SparseIndices::SortedOrder() const {
  Dims order(size_);
  std::iota(order.begin(), order.end(), 0);
  const auto precedes = [this](int64_t a, int64_t b) {
    const auto [in_a, in_b] = std::ranges::mismatch((*this)[a], (*this)[b]);
    return in_a == (*this)[a].end() ? a < b : *in_a < *in_b;
  };
  if (!std::is_sorted(order.begin(), order.end(), precedes))
    std::sort(order.begin(), order.end(), precedes);
  return order;
}

Groups SparseIndices::Group() const {
  Groups groups{.of_entry = Dims(size_)};
  for (const int64_t entry : SortedOrder()) {
    if (groups.first_entry.empty() ||
        !std::ranges::equal((*this)[groups.first_entry.back()], (*this)[entry])) {
      groups.first_entry.push_back(entry);
    }
    groups.of_entry[entry] = std::ssize(groups.first_entry) - 1;
  }
  return groups;
}

absl::Status SparseIndices::RequireAscending() const {
  for (int64_t entry = 1; entry < size_; ++entry) {
    const std::span<const int64_t> index = (*this)[entry];
    if (!std::ranges::lexicographical_compare((*this)[entry - 1], index))
      return InvalidArgument("index ", DimsToString(index), " is repeated or out of order");
  }
  return absl::OkStatus();
}

absl::StatusOr<SparseTensor> SparseTensor::Read(const KernelContext& context, int first,
                                                int spacing) {
  SparseTensor sparse{.indices = SparseIndices(context.input(first)),
                      .values = context.input(first + spacing),
                      .dims = context.input(first + 2 * spacing).values<int64_t>()};
  RETURN_IF_ERROR(CheckDenseShape(sparse.dims));
  for (int64_t entry = 0; entry < sparse.indices.size(); ++entry)
    RETURN_IF_ERROR(CheckWithin(sparse.indices[entry], sparse.dims));
  return sparse;
}

absl::Status CheckDenseShape(std::span<const int64_t> dims) {
  if (std::ranges::all_of(dims, [](int64_t size) { return size >= 0; })) return absl::OkStatus();
  return InvalidArgument(DimsToString(dims), " is not a valid shape: a size is negative");
}

absl::StatusOr<int64_t> CountElements(std::span<const int64_t> dims) {
  RETURN_IF_ERROR(CheckDenseShape(dims));
  int64_t count = 1;
  for (const int64_t size : dims) {
    if (__builtin_mul_overflow(count, size, &count))
      return InvalidArgument(DimsToString(dims), " is not a valid shape: it is too large");
  }
  return count;
}

absl::StatusOr<Tensor> PickRows(const KernelContext& context, const Tensor& tensor,
                                std::span<const int64_t> rows) {
  const RowLayout layout(tensor, 1);
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(layout.Stacked(std::ssize(rows))));
  ASSIGN_OR_RETURN(Tensor picked, InterruptibleZeros(context.allocator(), tensor.dtype(), shape));
  if (!IsPlain(tensor.dtype())) {
    int64_t bytes = 0;
    for (const int64_t row : rows) {
      if (row >= 0) bytes += HeapBytes(tensor.dtype(), layout.Of(tensor, row), layout.size());
    }
    RETURN_IF_ERROR(context.RequireMemory(bytes, 1));
  }
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i] >= 0) layout.Copy(tensor, rows[i], picked, i);
  }
  return picked;
}

absl::StatusOr<Tensor> IntegerVector(const KernelContext& context, DType dtype,
                                     std::span<const int64_t> values) {
  ASSIGN_OR_RETURN(Tensor vector, context.Allocate(dtype, {std::ssize(values)}));
  if (dtype == DType::kInt64) {
    InterruptibleCopy(dtype, values.data(), vector.mutable_data(), vector.size());
    return vector;
  }
  for (int64_t i = 0; i < vector.size(); ++i) {
    PollInterrupt();
    if (!SetIntegerAt(vector, i, values[i]))
      return InvalidArgument(values[i], " does not fit in ", dtype);
  }
  return vector;
}

absl::Status OutputIntegers(KernelContext& context, int output, std::span<const int64_t> values) {
  ASSIGN_OR_RETURN(context.output(output),
                   IntegerVector(context, context.output_dtype(output), values));
  return absl::OkStatus();
}

absl::Status OutputIndices(KernelContext& context, int output, int64_t count, int64_t rank,
                           std::span<const int64_t> values) {
  RETURN_IF_ERROR(OutputIntegers(context, output, values));
  context.output(output).Reshape({count, rank});
  return absl::OkStatus();
}

absl::StatusOr<Dims> ReadRowSplits(const Tensor& splits, std::optional<int64_t> num_items) {
  if (splits.rank() != 1 || splits.size() == 0) {
    return InvalidArgument("row splits must be a vector that is not empty, but have shape ",
                           splits.shape());
  }
  Dims values = InterruptibleIntegers(splits);
  if (values.front() != 0 || !std::ranges::is_sorted(values))
    return InvalidArgument("row splits must ascend from 0");
  if (num_items && values.back() != *num_items) {
    return InvalidArgument("the row splits end at ", values.back(), ", but there are ", *num_items,
                           " items to split");
  }
  return values;
}

absl::StatusOr<Dims> SplitsOfRows(const KernelContext& context, std::span<const int64_t> rows,
                                  int64_t num_rows) {
  RETURN_IF_ERROR(CheckIndices("row", rows, num_rows));
  if (!std::ranges::is_sorted(rows)) return InvalidArgument("the values' rows must ascend");
  ASSIGN_OR_RETURN(Dims splits, ZeroedSplits(context, num_rows));
  for (const int64_t row : rows) {
    PollInterrupt();
    ++splits[row + 1];
  }
  std::partial_sum(splits.begin(), splits.end(), splits.begin());
  return splits;
}

absl::StatusOr<Dims> UniformSplits(const KernelContext& context, int64_t num_rows, int64_t length) {
  ASSIGN_OR_RETURN(Dims splits, ZeroedSplits(context, num_rows));
  for (int64_t row = 1; row <= num_rows; ++row) {
    PollInterrupt();
    splits[row] = row * length;
  }
  return splits;
}

int64_t LongestRow(std::span<const int64_t> splits) {
  int64_t longest = 0;
  for (size_t row = 1; row < splits.size(); ++row)
    longest = std::max(longest, splits[row] - splits[row - 1]);
  return longest;
}

absl::Status OutputSparseRows(KernelContext& context, int indices_output, int shape_output,
                              std::span<const int64_t> splits) {
  const int64_t num_rows = std::ssize(splits) - 1;
  RETURN_IF_ERROR(context.AllocateOutput(indices_output, {splits.back(), 2}));
  auto* index = context.output(indices_output).mutable_data<int64_t>();
  for (int64_t row = 0; row < num_rows; ++row) {
    PollInterrupt();
    for (int64_t column = 0; column < splits[row + 1] - splits[row]; ++column) {
      PollInterrupt();
      *index++ = row;
      *index++ = column;
    }
  }
  return OutputIntegers(context, shape_output, Dims{num_rows, LongestRow(splits)});
}

}  // namespace partita
