// Depthwise convolution in float32, with vectors along the channels.

#include "kernels/cpu/nn/depthwise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "tensor/interrupt.h"

// Highway includes this file again for each instruction set, so the order matters.
// clang-format off
#include "kernels/cpu/simd/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/depthwise.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "kernels/cpu/gemm/epilogue-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

// These loops finish one vector at a time, which is too little work to pay for a switch on each
// step of the epilogue. So they always subtract, multiply, add and clamp, with identity operands
// for the steps that the epilogue lacks. That covers a bias or a batch norm, and a Relu. Any
// further steps are applied to each finished row.
struct SplitEpilogue {
  explicit SplitEpilogue(std::span<const EpilogueStep> steps) : rest(steps) {
    offset = TakeIf(EpilogueOp::kAdd, EpilogueOp::kSubtract);
    scale = TakeIf(EpilogueOp::kMultiply, EpilogueOp::kMultiplyAdd);
    clamp = TakeIf(EpilogueOp::kClamp, EpilogueOp::kClamp);
  }

  EpilogueStep TakeIf(EpilogueOp one, EpilogueOp other) {
    if (rest.empty() || (rest[0].op != one && rest[0].op != other)) return {};
    return std::exchange(rest, rest.subspan(1))[0];
  }

  EpilogueStep offset;
  EpilogueStep scale;
  EpilogueStep clamp;
  std::span<const EpilogueStep> rest;
};

// The operands of those fixed steps, for one vector of channels.
struct ChannelEpilogue {
  template <bool kWhole>
  static HWY_INLINE ChannelEpilogue At(const SplitEpilogue& steps, int64_t channel, int64_t lanes) {
    const Floats d;
    const auto load = [&](const float* operand, float otherwise) HWY_ATTR {
      return operand != nullptr ? LoadLanes<kWhole>(operand + channel, lanes)
                                : hn::Set(d, otherwise);
    };
    const FloatVector offset = load(steps.offset.operand, 0);
    return {.center = steps.offset.op == EpilogueOp::kAdd ? hn::Neg(offset) : offset,
            .scale = load(steps.scale.operand, 1),
            .shift = load(steps.scale.addend, -0.0F),
            .low = hn::Set(d, steps.clamp.low),
            .high = hn::Set(d, steps.clamp.high)};
  }

  HWY_INLINE FloatVector Apply(FloatVector sum) const {
    return Clamped(hn::MulAdd(hn::Sub(sum, center), scale, shift), low, high);
  }

  FloatVector center;
  FloatVector scale;
  FloatVector shift;
  FloatVector low;
  FloatVector high;
};

template <int kVectors, bool kWhole>
HWY_INLINE void FinishLanes(std::span<const EpilogueStep> steps, const TilePosition& place,
                            float* pixel) {
  float* const first = pixel + place.channel;
  FloatVector values[1][kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v)
    values[0][v] = LoadLanes<kWhole>(first + v * kLanes, place.channels);
  ApplyEpilogue<kWhole>(steps, place, values);
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v)
    StoreLanes<kWhole>(values[0][v], first + v * kLanes, place.channels);
}

// Applies steps to the stored pixels of a row, which starts at `position` in the output.
void FinishRow(std::span<const EpilogueStep> steps, int64_t pixels, int64_t channels,
               int64_t position, float* output) {
  constexpr int kVectors = 4;
  for (int64_t row = position; row < position + pixels * channels; row += channels) {
    const auto place = [&](int64_t c) {
      return TilePosition{.channel = c, .channels = channels - c, .position = c, .rows = &row};
    };
    int64_t c = 0;
    for (; c + kVectors * kLanes <= channels; c += kVectors * kLanes)
      FinishLanes<kVectors, true>(steps, place(c), output + row);
    for (; c < channels; c += kLanes) FinishLanes<1, false>(steps, place(c), output + row);
  }
}

// Neighbouring output pixels whose windows have the same taps inside the image.
// Steps are in elements.
struct Tile {
  int64_t channels;
  int64_t tap_rows;
  int64_t tap_columns;
  int64_t input_row_step;
  int64_t input_tap_step;
  int64_t input_pixel_step;
  int64_t filter_row_step;
  const SplitEpilogue* epilogue;
};

// Convolves one vector of channels. Each weight is loaded once for all the pixels.
template <int kPixels, bool kWhole>
HWY_INLINE void ConvolveLanes(const Tile& tile, int64_t channel, int64_t lanes, const float* input,
                              const float* filter, float* output) {
  const Floats d;
  hn::Vec<Floats> sums[kPixels];
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel] = hn::Zero(d);
  for (int64_t y = 0; y < tile.tap_rows; ++y) {
    const float* values = input + y * tile.input_row_step;
    const float* weights = filter + y * tile.filter_row_step;
    for (int64_t x = 0; x < tile.tap_columns; ++x) {
      const auto weight = LoadLanes<kWhole>(weights + x * tile.channels, lanes);
#pragma GCC unroll 8
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        const float* value = values + x * tile.input_tap_step + pixel * tile.input_pixel_step;
        sums[pixel] = hn::MulAdd(LoadLanes<kWhole>(value, lanes), weight, sums[pixel]);
      }
    }
  }
  const auto epilogue = ChannelEpilogue::At<kWhole>(*tile.epilogue, channel, lanes);
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kPixels; ++pixel)
    StoreLanes<kWhole>(epilogue.Apply(sums[pixel]), output + pixel * tile.channels, lanes);
}

template <int kPixels>
HWY_NOINLINE void ConvolveTile(Tile tile, const float* input, const float* filter, float* output) {
  int64_t c = 0;
  for (; c + kLanes <= tile.channels; c += kLanes) {
    ConvolveLanes<kPixels, true>(tile, c, kLanes, input + c, filter + c, output + c);
  }
  if (c < tile.channels) {
    ConvolveLanes<kPixels, false>(tile, c, tile.channels - c, input + c, filter + c, output + c);
  }
}

// `input` and `filter` start at the first row of taps that is inside the image.
void ConvolveRow(const WindowAxis& width, Tile tile, const float* input, const float* filter,
                 float* output) {
  constexpr int kTilePixels = 4;
  const int64_t interior_end = width.OutputsInside(width.taps - 1).end;
  for (int64_t x = 0; x < width.output;) {
    const IndexRange taps = width.TapsInside(x);
    tile.tap_columns = taps.size();
    PollInterrupt(tile.tap_rows * tile.tap_columns * tile.channels);
    const int64_t first_tap = taps.size() > 0 ? taps.begin : 0;
    const int64_t first_pixel = taps.size() > 0 ? width.InputAt(x, first_tap) : 0;
    const float* values = input + first_pixel * tile.channels;
    float* sums = output + x * tile.channels;
    if (taps.size() == width.taps && x + kTilePixels <= interior_end) {
      ConvolveTile<kTilePixels>(tile, values, filter, sums);
      x += kTilePixels;
    } else {
      ConvolveTile<1>(tile, values, filter + first_tap * tile.channels, sums);
      ++x;
    }
  }
}

bool AreFinite(const float* values, int64_t count) {
  const Floats d;
  // x - x has no bit set if x is finite, and is NaN otherwise.
  FloatVector bits = hn::Zero(d);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const FloatVector x = hn::LoadU(d, values + i);
    bits = hn::Or(bits, hn::Sub(x, x));
  }
  return hn::AllFalse(d, hn::IsNaN(bits)) &&
         hn::AllTrue(d, hn::IsFinite(hn::LoadN(d, values + i, count - i)));
}

// Convolves one vector of channels along a whole row, for windows three taps wide. The
// weights stay in registers, and each input is loaded once for all the windows
// that hold it.
template <int kRows, int kStride>
HWY_INLINE void SweepLanes(const WindowAxis& width, const Tile& tile,
                           const ChannelEpilogue& epilogue, const float* input, const float* filter,
                           float* output) {
  using Vector = hn::Vec<Floats>;
  const Floats d;
  const int64_t channels = tile.channels;
  const int64_t row_step = tile.input_row_step;
  const auto input_width = static_cast<uint64_t>(width.input);
  Vector weights[3][kRows];
#pragma GCC unroll 9
  for (int tap = 0; tap < 3 * kRows; ++tap) {
    weights[tap % 3][tap / 3] = hn::LoadU(d, filter + tap * channels);
  }
  Vector column[kRows];
  int64_t next = -width.pad_before;
  const auto advance = [&]() HWY_ATTR {
    const bool is_inside = static_cast<uint64_t>(next) < input_width;
#pragma GCC unroll 3
    for (int y = 0; y < kRows; ++y) {
      column[y] = is_inside ? hn::LoadU(d, input + y * row_step + next * channels) : hn::Zero(d);
    }
    ++next;
  };
  const auto add_column = [&](int tap, Vector sum) HWY_ATTR {
#pragma GCC unroll 3
    for (int y = 0; y < kRows; ++y) sum = hn::MulAdd(column[y], weights[tap][y], sum);
    return sum;
  };

  // The partial sums of the window that has one column so far, and of the one that has two.
  advance();
  Vector has_one = add_column(0, hn::Zero(d));
  Vector has_two = hn::Zero(d);
  for (int64_t x = 0, count = width.output; x < count; ++x) {
    if (kStride == 2 || x == 0) {
      advance();
      has_two = add_column(1, has_one);
      if constexpr (kStride == 1) has_one = add_column(0, hn::Zero(d));
    }
    advance();
    hn::StoreU(epilogue.Apply(add_column(2, has_two)), d, output + x * channels);
    if constexpr (kStride == 1) has_two = add_column(1, has_one);
    has_one = add_column(0, hn::Zero(d));
  }
}

template <int kRows, int kStride>
void SweepRow(const WindowAxis& width, Tile tile, const float* input, const float* filter,
              float* output) {
  for (int64_t c = 0; c < tile.channels; c += kLanes) {
    // The last vector may repeat some channels of the one before.
    const int64_t first = std::min(c, tile.channels - kLanes);
    const auto epilogue = ChannelEpilogue::At<true>(*tile.epilogue, first, kLanes);
    SweepLanes<kRows, kStride>(width, tile, epilogue, input + first, filter + first,
                               output + first);
  }
  // The sweep multiplies the padding as zeros, which is right only if the weights are finite.
  const float* last = output + (width.output - 1) * tile.channels;
  if (!AreFinite(output, tile.channels) || !AreFinite(last, tile.channels))
    ConvolveRow(width, tile, input, filter, output);
}

auto ChooseRowFunction(const WindowAxis& width, const Tile& tile) {
  if (width.taps == 3 && width.dilation == 1 && width.stride <= 2 && tile.channels >= kLanes) {
    if (tile.tap_rows == 3) return width.stride == 1 ? SweepRow<3, 1> : SweepRow<3, 2>;
    if (tile.tap_rows == 2) return width.stride == 1 ? SweepRow<2, 1> : SweepRow<2, 2>;
  }
  return ConvolveRow;
}

void ConvolveRows(const ConvGeometry& conv, IndexRange rows, const float* input,
                  int64_t first_input_row, const float* filter, float* output,
                  const Epilogue& epilogue) {
  const WindowAxis& height = conv.window.height();
  const WindowAxis& width = conv.window.width();
  const int64_t channels = conv.groups;
  const SplitEpilogue steps(epilogue);
  Tile tile{.channels = channels,
            .input_row_step = height.dilation * width.input * channels,
            .input_tap_step = width.dilation * channels,
            .input_pixel_step = width.stride * channels,
            .filter_row_step = width.taps * channels,
            .epilogue = &steps};
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    PollInterrupt(width.output * channels);
    float* sums = output + row * width.output * channels;
    const int64_t y = row % height.output;
    const IndexRange taps = height.TapsInside(y);
    tile.tap_rows = taps.size();
    if (tile.tap_rows == 0) {
      ConvolveRow(width, tile, input, filter, sums);
    } else {
      const int64_t input_row = row / height.output * height.input + height.InputAt(y, taps.begin);
      const auto convolve_row = ChooseRowFunction(width, tile);
      convolve_row(width, tile, input + (input_row - first_input_row) * width.input * channels,
                   filter + taps.begin * tile.filter_row_step, sums);
    }
    if (!steps.rest.empty()) FinishRow(steps.rest, width.output, channels, sums - output, output);
  }
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

HWY_EXPORT(ConvolveRows);
HWY_EXPORT(AreFinite);

void ConvolveChannelwise(ParallelRunner& runner, const ConvGeometry& conv, const float* input,
                         const float* filter, float* output, const Epilogue& epilogue) {
  const int64_t rows = conv.window.batch * conv.window.height().output;
  ParallelFor(runner, rows, conv.Multiplications() / rows, [&](int64_t begin, int64_t end) {
    ConvolveChannelwiseRows(conv, {begin, end}, input, 0, filter, output, epilogue);
  });
}

void ConvolveChannelwiseRows(const ConvGeometry& conv, IndexRange rows, const float* input,
                             int64_t first_input_row, const float* filter, float* output,
                             const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(ConvolveRows)(conv, rows, input, first_input_row, filter, output, epilogue);
}

void MultiplyZeros(const ConvGeometry& conv, std::span<const int64_t> zeros, const float* filter,
                   float* output) {
  const int64_t channels = conv.groups;
  if (std::ranges::max(zeros) == 0 ||
      HWY_DYNAMIC_DISPATCH(AreFinite)(filter, conv.taps() * channels))
    return;
  const WindowAxis& height = conv.window.height();
  const WindowAxis& width = conv.window.width();
  for (int64_t pixel = 0; pixel < conv.window.batch * conv.window.output_pixels(); ++pixel) {
    for (int64_t tap = 0; tap < conv.taps(); ++tap) {
      const int64_t y = height.InputAt(pixel / width.output % height.output, tap / width.taps);
      const int64_t x = width.InputAt(pixel % width.output, tap % width.taps);
      const bool is_in_image = y >= 0 && y < height.input && x >= 0 && x < width.input;
      const bool is_in_padded_image = y >= -zeros[0] && y < height.input + zeros[1] &&
                                      x >= -zeros[2] && x < width.input + zeros[3];
      if (is_in_image || !is_in_padded_image) continue;
      // Every step of an epilogue lets a NaN through.
      for (int64_t c = 0; c < channels; ++c) {
        if (!std::isfinite(filter[tap * channels + c]))
          output[pixel * channels + c] = std::numeric_limits<float>::quiet_NaN();
      }
    }
  }
}

}  // namespace partita
#endif  // HWY_ONCE
