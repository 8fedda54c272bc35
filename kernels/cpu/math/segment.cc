// Kernels for the Segment, UnsortedSegment and SparseSegment reductions, DynamicPartition and
// DynamicStitch.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// What a segment's sum is divided by.
enum class Divisor : uint8_t { kOne, kCount, kRootOfCount };

struct SegmentReduction {
  BinaryLoop combine;
  Divisor divisor = Divisor::kOne;
  // The scalar that fills a segment with no rows.
  Tensor empty;
};

void DivideRow(Divisor divisor, int64_t count, const RowLayout& layout, std::byte* row) {
  if (divisor == Divisor::kOne || count <= 1) return;
  Visit<NumberTypes>(layout.dtype, [&]<typename T>() {
    // Integers are divided in 64 bits, where a count cannot wrap to zero.
    using Wide = std::conditional_t<std::is_integral_v<T>,
                                    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>, T>;
    const auto by = divisor == Divisor::kCount ? ConvertElement<Wide>(count)
                                               : ConvertElement<Wide>(std::sqrt(count));
    for (T& element : std::span(reinterpret_cast<T*>(row), layout.size()))
      element = static_cast<T>(element / by);
  });
}

// Combines row rows[i] of input 0 into segment ids[i], or row i if `rows` is null. Negative ids are
// skipped.
absl::Status ReduceIntoSegments(const SegmentReduction& reduction, KernelContext& context,
                                const RowLayout& layout, const Dims* rows, const Dims& ids,
                                int64_t num_segments) {
  RETURN_IF_ERROR(context.AllocateOutput(0, layout.Stacked(num_segments)));
  Tensor& output = context.output(0);
  if (output.size() == 0) return absl::OkStatus();
  RETURN_IF_ERROR(context.RequireMemory(num_segments, sizeof(int64_t)));
  std::vector<int64_t> counts = InterruptibleVector<int64_t>(num_segments);
  const size_t width = DTypeSize(layout.dtype);
  // Each thread takes a range of segments, so the order of additions is fixed.
  ParallelForCoarse(
      context.runner(), num_segments, layout.size() * (1 + std::ssize(ids) / num_segments),
      [&](int64_t begin, int64_t end) {
        for (int64_t i = 0; i < std::ssize(ids); ++i) {
          PollInterrupt();
          if (ids[i] < begin || ids[i] >= end) continue;
          const std::byte* row = layout.Of(context.input(0), rows != nullptr ? (*rows)[i] : i);
          std::byte* segment = layout.Of(output, ids[i]);
          PollInterrupt(layout.size());
          if (counts[ids[i]]++ == 0) {
            std::copy_n(row, layout.bytes, segment);
          } else {
            reduction.combine.Run(segment, row, segment, layout.size());
          }
        }
        const bool is_zero =
            reduction.empty.bytes().find_first_not_of('\0') == std::string_view::npos;
        for (int64_t id = begin; id < end; ++id) {
          PollInterrupt(layout.size());
          std::byte* segment = layout.Of(output, id);
          if (counts[id] > 0) {
            DivideRow(reduction.divisor, counts[id], layout, segment);
          } else if (is_zero) {
            std::fill_n(segment, layout.bytes, std::byte{0});
          } else {
            for (int64_t k = 0; k < layout.size(); ++k)
              std::copy_n(reduction.empty.data(), width, segment + k * width);
          }
        }
      });
  return absl::OkStatus();
}

// Checks that the ids ascend, and returns the number of segments that they need.
absl::StatusOr<int64_t> CountSorted(const Dims& ids) {
  if (ids.empty()) return 0;
  if (ids[0] < 0 || !std::ranges::is_sorted(ids))
    return InvalidArgument("the segment ids must be ascending, and not negative");
  return SaturatingAdd(ids.back(), 1);
}

absl::Status Sorted(const SegmentReduction& reduction, KernelContext& context) {
  const Dims ids = InterruptibleIntegers(context.input(1));
  ASSIGN_OR_RETURN(const int64_t count, CountSorted(ids));
  return ReduceIntoSegments(reduction, context, RowLayout(context.input(0), 1), nullptr, ids,
                            count);
}

absl::Status Unsorted(const SegmentReduction& reduction, KernelContext& context) {
  const Dims ids = InterruptibleIntegers(context.input(1));
  const int64_t count = IntegerAt(context.input(2), 0);
  if (const auto* stray = std::ranges::find_if(ids, [&](int64_t id) { return id >= count; });
      stray != ids.end()) {
    return InvalidArgument("segment id ", *stray, " is not in [0, ", count, ")");
  }
  return ReduceIntoSegments(reduction, context,
                            RowLayout(context.input(0), context.input(1).rank()), nullptr, ids,
                            count);
}

absl::Status Sparse(const SegmentReduction& reduction, KernelContext& context) {
  const Dims rows = InterruptibleIntegers(context.input(1));
  const Dims ids = InterruptibleIntegers(context.input(2));
  RETURN_IF_ERROR(CheckIndices("index", rows, context.input(0).dim(0)));
  ASSIGN_OR_RETURN(int64_t count, CountSorted(ids));
  if (context.num_inputs() > 3) count = IntegerAt(context.input(3), 0);
  RETURN_IF_ERROR(CheckIndices("segment id", ids, count));
  return ReduceIntoSegments(reduction, context, RowLayout(context.input(0), 1), &rows, ids, count);
}

// Adds each segment's gradient to the rows that it was made of. The V2 ops output only the rows
// that get a gradient.
absl::Status SparseGradient(const SegmentReduction& reduction, KernelContext& context) {
  const Tensor& gradient = context.input(0);
  Dims rows = InterruptibleIntegers(context.input(1));
  const Dims ids = InterruptibleIntegers(context.input(2));
  int64_t num_rows = context.input(3).scalar<int32_t>();
  RETURN_IF_ERROR(CheckIndices("index", rows, num_rows));
  RETURN_IF_ERROR(CheckIndices("segment id", ids, gradient.dim(0)));
  if (context.num_outputs() == 2) {
    Dims distinct = rows;
    std::sort(distinct.begin(), distinct.end(), Polling(std::less()));
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    num_rows = std::ssize(distinct);
    RETURN_IF_ERROR(context.AllocateOutput(1, {num_rows}));
    for (int64_t i = 0; i < num_rows; ++i) SetIntegerAt(context.output(1), i, distinct[i]);
    for (int64_t& row : rows) {
      PollInterrupt();
      row = std::ranges::lower_bound(distinct, row) - distinct.begin();
    }
  }
  const RowLayout layout(gradient, 1);
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, layout.Stacked(num_rows)));
  if (gradient.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(Tensor shares, InterruptibleClone(gradient, context.allocator()));
  std::vector<int64_t> counts(gradient.dim(0));
  for (const int64_t id : ids) {
    PollInterrupt();
    ++counts[id];
  }
  for (int64_t id = 0; id < gradient.dim(0); ++id) {
    PollInterrupt(layout.size());
    DivideRow(reduction.divisor, counts[id], layout, layout.Of(shares, id));
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    PollInterrupt(layout.size());
    std::byte* row = layout.Of(context.output(0), rows[i]);
    reduction.combine.Run(row, layout.Of(shares, ids[i]), row, layout.size());
  }
  return absl::OkStatus();
}

enum class Empty : uint8_t { kZero, kOne, kLowest, kHighest };

template <typename T>
T EmptyValue(Empty empty) {
  if (empty == Empty::kZero || empty == Empty::kOne)
    return ConvertElement<T>(empty == Empty::kOne ? 1 : 0);
  if constexpr (kIsHalf<T>) {
    // The largest finite value comes just before infinity.
    T extreme(empty == Empty::kLowest ? -INFINITY : INFINITY);
    --extreme.bits;
    return extreme;
  } else {
    return empty == Empty::kLowest ? std::numeric_limits<T>::lowest()
                                   : std::numeric_limits<T>::max();
  }
}

KernelFactory Reducing(absl::Status (*run)(const SegmentReduction&, KernelContext&),
                       std::string_view combine_op, Empty empty, Divisor divisor = Divisor::kOne) {
  return [=](const OpContext& op) -> absl::StatusOr<Kernel> {
    SegmentReduction reduction{.divisor = divisor};
    ASSIGN_OR_RETURN(reduction.combine, BinaryLoop::Find(combine_op, op.dtype(0)));
    ASSIGN_OR_RETURN(reduction.empty, Tensor::Allocate(HostAllocator::Default(), op.dtype(0), {}));
    Visit<PlainTypes>(op.dtype(0), [&]<typename T>() {
      *reduction.empty.mutable_data<T>() = EmptyValue<T>(empty);
    });
    return MakeKernel(run, std::move(reduction));
  };
}

absl::Status Partition(KernelContext& context) {
  const Dims parts = InterruptibleIntegers(context.input(1));
  RETURN_IF_ERROR(CheckIndices("partition", parts, context.num_outputs()));
  const RowLayout layout(context.input(0), context.input(1).rank());
  std::vector<int64_t> counts(context.num_outputs());
  for (const int64_t part : parts) {
    PollInterrupt();
    ++counts[part];
  }
  for (int i = 0; i < context.num_outputs(); ++i)
    RETURN_IF_ERROR(context.AllocateOutput(i, layout.Stacked(std::exchange(counts[i], 0))));
  for (int64_t i = 0; i < std::ssize(parts); ++i)
    layout.Copy(context.input(0), i, context.output(static_cast<int>(parts[i])),
                counts[parts[i]]++);
  return absl::OkStatus();
}

// A later row replaces an earlier one, and rows that no index names are zero.
absl::Status Stitch(KernelContext& context) {
  const int count = context.num_inputs() / 2;
  int64_t num_rows = 0;
  for (int i = 0; i < count; ++i) {
    for (const int64_t index : context.input(i).values<int32_t>()) {
      PollInterrupt();
      if (index < 0) return InvalidArgument("index ", index, " is negative");
      num_rows = std::max(num_rows, index + 1);
    }
  }
  const RowLayout layout(context.input(count), context.input(0).rank());
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, layout.Stacked(num_rows)));
  for (int i = 0; i < count; ++i) {
    const std::span<const int32_t> indices = context.input(i).values<int32_t>();
    for (int64_t row = 0; row < std::ssize(indices); ++row)
      layout.Copy(context.input(count + i), row, context.output(0), indices[row]);
  }
  return absl::OkStatus();
}

}  // namespace

void AddSegmentKernels(KernelRegistry& kernels) {
  kernels.Add("SegmentSum", ViaFloat(Reducing(Sorted, "AddV2", Empty::kZero)));
  kernels.Add("SegmentMean", ViaFloat(Reducing(Sorted, "AddV2", Empty::kZero, Divisor::kCount)));
  kernels.Add("SegmentProd", ViaFloat(Reducing(Sorted, "Mul", Empty::kOne)));
  kernels.Add("SegmentMin", Reducing(Sorted, "Minimum", Empty::kZero));
  kernels.Add("SegmentMax", Reducing(Sorted, "Maximum", Empty::kZero));
  const auto add_unsorted = [&](std::string_view kind, const KernelFactory& factory) {
    kernels.Add(absl::StrCat("UnsortedSegment", kind), factory);
    kernels.Add(absl::StrCat("Segment", kind, "V2"), factory);
  };
  add_unsorted("Sum", ViaFloat(Reducing(Unsorted, "AddV2", Empty::kZero)));
  add_unsorted("Prod", ViaFloat(Reducing(Unsorted, "Mul", Empty::kOne)));
  add_unsorted("Min", Reducing(Unsorted, "Minimum", Empty::kHighest));
  add_unsorted("Max", Reducing(Unsorted, "Maximum", Empty::kLowest));
  for (const auto& [name, divisor] : {std::pair("SparseSegmentSum", Divisor::kOne),
                                      std::pair("SparseSegmentMean", Divisor::kCount),
                                      std::pair("SparseSegmentSqrtN", Divisor::kRootOfCount)}) {
    for (const char* form : {"", "WithNumSegments"})
      kernels.Add(absl::StrCat(name, form),
                  ViaFloat(Reducing(Sparse, "AddV2", Empty::kZero, divisor)));
    for (const char* form : {"Grad", "GradV2"})
      kernels.Add(absl::StrCat(name, form),
                  ViaFloat(Reducing(SparseGradient, "AddV2", Empty::kZero, divisor)));
  }
  kernels.Add("DynamicPartition", Partition);
  kernels.Add("DynamicStitch", Stitch);
  kernels.Add("ParallelDynamicStitch", Stitch);
}

}  // namespace partita
