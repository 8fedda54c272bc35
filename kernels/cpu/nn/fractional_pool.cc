// Kernels for FractionalAvgPool, FractionalMaxPool and their gradients. This file chooses the
// windows, which for given seeds are TensorFlow's, and pool.cc pools them.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/nn/pool.h"
#include "kernels/cpu/random/distributions.h"
#include "kernels/cpu/random/random_bits.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

// A sequence holds the start of each window along an axis, and then the axis's size.
using Sequence = std::span<int64_t>;

// Pseudo-random pooling: the starts are multiples of the ratio, all shifted by one random amount.
// This and the next function return the generator, advanced past what they have drawn.
Philox DrawShifted(Philox generator, int64_t size, Sequence sequence) {
  const int64_t windows = std::ssize(sequence) - 1;
  const int64_t least = size / windows;
  const double ratio = static_cast<double>(size) / windows;
  // A larger shift would give the first or the last window the wrong size.
  const double largest_shift =
      std::min((least + 2) / ratio - 1, (size + 1 - least) / ratio - (windows - 1));
  const double shift = UniformSample<double>(generator.Current().data()) * largest_shift;
  sequence.front() = 0;
  for (int64_t i = 1; i < windows; ++i) {
    sequence[i] = static_cast<int64_t>(std::ceil(ratio * (i + shift))) - 1;
  }
  sequence.back() = size;
  return generator.After(1);
}

// Windows of two sizes, in a random order.
Philox DrawShuffled(Philox generator, int64_t size, Sequence sequence) {
  constexpr int kWords = std::tuple_size_v<Philox::Block>;
  const Sequence sizes = sequence.subspan(1);
  const int64_t windows = std::ssize(sizes);
  for (int64_t i = 0; i < windows; ++i) sizes[i] = size / windows + (i < size % windows ? 1 : 0);
  for (int64_t i = 0; i + 1 < windows; ++i) {
    std::swap(sizes[i], sizes[i + generator.WordAt(i) % (windows - i)]);
  }
  sequence.front() = 0;
  std::partial_sum(sequence.begin(), sequence.end(), sequence.begin());
  return generator.After(CeilDiv(windows, kWords));
}

struct FractionalPool {
  PoolFunction run;
  Shape images;
  Shape pooled;
  // Whether a window also takes the first pixel of the next.
  bool overlaps;
};

absl::Status RunInWindows(const FractionalPool& fractional, const Tensor& rows,
                          const Tensor& columns, KernelContext& context) {
  RETURN_IF_ERROR(context.RequireMemory(rows.size() + columns.size(), sizeof(IndexRange)));
  PoolGeometry pool{.window = {.batch = fractional.images[0]},
                    .channels = fractional.images[3],
                    .input_shape = fractional.images,
                    .output_shape = fractional.pooled};
  for (const int axis : {1, 2}) {
    const int64_t* starts = (axis == 1 ? rows : columns).data<int64_t>();
    const int64_t size = fractional.images[axis];
    const int64_t windows = fractional.pooled[axis];
    pool.window.axes[axis] = {.input = size, .output = windows, .taps = CeilDiv(size, windows)};
    pool.cells[axis].reserve(windows);
    for (int64_t i = 0; i < windows; ++i) {
      if (starts[i] < 0 || starts[i] >= size || starts[i + 1] <= starts[i]) {
        return InvalidArgument("a pooling sequence must ascend within an axis of size ", size,
                               ", but goes from ", starts[i], " to ", starts[i + 1]);
      }
      const int64_t next = starts[i + 1];
      pool.cells[axis].push_back(
          {starts[i], next >= size ? size : next + (fractional.overlaps ? 1 : 0)});
    }
  }
  return fractional.run(pool, context);
}

struct RandomPool {
  FractionalPool pool;
  StatefulGenerator generator;
  Philox (*draw)(Philox generator, int64_t size, Sequence sequence);
  bool is_deterministic;
};

absl::Status FractionalForward(const RandomPool& random, KernelContext& context) {
  // A deterministic op reserves nothing, so every run draws from the start of the stream.
  const int64_t samples = context.output(1).size() + context.output(2).size();
  const uint64_t blocks = samples * StatefulGenerator::kBlocksPerSample;
  Philox generator = random.generator.ReserveBlocks(context, random.is_deterministic ? 0 : blocks);
  for (const int axis : {1, 2}) {
    generator = random.draw(generator, random.pool.images[axis],
                            context.output(axis).mutable_values<int64_t>());
  }
  return RunInWindows(random.pool, context.output(1), context.output(2), context);
}

absl::Status FractionalBackward(const FractionalPool& pool, KernelContext& context) {
  const int last = context.num_inputs() - 1;
  return RunInWindows(pool, context.input(last - 1), context.input(last), context);
}

template <absl::StatusOr<PoolFunction> (*kFind)(DType)>
absl::StatusOr<Kernel> MakeFractionalForward(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  ASSIGN_OR_RETURN(const PoolFunction run, kFind(op.dtype(0)));
  return MakeKernel(FractionalForward,
                    {.pool = {run, op.shape(0), op.output_shape(0), attrs.Bool("overlapping")},
                     .generator = StatefulGenerator(op),
                     .draw = attrs.Bool("pseudo_random") ? DrawShifted : DrawShuffled,
                     .is_deterministic = attrs.Bool("deterministic")});
}

absl::StatusOr<Kernel> MakeAvgBackward(const OpContext& op) {
  ASSIGN_OR_RETURN(const PoolFunction run, FindAvgPoolGrad(op.dtype(1)));
  return MakeKernel(FractionalBackward,
                    {run, op.output_shape(0), op.shape(1), op.attrs().Bool("overlapping")});
}

absl::StatusOr<Kernel> MakeMaxBackward(const OpContext& op) {
  return MakeKernel(FractionalBackward,
                    {MaxPoolGrad, op.shape(0), op.shape(2), op.attrs().Bool("overlapping")});
}

}  // namespace

void AddFractionalPoolKernels(KernelRegistry& kernels) {
  kernels.Add("FractionalAvgPool", MakeFractionalForward<FindAvgPool>);
  kernels.Add("FractionalMaxPool", MakeFractionalForward<FindMaxPool>);
  kernels.Add("FractionalAvgPoolGrad", MakeAvgBackward);
  kernels.Add("FractionalMaxPoolGrad", MakeMaxBackward);
}

}  // namespace partita
