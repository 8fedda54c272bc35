// The kernel for EditDistance.

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/text/strings.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Returns the row splits of a sparse tensor's values, with one row for each element of the output.
absl::StatusOr<Tensor> RowStarts(const KernelContext& context, const Tensor& indices,
                                 const Shape& rows) {
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(Dims{rows.num_elements() + 1}));
  ASSIGN_OR_RETURN(Tensor starts, InterruptibleZeros(context.allocator(), DType::kInt64, shape));
  const std::span<int64_t> counts = starts.mutable_values<int64_t>();
  int64_t previous = 0;
  for (int64_t i = 0; i < indices.dim(0); ++i) {
    PollInterrupt();
    const auto index = indices.values<int64_t>().subspan(i * indices.dim(1), indices.dim(1));
    int64_t row = 0;
    for (int axis = 0; axis < rows.rank(); ++axis) {
      if (index[axis] < 0 || index[axis] >= rows[axis])
        return InvalidArgument("index ", DimsToString(index), " is outside the rows ", rows);
      row = row * rows[axis] + index[axis];
    }
    if (row < std::exchange(previous, row))
      return InvalidArgument("index ", DimsToString(index), " is out of order");
    ++counts[row + 1];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return starts;
}

template <typename T>
absl::StatusOr<int64_t> CountEdits(const KernelContext& context, std::span<const T> from,
                                   std::span<const T> to) {
  // edits[i] is the distance from the part of `from` seen so far to the first i items of `to`.
  RETURN_IF_ERROR(context.RequireMemory(std::ssize(to), sizeof(int64_t)));
  std::vector<int64_t> edits(to.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const T& item : from) {
    PollInterrupt(8 * std::ssize(to));
    int64_t diagonal = edits[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const int64_t substituted = diagonal + (item == to[i] ? 0 : 1);
      diagonal = edits[i + 1];
      edits[i + 1] = std::min({substituted, diagonal + 1, edits[i] + 1});
    }
  }
  return edits.back();
}

template <typename T>
std::span<const T> RowOf(const Tensor& values, const Tensor& starts, int64_t row) {
  const int64_t* bounds = starts.data<int64_t>() + row;
  return values.values<T>().subspan(bounds[0], bounds[1] - bounds[0]);
}

template <typename T>
absl::Status EditDistances(const bool& normalizes, KernelContext& context) {
  Tensor& output = context.output(0);
  ASSIGN_OR_RETURN(const Tensor guesses, Convert(context.env(), context.input(1), kDTypeOf<T>));
  ASSIGN_OR_RETURN(const Tensor truths, Convert(context.env(), context.input(4), kDTypeOf<T>));
  ASSIGN_OR_RETURN(const Tensor guess_starts, RowStarts(context, context.input(0), output.shape()));
  ASSIGN_OR_RETURN(const Tensor truth_starts, RowStarts(context, context.input(3), output.shape()));
  for (int64_t row = 0; row < output.size(); ++row) {
    PollInterrupt();
    const std::span<const T> truth = RowOf<T>(truths, truth_starts, row);
    ASSIGN_OR_RETURN(const int64_t edits,
                     CountEdits(context, RowOf<T>(guesses, guess_starts, row), truth));
    float& distance = output.mutable_data<float>()[row] = static_cast<float>(edits);
    if (normalizes && edits > 0) {
      distance = truth.empty() ? std::numeric_limits<float>::infinity()
                               : distance / static_cast<float>(truth.size());
    }
  }
  return absl::OkStatus();
}

// Only equality matters, so every dtype is converted to one of three that preserves it.
absl::StatusOr<Kernel> MakeEditDistance(const OpContext& op) {
  const bool normalizes = op.attrs().Bool("normalize");
  if (op.dtype(1) == DType::kString) return MakeKernel(EditDistances<std::string>, normalizes);
  if (kIntegerTypes.contains(op.dtype(1))) return MakeKernel(EditDistances<int64_t>, normalizes);
  return MakeKernel(EditDistances<Complex128>, normalizes);
}

}  // namespace

void AddEditDistanceKernels(KernelRegistry& kernels) {
  kernels.Add("EditDistance", MakeEditDistance);
}

}  // namespace partita
