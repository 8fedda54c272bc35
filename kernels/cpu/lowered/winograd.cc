// The transforms of Winograd's convolution, F(2x2, 3x3) and F(4x4, 3x3). The
// matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional
// Neural Networks". There must be at least as many channels as a vector has lanes.

#include "kernels/cpu/lowered/winograd.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/simd/simd_targets.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/lowered/winograd.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"
#include "kernels/cpu/gemm/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

template <int kCount>
struct Line {
  FloatVector at[kCount];
};

// factor * x + y
HWY_INLINE FloatVector Scaled(float factor, FloatVector x, FloatVector y) {
  return hn::MulAdd(hn::Set(Floats(), factor), x, y);
}

HWY_INLINE Line<4> TransformInput(const Line<4>& line) {
  const auto& [d0, d1, d2, d3] = line.at;
  return {hn::Sub(d0, d2), hn::Add(d1, d2), hn::Sub(d2, d1), hn::Sub(d1, d3)};
}

HWY_INLINE Line<6> TransformInput(const Line<6>& line) {
  const auto& [d0, d1, d2, d3, d4, d5] = line.at;
  const FloatVector even = Scaled(-4, d2, d4);
  const FloatVector odd = Scaled(-4, d1, d3);
  const FloatVector even_gap = hn::Sub(d4, d2);
  const FloatVector odd_gap = hn::Sub(d3, d1);
  return {Scaled(4, d0, Scaled(-5, d2, d4)),
          hn::Add(even, odd),
          hn::Sub(even, odd),
          Scaled(2, odd_gap, even_gap),
          Scaled(-2, odd_gap, even_gap),
          Scaled(4, d1, Scaled(-5, d3, d5))};
}

HWY_INLINE Line<2> TransformOutput(const Line<4>& line) {
  const auto& [m0, m1, m2, m3] = line.at;
  return {hn::Add(hn::Add(m0, m1), m2), hn::Sub(hn::Sub(m1, m2), m3)};
}

HWY_INLINE Line<4> TransformOutput(const Line<6>& line) {
  const auto& [m0, m1, m2, m3, m4, m5] = line.at;
  const FloatVector near_sum = hn::Add(m1, m2);
  const FloatVector near_gap = hn::Sub(m1, m2);
  const FloatVector far_sum = hn::Add(m3, m4);
  const FloatVector far_gap = hn::Sub(m3, m4);
  return {hn::Add(hn::Add(m0, near_sum), far_sum), Scaled(2, far_gap, near_gap),
          Scaled(4, far_sum, near_sum), hn::Add(Scaled(8, far_gap, near_gap), m5)};
}

template <int kTile>
void TransformInputTile(const WinogradTile& tile, const float* images, float* transformed) {
  constexpr int kSide = kTile + 2;
  const Floats d;
  const int64_t channels = tile.channels;
  for (int64_t next = 0; next < channels; next += kLanes) {
    // The last vector may repeat some channels of the one before.
    const int64_t channel = std::min(next, channels - kLanes);
    Line<kSide> rows[kSide];
#pragma GCC unroll 6
    for (int y = 0; y < kSide; ++y) {
      Line<kSide> row;
#pragma GCC unroll 6
      for (int x = 0; x < kSide; ++x)
        row.at[x] = tile.Has(y, x) ? hn::LoadU(d, images + tile.At(y, x) + channel) : hn::Zero(d);
      rows[y] = TransformInput(row);
    }
#pragma GCC unroll 6
    for (int x = 0; x < kSide; ++x) {
      Line<kSide> column;
#pragma GCC unroll 6
      for (int y = 0; y < kSide; ++y) column.at[y] = rows[y].at[x];
      column = TransformInput(column);
#pragma GCC unroll 6
      for (int y = 0; y < kSide; ++y)
        hn::StoreU(column.at[y], d, transformed + (y * kSide + x) * channels + channel);
    }
  }
}

template <int kTile>
bool TransformOutputTile(const WinogradTile& tile, const float* transformed,
                         const Epilogue& epilogue, float* images) {
  // This is multiplied by the sums, so it stays zero if they are all finite and is NaN otherwise.
  FloatVector witness = hn::Zero(Floats());
  constexpr int kSide = kTile + 2;
  const Floats d;
  const int64_t channels = tile.channels;
  // A pixel outside the image is never stored. It takes the first pixel's offset, so that a
  // residual is read within bounds.
  int64_t offsets[kTile * kTile];
  for (int i = 0; i < kTile * kTile; ++i)
    offsets[i] = tile.Has(i / kTile, i % kTile) ? tile.At(i / kTile, i % kTile) : tile.origin;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    Line<kTile> rows[kSide];
#pragma GCC unroll 6
    for (int y = 0; y < kSide; ++y) {
      Line<kSide> row;
#pragma GCC unroll 6
      for (int x = 0; x < kSide; ++x)
        row.at[x] = hn::LoadU(d, transformed + (y * kSide + x) * channels + channel);
      rows[y] = TransformOutput(row);
    }
    FloatVector pixels[kTile * kTile][1];
#pragma GCC unroll 4
    for (int x = 0; x < kTile; ++x) {
      Line<kSide> column;
#pragma GCC unroll 6
      for (int y = 0; y < kSide; ++y) column.at[y] = rows[y].at[x];
      const Line<kTile> sums = TransformOutput(column);
      FloatVector total = sums.at[0];
#pragma GCC unroll 4
      for (int y = 1; y < kTile; ++y) total = hn::Add(total, sums.at[y]);
      witness = hn::Mul(witness, total);
#pragma GCC unroll 4
      for (int y = 0; y < kTile; ++y) pixels[y * kTile + x][0] = sums.at[y];
    }
    ApplyEpilogue<true>(
        epilogue, {.channel = channel, .channels = kLanes, .position = channel, .rows = offsets},
        pixels);
#pragma GCC unroll 16
    for (int i = 0; i < kTile * kTile; ++i) {
      if (tile.Has(i / kTile, i % kTile))
        hn::StoreU(pixels[i][0], d, images + offsets[i] + channel);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(witness));
}

void WeighTaps(const std::array<float, 9>& weights, const float* taps, int64_t size, float* sums) {
  const Floats d;
  for (int64_t next = 0; next < size; next += kLanes) {
    const int64_t first = std::min(next, size - kLanes);
    FloatVector sum = hn::Zero(d);
#pragma GCC unroll 9
    for (int tap = 0; tap < 9; ++tap)
      sum = Scaled(weights[tap], hn::LoadU(d, taps + tap * size + first), sum);
    hn::StoreU(sum, d, sums + first);
  }
}

WinogradLoops LoopsFor(int64_t tile) {
  if (tile == 2) return {WeighTaps, TransformInputTile<2>, TransformOutputTile<2>};
  return {WeighTaps, TransformInputTile<4>, TransformOutputTile<4>};
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(LoopsFor);

struct Tiling {
  int64_t tile;
  int64_t pad_top = 0;
  int64_t pad_left = 0;
  WinogradLoops loops;
  EpilogueForm epilogue;
};

Tiling TilingOf(const OpContext& op) {
  const int64_t tile = op.attrs().Int("tile");
  return {.tile = tile,
          .pad_top = op.attrs().Int("pad_top"),
          .pad_left = op.attrs().Int("pad_left"),
          .loops = HWY_DYNAMIC_DISPATCH(LoopsFor)(tile)};
}

// Tiles are numbered through the rows of all the images.
WinogradTile TileAt(int64_t index, const Shape& tiles, int64_t side, const Shape& images,
                    int64_t pad_top = 0, int64_t pad_left = 0) {
  const int64_t image = index / tiles[2] / tiles[1];
  const int64_t top = index / tiles[2] % tiles[1] * side - pad_top;
  const int64_t left = index % tiles[2] * side - pad_left;
  return {.origin = ((image * images[1] + top) * images[2] + left) * images[3],
          .row_stride = images[2] * images[3],
          .channels = images[3],
          .rows = {-top, images[1] - top},
          .columns = {-left, images[2] - left}};
}

// Calls visit(number, offset of its transform).
template <typename Visitor>
void ForEachTile(const KernelContext& context, const Shape& tiles, const Visitor& visit) {
  const int64_t size = tiles.Product(3, 5);
  context.ParallelFor(tiles.Product(0, 3), 2 * size, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) visit(index, index * size);
  });
}

absl::Status Input(const Tiling& tiling, KernelContext& context) {
  const Tensor& images = context.input(0);
  Tensor& tiles = context.output(0);
  ForEachTile(context, tiles.shape(), [&](int64_t index, int64_t offset) {
    tiling.loops.input(
        TileAt(index, tiles.shape(), tiling.tile, images.shape(), tiling.pad_top, tiling.pad_left),
        images.data<float>(), tiles.mutable_data<float>() + offset);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeInput(const OpContext& op) { return MakeKernel(Input, TilingOf(op)); }

// Computes one pixel of a tile by direct convolution, without the epilogue.
void SumWindow(const WinogradTile& from, int y, int x, const float* images, const float* filter,
               std::span<float> sums) {
  std::ranges::fill(sums, 0.0F);
  for (int tap = 0; tap < 9; ++tap) {
    if (!from.Has(y + tap / 3, x + tap % 3)) continue;
    PollInterrupt(from.channels * std::ssize(sums));
    const float* pixel = images + from.At(y + tap / 3, x + tap % 3);
    for (int64_t channel = 0; channel < from.channels; ++channel) {
      const float* weights = filter + (tap * from.channels + channel) * sums.size();
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += pixel[channel] * weights[i];
    }
  }
}

void ConvolveTile(const Tiling& tiling, int64_t index, const Epilogue& epilogue,
                  KernelContext& context) {
  const Shape& tiles = context.input(0).shape();
  const Tensor& images = context.input(1);
  Tensor& output = context.output(0);
  const WinogradTile from =
      TileAt(index, tiles, tiling.tile, images.shape(), tiling.pad_top, tiling.pad_left);
  const WinogradTile to = TileAt(index, tiles, tiling.tile, output.shape());
  for (int y = 0; y < tiling.tile; ++y) {
    for (int x = 0; x < tiling.tile; ++x) {
      if (!to.Has(y, x)) continue;
      const std::span<float> sums =
          output.mutable_values<float>().subspan(to.At(y, x), to.channels);
      SumWindow(from, y, x, images.data<float>(), context.input(2).data<float>(), sums);
      RunEpilogue(epilogue, to.At(y, x), sums);
    }
  }
}

absl::Status Output(const Tiling& tiling, KernelContext& context) {
  const Tensor& tiles = context.input(0);
  float* images = context.output(0).mutable_data<float>();
  const Epilogue epilogue = tiling.epilogue.Bind(context);
  ForEachTile(context, tiles.shape(), [&](int64_t index, int64_t offset) {
    const WinogradTile tile = TileAt(index, tiles.shape(), tiling.tile, context.output(0).shape());
    if (!tiling.loops.output(tile, tiles.data<float>() + offset, epilogue, images))
      ConvolveTile(tiling, index, epilogue, context);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeOutput(const OpContext& op) {
  Tiling tiling = TilingOf(op);
  tiling.epilogue = EpilogueForm::FromAttrs(op.attrs());
  return MakeKernel(Output, tiling);
}

using Weights = std::array<double, 3>;
constexpr std::array<Weights, 4> kSmallFilterTransform = {
    {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
constexpr std::array<Weights, 6> kLargeFilterTransform = {{{1. / 4, 0, 0},
                                                           {-1. / 6, -1. / 6, -1. / 6},
                                                           {-1. / 6, 1. / 6, -1. / 6},
                                                           {1. / 24, 1. / 12, 1. / 6},
                                                           {1. / 24, -1. / 12, 1. / 6},
                                                           {0, 0, 1}}};

absl::Status Filter(const std::span<const Weights>& transform, KernelContext& context) {
  const float* filter = context.input(0).data<float>();
  float* transformed = context.output(0).mutable_data<float>();
  const int64_t pairs = context.input(0).size() / 9;
  const int64_t side = std::ssize(transform);
  const WinogradLoops loops = HWY_DYNAMIC_DISPATCH(LoopsFor)(side - 2);
  context.ParallelFor(side * side, 9 * pairs, [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      std::array<float, 9> weights;
      for (int tap = 0; tap < 9; ++tap) {
        weights[tap] =
            static_cast<float>(transform[point / side][tap / 3] * transform[point % side][tap % 3]);
      }
      loops.filter(weights, filter, pairs, transformed + point * pairs);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFilter(const OpContext& op) {
  if (op.attrs().Int("tile") == 2) return MakeKernel(Filter, kSmallFilterTransform);
  return MakeKernel(Filter, kLargeFilterTransform);
}

}  // namespace

void AddWinogradKernels(KernelRegistry& kernels) {
  kernels.Add("WinogradFilter", MakeFilter);
  kernels.Add("WinogradInput", MakeInput);
  kernels.Add("WinogradOutput", MakeOutput);
}

}  // namespace partita
#endif
