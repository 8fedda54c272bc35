// Kernels for TopKV2, ApproxTopK, NthElement, InTopK and IsotonicRegression.

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Maps an element to an integer key with the same order, in which NaN is the largest. One sort then
// serves every dtype.
template <typename T>
uint64_t RankOf(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_unsigned_v<T>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(int64_t{value}) ^ kSign;
  } else {
    const double wide = ConvertElement<double>(value) + 0.0;
    const auto bits = std::bit_cast<uint64_t>(wide);
    if (std::isnan(wide)) return ~uint64_t{0};
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  }
}

// Selects positions [first, first + count) of the sorted elements along `axis`. Either `first` is
// zero or `count` is one.
struct Selection {
  int axis = 0;
  bool descends = true;
  int64_t first = 0;
  int64_t count = 1;
};

constexpr int64_t kLongestUnpolledSort = 1 << 17;

// A sort key and a position, so that equal elements keep their order.
using Candidate = std::pair<uint64_t, int64_t>;

template <typename Less>
void SortSelected(const Selection& selection, std::vector<Candidate>& candidates, Less less) {
  const auto end = candidates.begin() + selection.first + selection.count;
  // When few are wanted, a heap rejects most candidates with one comparison.
  constexpr int64_t kFewInEach = 64;
  if (end - candidates.begin() <= std::ssize(candidates) / kFewInEach) {
    std::partial_sort(candidates.begin(), end, candidates.end(), less);
  } else {
    std::nth_element(candidates.begin(), end - 1, candidates.end(), less);
    std::sort(candidates.begin() + selection.first, end, less);
  }
}

absl::Status Select(const Selection& selection, KernelContext& context) {
  const Tensor& input = context.input(0);
  const int64_t length = input.dim(selection.axis);
  const int64_t stride = input.shape().Product(selection.axis + 1, input.rank());
  const size_t width = DTypeSize(input.dtype());
  const uint64_t flip = selection.descends ? ~uint64_t{0} : 0;
  RETURN_IF_ERROR(
      context.RequireMemory(length * context.runner().num_threads(), sizeof(Candidate)));
  context.ParallelFor(input.size() / length, 16 * length, [&](int64_t begin, int64_t end) {
    std::vector<Candidate> candidates = InterruptibleVector<Candidate>(length);
    for (int64_t line = begin; line < end; ++line) {
      const int64_t source = line / stride * length * stride + line % stride;
      const int64_t target = line / stride * selection.count * stride + line % stride;
      Visit<RealTypes::With<Half, BFloat16>>(input.dtype(), [&]<typename T>() {
        InterruptibleFor(length, 16, [&](int64_t first, int64_t limit) {
          for (int64_t i = first; i < limit; ++i)
            candidates[i] = {RankOf(input.data<T>()[source + i * stride]) ^ flip, i};
        });
      });
      // A poll would slow the comparisons of a short sort for nothing.
      if (length <= kLongestUnpolledSort) {
        SortSelected(selection, candidates, std::less());
      } else {
        SortSelected(selection, candidates, Polling(std::less()));
      }
      for (int64_t i = 0; i < selection.count; ++i) {
        PollInterrupt();
        const int64_t position = candidates[selection.first + i].second;
        std::copy_n(input.data() + (source + position * stride) * width, width,
                    context.output(0).mutable_data() + (target + i * stride) * width);
        if (context.num_outputs() > 1)
          SetIntegerAt(context.output(1), target + i * stride, position);
      }
    }
  });
  return absl::OkStatus();
}

// A target is not among the best if it is out of range, or its row is not finite.
absl::Status InTopK(const int64_t& k, KernelContext& context) {
  const int64_t classes = context.input(0).dim(1);
  for (int64_t row = 0; row < context.input(0).dim(0); ++row) {
    PollInterrupt(4 * classes);
    const std::span<const float> scores =
        context.input(0).values<float>().subspan(row * classes, classes);
    const int64_t target = IntegerAt(context.input(1), row);
    context.output(0).mutable_data<bool>()[row] =
        target >= 0 && target < classes &&
        std::ranges::all_of(
            scores, [](float score) { return std::isfinite(score); }) &&
        std::ranges::count_if(scores, [&](float score) { return score > scores[target]; }) < k;
  }
  return absl::OkStatus();
}

absl::Status InTopKV2(KernelContext& context) {
  return InTopK(IntegerAt(context.input(2), 0), context);
}

// Fits the nearest non-increasing sequence by pooling adjacent violators: neighbours that would
// rise are merged, and take their mean.
void FitDescending(std::span<const double> values, double* fit, int32_t* segments) {
  struct Pool {
    double Mean() const { return sum / static_cast<double>(count); }
    double sum;
    int64_t count;
  };
  std::vector<Pool> pools;
  for (const double value : values) {
    PollInterrupt();
    Pool pool{.sum = value, .count = 1};
    for (; !pools.empty() && pool.Mean() > pools.back().Mean(); pools.pop_back()) {
      pool.sum += pools.back().sum;
      pool.count += pools.back().count;
    }
    pools.push_back(pool);
  }
  for (size_t i = 0; i < pools.size(); ++i) {
    PollInterrupt(pools[i].count);
    fit = std::fill_n(fit, pools[i].count, pools[i].Mean());
    segments = std::fill_n(segments, pools[i].count, static_cast<int32_t>(i));
  }
}

absl::Status IsotonicRegression(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor input, Convert(context.env(), context.input(0), DType::kFloat64));
  ASSIGN_OR_RETURN(Tensor fit, context.Allocate(DType::kFloat64, input.shape()));
  RETURN_IF_ERROR(context.RequireMemory(input.size(), 4 * sizeof(double)));
  const int64_t length = input.rank() == 0 ? 1 : input.dim(-1);
  context.ParallelFor(input.size() / length, 64 * length, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * length; first < end * length; first += length) {
      FitDescending(input.values<double>().subspan(first, length),
                    fit.mutable_data<double>() + first,
                    context.output(1).mutable_data<int32_t>() + first);
    }
  });
  ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), fit, context.output_dtype(0)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeTopK(const OpContext& op) {
  return MakeKernel(Select, {.axis = op.rank(0) - 1, .count = op.output_shape(0)[-1]});
}

// The answer is exact, which meets any target of recall.
absl::StatusOr<Kernel> MakeApproxTopK(const OpContext& op) {
  ASSIGN_OR_RETURN(const int axis,
                   NormalizeAxis(op.attrs().Int("reduction_dimension"), op.rank(0)));
  return MakeKernel(
      Select,
      {.axis = axis, .descends = op.attrs().Bool("is_max_k"), .count = op.attrs().Int("k")});
}

absl::StatusOr<Kernel> MakeNthElement(const OpContext& op) {
  return MakeKernel(Select, {.axis = op.rank(0) - 1,
                             .descends = op.attrs().Bool("reverse"),
                             .first = IntegerAt(op.value(1), 0)});
}

absl::StatusOr<Kernel> MakeInTopK(const OpContext& op) {
  return MakeKernel(InTopK, op.attrs().Int("k"));
}

}  // namespace

void AddRankingKernels(KernelRegistry& kernels) {
  kernels.Add("TopKV2", MakeTopK);
  kernels.Add("ApproxTopK", MakeApproxTopK);
  kernels.Add("NthElement", MakeNthElement);
  kernels.Add("InTopK", MakeInTopK);
  kernels.Add("InTopKV2", InTopKV2);
  kernels.Add("IsotonicRegression", IsotonicRegression);
}

}  // namespace partita
