#include "kernels/cpu/image/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/simd/convert.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Sums the runs of `length` elements that the taps name.
template <typename T>
void SumRuns(std::span<const Tap> taps, const T* __restrict input, int64_t length,
             T* __restrict output) {
  std::fill_n(output, length, 0);
  for (const Tap& tap : taps) {
    PollInterrupt(length);
    const T* run = input + tap.source * length;
    const auto weight = static_cast<T>(tap.weight);
    for (int64_t i = 0; i < length; ++i) output[i] += weight * run[i];
  }
}

// The same for pixels of a few channels, whose sums stay in registers.
template <int kLength, typename T>
void SumPixels(std::span<const Tap> taps, const T* input, T* output) {
  std::array<T, kLength> sums{};
  for (const Tap& tap : taps) {
#pragma GCC unroll 4
    for (int i = 0; i < kLength; ++i)
      sums[i] += static_cast<T>(tap.weight) * input[tap.source * kLength + i];
  }
  std::ranges::copy(sums, output);
}

template <typename T>
void ApplyTaps(const KernelContext& context, const Taps& taps, int axis, const Tensor& input,
               Tensor& output) {
  const int64_t length = input.shape().Product(axis + 1, input.rank());
  const int64_t positions = taps.positions();
  const int64_t cost = (2 + length) * (1 + taps.size() / positions);
  context.ParallelFor(output.size() / length, cost, [&](int64_t begin, int64_t end) {
    const T* line = input.data<T>() + begin / positions * input.dim(axis) * length;
    int64_t position = begin % positions;
    for (int64_t run = begin; run < end; ++run) {
      T* sums = output.mutable_data<T>() + run * length;
      if (length == 1) {
        SumPixels<1>(taps.At(position), line, sums);
      } else if (length == 3) {
        SumPixels<3>(taps.At(position), line, sums);
      } else {
        SumRuns(taps.At(position), line, length, sums);
      }
      if (++position == positions) {
        position = 0;
        line += input.dim(axis) * length;
      }
    }
  });
}

// Integers are only ever summed, with weights of one. They are unsigned so that sums may wrap.
DType WorkingType(DType result) {
  if (result == DType::kFloat64) return result;
  return kFloatTypes.contains(result) ? DType::kFloat32 : DType::kUInt32;
}

absl::StatusOr<Tensor> ResampleAxis(const KernelContext& context, const Taps& taps, int axis,
                                    const Tensor& input) {
  Dims dims = input.shape().dims();
  dims[axis] = taps.positions();
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(dims));
  ASSIGN_OR_RETURN(Tensor output, context.Allocate(input.dtype(), shape));
  if (output.size() == 0) return output;
  const auto apply = input.dtype() == DType::kFloat32   ? ApplyTaps<float>
                     : input.dtype() == DType::kFloat64 ? ApplyTaps<double>
                                                        : ApplyTaps<uint32_t>;
  apply(context, taps, axis, input, output);
  return output;
}

}  // namespace

absl::StatusOr<Taps> Taps::Create(const KernelContext& context, int64_t sources, int64_t positions,
                                  int64_t most_each, Generator generate) {
  // The taps are counted twice, since they may be transposed.
  const int64_t entries = SaturatingAdd(SaturatingMultiply(positions, most_each + 1), sources);
  RETURN_IF_ERROR(context.RequireMemory(entries, 2 * sizeof(Tap)));
  Taps taps;
  taps.sources_ = sources;
  taps.starts_.reserve(positions + 1);
  taps.taps_.reserve(positions * most_each);
  for (int64_t position = 0; position < positions; ++position) {
    PollInterrupt(32 * most_each);
    generate(position, taps.taps_);
    taps.starts_.push_back(taps.size());
  }
  return taps;
}

Taps Taps::Transposed() const {
  Taps result;
  result.sources_ = positions();
  result.taps_.resize(taps_.size());
  result.starts_.resize(sources_ + 1);
  for (const Tap& tap : taps_) {
    PollInterrupt();
    ++result.starts_[tap.source];
  }
  std::partial_sum(result.starts_.begin(), result.starts_.end(), result.starts_.begin());
  // Each entry marks the end of a row, and moves back to its start as the row's taps are placed.
  for (int64_t position = positions() - 1; position >= 0; --position) {
    for (const Tap& tap : At(position)) {
      PollInterrupt();
      result.taps_[--result.starts_[tap.source]] = {position, tap.weight};
    }
  }
  return result;
}

absl::Status Resample(KernelContext& context, int first_axis, TapsOfAxis taps_of) {
  const DType dtype = context.output_dtype(0);
  const Shape resized = context.output(0).shape();
  // The second pass allocates the result.
  context.output(0).Reset();
  ASSIGN_OR_RETURN(Tensor images, Convert(context.env(), context.input(0), WorkingType(dtype)));
  for (const int axis : {first_axis, kRowAxis + kColumnAxis - first_axis}) {
    ASSIGN_OR_RETURN(const Taps taps, taps_of(axis, images.dim(axis), resized[axis]));
    ASSIGN_OR_RETURN(images, ResampleAxis(context, taps, axis, images));
  }
  ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), images, dtype));
  return absl::OkStatus();
}

absl::Status ResampleGradient(KernelContext& context, TapsOfAxis taps_of) {
  return Resample(context, kRowAxis,
                  [&](int axis, int64_t resized, int64_t original) -> absl::StatusOr<Taps> {
                    ASSIGN_OR_RETURN(const Taps forward, taps_of(axis, original, resized));
                    return forward.Transposed();
                  });
}

void NormalizeWeights(std::span<Tap> taps) {
  float total = 0;
  for (const Tap& tap : taps) total += tap.weight;
  if (std::abs(total) < 1000 * std::numeric_limits<float>::min()) return;
  for (Tap& tap : taps) tap.weight *= 1 / total;
}

LerpPoint LerpPoint::Of(float place, int64_t length) {
  const float whole = std::floor(place);
  return {ClampedIndex(whole, length), ClampedIndex(std::ceil(place), length), place - whole};
}

}  // namespace partita
