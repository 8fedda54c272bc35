// Kernels for Sum, Mean, Prod, Max, Min, All, Any, EuclideanNorm, L2Loss and BiasAddGrad. A
// reduction over any axes is a few passes, each of which reduces one run of adjacent axes.

#include "kernels/ops/math/reduction.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/simd/reduce_loops.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/math/elementwise.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// A long axis is reduced in chunks, whose results the next pass reduces. That bounds the rounding
// error of sums and gives threads work to share, and the result does not depend on the number of
// threads.
constexpr int64_t kChunkAlongRow = 4096;
constexpr int64_t kChunkAlongColumn = 256;
// Threads share the columns of a wide pass in tiles of this many.
constexpr int64_t kTileColumns = 512;

// Turns [outer, length, inner] into [outer, chunks, inner].
struct Pass {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
  int64_t chunk_length = 1;
  int64_t chunks = 1;
};

// Post-processes the sums in place, for example into means. `count` elements went into each.
using Finisher = void (*)(Tensor& sums, int64_t count);

struct Reduction {
  absl::InlinedVector<Pass, 2> passes;
  ReduceLoops first_loops;
  ReduceLoops later_loops;
  // The dtype to compute in.
  DType dtype = DType::kInvalid;
  Finisher finish = nullptr;
  int64_t count = 1;
};

// Neighbouring axes that are all reduced or all kept.
struct AxisRun {
  int64_t size;
  bool is_reduced;
};
using AxisRuns = absl::InlinedVector<AxisRun, 4>;

void Append(AxisRuns& runs, AxisRun run) {
  if (run.size == 1) return;
  if (!runs.empty() && runs.back().is_reduced == run.is_reduced) {
    runs.back().size *= run.size;
  } else {
    runs.push_back(run);
  }
}

// Plans the pass that shrinks the data most, and leaves in `runs` what remains.
Pass TakePass(AxisRuns& runs) {
  const auto reduced_size = [](const AxisRun& run) { return run.is_reduced ? run.size : 0; };
  auto* const longest = std::ranges::max_element(runs, {}, reduced_size);
  Pass pass{.length = longest->size};
  for (const AxisRun& run : runs) {
    if (&run != longest) (&run < longest ? pass.outer : pass.inner) *= run.size;
  }
  pass.chunk_length = std::min(pass.length, pass.inner == 1 ? kChunkAlongRow : kChunkAlongColumn);
  pass.chunks = CeilDiv(pass.length, pass.chunk_length);
  longest->size = pass.chunks;
  AxisRuns remaining;
  for (const AxisRun& run : runs) Append(remaining, run);
  runs = std::move(remaining);
  return pass;
}

void PlanPasses(const Shape& shape, const AxisSet& reduced, Reduction& reduction) {
  AxisRuns runs;
  int64_t results = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Append(runs, {.size = shape[axis], .is_reduced = reduced[axis]});
    (reduced[axis] ? reduction.count : results) *= shape[axis];
  }
  if (reduction.count <= 1) {
    reduction.passes.push_back(
        {.length = reduction.count, .inner = results, .chunk_length = reduction.count});
    return;
  }
  while (std::ranges::any_of(runs, &AxisRun::is_reduced)) {
    reduction.passes.push_back(TakePass(runs));
  }
}

void RunPass(const Pass& pass, const ReduceLoops& loops, const Tensor& input, Tensor& output,
             const KernelContext& context) {
  const int64_t size = DTypeSize(input.dtype());
  const std::byte* in = input.data();
  std::byte* out = output.mutable_data();
  if (pass.inner == 1 && pass.chunks == 1) {
    // Merging the lanes of a row costs about as much as this many elements.
    constexpr int64_t kRowCost = 32;
    const int64_t cost = pass.length * loops.cost + kRowCost;
    context.ParallelFor(pass.outer, cost, [&](int64_t begin, int64_t end) {
      loops.each_row(in + begin * pass.length * size, end - begin, pass.length, pass.length,
                     out + begin * size);
    });
    return;
  }
  const int64_t tiles = CeilDiv(pass.inner, kTileColumns);
  const int64_t cost = pass.chunk_length * std::min(pass.inner, kTileColumns) * loops.cost;
  context.ParallelFor(pass.outer * pass.chunks * tiles, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t result_row = task / tiles;
      const int64_t col = task % tiles * kTileColumns;
      const int64_t start = result_row % pass.chunks * pass.chunk_length;
      const int64_t length = std::min(pass.chunk_length, pass.length - start);
      const int64_t input_row = result_row / pass.chunks * pass.length + start;
      const std::byte* from = in + (input_row * pass.inner + col) * size;
      std::byte* to = out + (result_row * pass.inner + col) * size;
      if (pass.inner == 1) {
        loops.each_row(from, 1, length, length, to);
      } else {
        loops.each_column(from, length, std::min(kTileColumns, pass.inner - col), pass.inner, to);
      }
    }
  });
}

absl::Status ReduceInto(const Reduction& reduction, const Tensor& input, Tensor& output,
                        const KernelContext& context) {
  const Tensor* source = &input;
  const ReduceLoops* loops = &reduction.first_loops;
  Tensor partial;
  for (size_t i = 0; i + 1 < reduction.passes.size(); ++i) {
    const Pass& pass = reduction.passes[i];
    ASSIGN_OR_RETURN(Tensor next,
                     context.Allocate(input.dtype(), {pass.outer * pass.chunks * pass.inner}));
    RunPass(pass, *loops, *source, next, context);
    partial = std::move(next);
    source = &partial;
    loops = &reduction.later_loops;
  }
  RunPass(reduction.passes.back(), *loops, *source, output, context);
  if (reduction.finish == nullptr) return absl::OkStatus();
  InterruptibleFor(output.size(), 8, [&](int64_t begin, int64_t end) {
    Tensor sums = output.View(begin, {end - begin});
    reduction.finish(sums, reduction.count);
  });
  return absl::OkStatus();
}

absl::Status Reduce(const Reduction& reduction, KernelContext& context) {
  return ReduceInto(reduction, context.input(0), context.output(0), context);
}

absl::Status ReduceWidened(const Reduction& reduction, KernelContext& context) {
  Tensor& output = context.output(0);
  ASSIGN_OR_RETURN(const Tensor input, Convert(context.env(), context.input(0), reduction.dtype));
  ASSIGN_OR_RETURN(Tensor wide, context.Allocate(reduction.dtype, output.shape()));
  RETURN_IF_ERROR(ReduceInto(reduction, input, wide, context));
  ASSIGN_OR_RETURN(const ConvertLoop narrow, FindConvertLoop(wide.dtype(), output.dtype()));
  context.ParallelFor(output.size(), 1, [&](int64_t begin, int64_t end) {
    narrow(wide.data() + begin * DTypeSize(wide.dtype()),
           output.mutable_data() + begin * DTypeSize(output.dtype()), end - begin);
  });
  return absl::OkStatus();
}

// The mean of nothing is NaN, or zero for integers.
void DivideByCount(Tensor& sums, int64_t count) {
  Visit<FloatOrComplexTypes::With<int64_t, uint64_t>>(sums.dtype(), [&]<typename T>() {
    if (std::is_integral_v<T> && count == 0) return;
    const auto divisor = std::real(ConvertElement<T>(count));
    for (T& sum : sums.mutable_values<T>()) {
      if constexpr (std::is_integral_v<T>) {
        sum /= static_cast<T>(count);
      } else {
        sum /= divisor;
      }
    }
  });
}

void TakeRoots(Tensor& sums, int64_t /*count*/) {
  Visit<NumberTypes>(sums.dtype(), [&]<typename T>() {
    for (T& sum : sums.mutable_values<T>()) {
      // An integer sum that has wrapped around may be negative.
      const bool has_root = !std::is_integral_v<T> || std::real(sum) >= 0;
      sum = has_root ? static_cast<T>(std::sqrt(std::real(sum))) : T(0);
    }
  });
}

void Halve(Tensor& sums, int64_t /*count*/) { DivideByCount(sums, 2); }

// The sum of one term is that term. Adding it to zero would turn -0 into +0.
absl::Status CopyOnlyTerms(KernelContext& context) {
  std::copy_n(context.input(0).data(), context.input(0).byte_size(),
              context.output(0).mutable_data());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeReduction(const OpContext& op, const AxisSet& reduced, Reducer reducer,
                                     Finisher finish) {
  Reduction reduction{.dtype = op.dtype(0), .finish = finish};
  // Integer means are summed in 64 bits, since a mean fits its dtype even where the sum does not.
  if (finish == DivideByCount && kIntegerTypes.contains(op.dtype(0))) {
    reduction.dtype = kSignedTypes.contains(op.dtype(0)) ? DType::kInt64 : DType::kUInt64;
  } else if (kHalfTypes.contains(op.dtype(0))) {
    reduction.dtype = DType::kFloat32;
  }
  PlanPasses(op.shape(0), reduced, reduction);
  if (reducer == Reducer::kSum && reduction.count == 1) return Kernel(CopyOnlyTerms);
  const Reducer later = reducer == Reducer::kSumOfSquares ? Reducer::kSum : reducer;
  ASSIGN_OR_RETURN(reduction.first_loops, ReduceLoops::Find(reducer, reduction.dtype));
  ASSIGN_OR_RETURN(reduction.later_loops, ReduceLoops::Find(later, reduction.dtype));
  const auto run = reduction.dtype == op.dtype(0) ? Reduce : ReduceWidened;
  return MakeKernel(run, std::move(reduction));
}

KernelFactory AlongGivenAxes(Reducer reducer, Finisher finish = nullptr) {
  return [reducer, finish](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const AxisSet reduced, ReducedAxes(op));
    return MakeReduction(op, reduced, reducer, finish);
  };
}

absl::StatusOr<Kernel> MakeL2Loss(const OpContext& op) {
  return MakeReduction(op, AxisSet().set(), Reducer::kSumOfSquares, Halve);
}

absl::StatusOr<Kernel> MakeBiasAddGrad(const OpContext& op) {
  return MakeReduction(op, AxisSet().set().reset(BiasAxis(op)), Reducer::kSum, nullptr);
}

}  // namespace

void AddReductionKernels(KernelRegistry& kernels) {
  kernels.Add("Sum", AlongGivenAxes(Reducer::kSum));
  kernels.Add("Mean", AlongGivenAxes(Reducer::kSum, DivideByCount));
  kernels.Add("Prod", AlongGivenAxes(Reducer::kProduct));
  kernels.Add("EuclideanNorm", AlongGivenAxes(Reducer::kSumOfSquares, TakeRoots));
  kernels.Add("Max", AlongGivenAxes(Reducer::kMax));
  kernels.Add("Min", AlongGivenAxes(Reducer::kMin));
  kernels.Add("Any", AlongGivenAxes(Reducer::kMax));
  kernels.Add("All", AlongGivenAxes(Reducer::kMin));
  kernels.Add("L2Loss", MakeL2Loss);
  kernels.Add("BiasAddGrad", MakeBiasAddGrad);
}

}  // namespace partita
