// Kernels for the FakeQuantWithMinMax and QuantizeAndDequantize ops. The last bit decides how a
// value halfway between two levels is rounded, so the arithmetic is in TensorFlow's order.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"

namespace partita {
namespace {

// Maps each element to its channel. Each channel has a quantisation range of its own.
struct Channels {
  // With an axis of -1 there is one channel.
  Channels(const Shape& shape, int axis)
      : size(shape.num_elements()),
        count(axis < 0 ? 1 : shape[axis]),
        run(shape.Product(axis + 1, shape.rank())) {}

  // Calls visit(element, channel) for the elements in [begin, end).
  template <typename Visitor>
  void ForEach(int64_t begin, int64_t end, const Visitor& visit) const {
    if (begin == end) return;
    int64_t channel = begin / run % count;
    for (int64_t run_end = (begin / run + 1) * run; begin < end; run_end += run) {
      for (const int64_t stop = std::min(run_end, end); begin < stop; ++begin)
        visit(begin, channel);
      if (++channel == count) channel = 0;
    }
  }

  template <typename Visitor>
  void ForAll(ParallelRunner& runner, const Visitor& visit) const {
    constexpr int64_t kCost = 16;
    ParallelFor(runner, size, kCost,
                [&](int64_t begin, int64_t end) { ForEach(begin, end, visit); });
  }

  int64_t size;
  int64_t count;
  // This many neighbours share a channel.
  int64_t run;
};

// The levels of affine quantisation. The given range is nudged so that zero is one of them.
struct AffineLevels {
  AffineLevels(float min, float max, float first, float last)
      : is_unset(min == 0 && max == 0),
        step((max - min) / (last - first)),
        density((last - first) / (max - min)) {
    const float zero_level = std::round(std::clamp(first - min / step, first, last));
    low = (first - zero_level) * step;
    high = (last - zero_level) * step;
    steps_to_zero = std::floor(-low * density + 0.5F);
  }

  // Whether both ends are zero, which marks a range that has seen no data yet.
  bool is_unset;
  float step;
  float density;
  float low;
  float high;
  float steps_to_zero;
};

struct FakeQuantParams {
  Channels channels;
  float first_level;
  float last_level;
  // Set if the range is an attribute, rather than the last two inputs.
  std::vector<AffineLevels> fixed;
  bool divides_by_step;
};

absl::StatusOr<std::vector<AffineLevels>> LevelsOf(const FakeQuantParams& params,
                                                   const KernelContext& context) {
  if (!params.fixed.empty()) return params.fixed;
  RETURN_IF_ERROR(context.RequireMemory(params.channels.count, sizeof(AffineLevels)));
  const float* min = context.input(context.num_inputs() - 2).data<float>();
  const float* max = context.input(context.num_inputs() - 1).data<float>();
  std::vector<AffineLevels> levels;
  levels.reserve(params.channels.count);
  for (int64_t i = 0; i < params.channels.count; ++i)
    levels.emplace_back(min[i], max[i], params.first_level, params.last_level);
  return levels;
}

absl::Status FakeQuant(const FakeQuantParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const std::vector<AffineLevels> all_levels, LevelsOf(params, context));
  const float* input = context.input(0).data<float>();
  float* output = context.output(0).mutable_data<float>();
  params.channels.ForAll(context.runner(), [&](int64_t i, int64_t channel) {
    const AffineLevels& levels = all_levels[channel];
    const float height = std::max(std::min(input[i], levels.high), levels.low) - levels.low;
    const float steps = params.divides_by_step ? height / levels.step : height * levels.density;
    output[i] = levels.is_unset ? 0 : std::floor(steps - levels.steps_to_zero + 0.5F) * levels.step;
  });
  return absl::OkStatus();
}

void ZeroRangeGradients(KernelContext& context) {
  for (int i = 1; i < context.num_outputs(); ++i)
    std::fill_n(context.output(i).mutable_data(), context.output(i).byte_size(), std::byte{0});
}

// The gradient of a clamped element goes to that end of the range.
absl::Status FakeQuantGradient(const FakeQuantParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const std::vector<AffineLevels> all_levels, LevelsOf(params, context));
  ZeroRangeGradients(context);
  const float* gradient = context.input(0).data<float>();
  const float* input = context.input(1).data<float>();
  float* output = context.output(0).mutable_data<float>();
  params.channels.ForAll(SerialRunner(), [&](int64_t i, int64_t channel) {
    const AffineLevels& levels = all_levels[channel];
    const bool passes = levels.is_unset || (input[i] >= levels.low && input[i] <= levels.high);
    output[i] = passes ? gradient[i] : 0;
    if (passes || context.num_outputs() == 1) return;
    if (input[i] < levels.low) context.output(1).mutable_data<float>()[channel] += gradient[i];
    if (input[i] > levels.high) context.output(2).mutable_data<float>()[channel] += gradient[i];
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFakeQuant(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  const bool per_channel = op.name().starts_with("FakeQuantWithMinMaxVarsPerChannel");
  FakeQuantParams params{.channels = Channels(op.shape(0), per_channel ? op.rank(0) - 1 : -1),
                         .first_level = attrs.Bool("narrow_range") ? 1.0F : 0.0F,
                         .last_level = static_cast<float>((1 << attrs.Int("num_bits")) - 1),
                         .divides_by_step = op.name() == "FakeQuantWithMinMaxVars"};
  if (attrs.Has("min")) {
    params.fixed.emplace_back(attrs.Float("min"), attrs.Float("max"), params.first_level,
                              params.last_level);
  }
  return MakeKernel(op.name().ends_with("Gradient") ? FakeQuantGradient : FakeQuant,
                    std::move(params));
}

struct QuantizeParams {
  Channels channels;
  int64_t first_level;
  int64_t last_level;
  bool range_given;
  bool rounds_half_up;
};

// The levels of symmetric quantisation. They are multiples of a step, and just cover a range.
template <typename T>
struct ScaledLevels {
  void Fit(T first, T last) {
    constexpr T kAny = std::numeric_limits<T>::max();
    const T low_density = first * low > 0 ? first / low : kAny;
    const T high_density = last * high > 0 ? last / high : kAny;
    density = std::min(low_density, high_density);
    if (low_density < high_density) {
      step = low / first;
      high = last * step;
    } else {
      step = high / last;
      low = first * step;
    }
  }

  T low = std::numeric_limits<T>::infinity();
  T high = -std::numeric_limits<T>::infinity();
  T step = 0;
  T density = 0;
};

template <typename T>
absl::Status Quantize(const QuantizeParams& params, KernelContext& context) {
  const Channels& channels = params.channels;
  const T* input = context.input(0).data<T>();
  RETURN_IF_ERROR(context.RequireMemory(channels.count, sizeof(ScaledLevels<T>)));
  std::vector<ScaledLevels<T>> all_levels(channels.count);
  if (params.range_given) {
    for (int64_t i = 0; i < channels.count; ++i) {
      const T low = all_levels[i].low = context.input(1).data<T>()[i];
      const T high = all_levels[i].high = context.input(2).data<T>()[i];
      if (!(low <= high)) return InvalidArgument("the range from ", low, " to ", high, " is empty");
    }
  } else {
    channels.ForAll(SerialRunner(), [&](int64_t i, int64_t channel) {
      all_levels[channel].low = std::min(all_levels[channel].low, input[i]);
      all_levels[channel].high = std::max(all_levels[channel].high, input[i]);
    });
  }
  for (ScaledLevels<T>& levels : all_levels)
    levels.Fit(static_cast<T>(params.first_level), static_cast<T>(params.last_level));

  T* output = context.output(0).mutable_data<T>();
  channels.ForAll(context.runner(), [&](int64_t i, int64_t channel) {
    const ScaledLevels<T>& levels = all_levels[channel];
    const T x =
        params.range_given ? std::max(std::min(input[i], levels.high), levels.low) : input[i];
    const T steps = x * levels.density;
    output[i] =
        (params.rounds_half_up ? std::floor(steps + T(0.5)) : std::rint(steps)) * levels.step;
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status QuantizeGradient(const Channels& channels, KernelContext& context) {
  ZeroRangeGradients(context);
  const T* gradient = context.input(0).data<T>();
  const T* input = context.input(1).data<T>();
  const T* low = context.input(2).data<T>();
  const T* high = context.input(3).data<T>();
  T* output = context.output(0).mutable_data<T>();
  channels.ForAll(context.runner(), [&](int64_t i, int64_t channel) {
    output[i] = input[i] >= low[channel] && input[i] <= high[channel] ? gradient[i] : 0;
  });
  return absl::OkStatus();
}

Channels AlongAxis(const OpContext& op) {
  return {op.shape(0), static_cast<int>(op.attrs().Int("axis"))};
}

absl::StatusOr<Kernel> MakeQuantize(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  const int64_t bits = op.num_inputs() > 3 ? IntegerAt(op.value(3), 0) : attrs.Int("num_bits");
  const bool is_signed = attrs.Bool("signed_input");
  const int64_t last = (int64_t{1} << (is_signed ? bits - 1 : bits)) - 1;
  const int64_t most_negative = attrs.Bool("narrow_range") ? -last : -last - 1;
  const QuantizeParams params{
      .channels = AlongAxis(op),
      .first_level = is_signed ? most_negative : 0,
      .last_level = last,
      .range_given = attrs.Bool("range_given"),
      .rounds_half_up = attrs.Has("round_mode") && attrs.String("round_mode") == "HALF_UP"};
  return Dispatch<FloatTypes>(op.dtype(0),
                              [&]<typename T>() { return MakeKernel(Quantize<T>, params); });
}

absl::StatusOr<Kernel> MakeQuantizeGradient(const OpContext& op) {
  return Dispatch<FloatTypes>(
      op.dtype(0), [&]<typename T>() { return MakeKernel(QuantizeGradient<T>, AlongAxis(op)); });
}

}  // namespace

void AddFakeQuantKernels(KernelRegistry& kernels) {
  for (const char* form : {"Args", "Vars", "VarsPerChannel"}) {
    for (const char* suffix : {"", "Gradient"})
      kernels.Add(absl::StrCat("FakeQuantWithMinMax", form, suffix), MakeFakeQuant);
  }
  for (const char* version : {"V2", "V3", "V4"})
    kernels.Add(absl::StrCat("QuantizeAndDequantize", version), ViaFloat(MakeQuantize));
  kernels.Add("QuantizeAndDequantizeV4Grad", ViaFloat(MakeQuantizeGradient));
}

}  // namespace partita
