// Kernels for RGBToHSV, HSVToRGB, AdjustHue, AdjustSaturation and AdjustContrastv2.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Red, green and blue; or hue, saturation and value. A hue is a fraction of a turn.
template <typename T>
using Color = std::array<T, 3>;

template <typename T>
Color<T> ToHsv(const Color<T>& rgb) {
  const auto [red, green, blue] = rgb;
  const T value = std::max({red, green, blue});
  const T range = value - std::min({red, green, blue});
  const T saturation = value > 0 ? range / value : 0;
  if (!(range > 0)) return {0, saturation, value};
  const T per_sixth = 1 / range * (T{1} / 6);
  T hue = per_sixth * (red - green) + T{4} / 6;
  if (green == value) hue = per_sixth * (blue - red) + T{2} / 6;
  if (red == value) hue = per_sixth * (green - blue);
  return {hue < 0 ? hue + 1 : hue, saturation, value};
}

// The brightest and most saturated colour of that hue.
template <typename T>
Color<T> PureColor(T hue) {
  const T sixths = hue * 6;
  const auto limited = [](T level) { return std::min(std::max(level, T{0}), T{1}); };
  return {limited(std::abs(sixths - 3) - 1), limited(2 - std::abs(sixths - 2)),
          limited(2 - std::abs(sixths - 4))};
}

template <typename T>
Color<T> ToRgb(const Color<T>& hsv) {
  const auto [hue, saturation, value] = hsv;
  Color<T> rgb = PureColor(hue);
  for (T& level : rgb) level = (1 - saturation + saturation * level) * value;
  return rgb;
}

// The input and the output may be the same memory.
template <typename T, typename Function>
absl::Status MapPixels(KernelContext& context, const Function& function) {
  constexpr int64_t kPixelCost = 40;
  const T* input = context.input(0).data<T>();
  T* output = context.output(0).mutable_data<T>();
  context.ParallelFor(context.output(0).size() / 3, kPixelCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = 3 * begin; i < 3 * end; i += 3) {
      const auto color = function({input[i], input[i + 1], input[i + 2]});
      for (int c = 0; c < 3; ++c) output[i + c] = static_cast<T>(color[c]);
    }
  });
  return absl::OkStatus();
}

struct RgbToHsv {
  template <typename T>
  static absl::Status Run(KernelContext& context) {
    return MapPixels<T>(context, [](const Color<T>& rgb) { return ToHsv(rgb); });
  }
};

struct HsvToRgb {
  template <typename T>
  static absl::Status Run(KernelContext& context) {
    return MapPixels<T>(context, [](const Color<T>& hsv) { return ToRgb(hsv); });
  }
};

// The next two convert to HSV and back in double, so that the conversion adds no error to a float.
struct AdjustHue {
  template <typename T>
  static absl::Status Run(KernelContext& context) {
    const double delta = context.input(1).scalar<float>();
    const double turn = delta - std::floor(delta);
    return MapPixels<T>(context, [turn](const Color<double>& rgb) {
      const auto [least, most] = std::minmax({rgb[0], rgb[1], rgb[2]});
      const double hue = ToHsv(rgb)[0] + turn;
      Color<double> turned = PureColor(hue >= 1 ? hue - 1 : hue);
      for (double& level : turned) level = least + (most - least) * level;
      return turned;
    });
  }
};

struct AdjustSaturation {
  template <typename T>
  static absl::Status Run(KernelContext& context) {
    const double scale = context.input(1).scalar<float>();
    return MapPixels<T>(context, [scale](const Color<double>& rgb) {
      const auto [hue, saturation, value] = ToHsv(rgb);
      return ToRgb<double>({hue, std::min(1.0, std::max(0.0, saturation * scale)), value});
    });
  }
};

// Scales each channel of each image about its mean.
struct AdjustContrast {
  template <typename T>
  static absl::Status Run(KernelContext& context) {
    const Tensor& images = context.input(0);
    const T factor = context.input(1).scalar<float>();
    const int64_t channels = images.dim(-1);
    const int64_t pixels = images.dim(-3) * images.dim(-2);
    const int64_t size = pixels * channels;
    RETURN_IF_ERROR(
        context.RequireMemory(channels * context.runner().num_threads(), sizeof(double)));
    context.ParallelFor(images.size() / size, 4 * size, [&](int64_t begin, int64_t end) {
      std::vector<double> means(channels);
      for (int64_t image = begin; image < end; ++image) {
        const T* input = images.data<T>() + image * size;
        T* output = context.output(0).mutable_data<T>() + image * size;
        std::ranges::fill(means, 0);
        for (int64_t i = 0; i < size; i += channels) {
          PollInterrupt(channels);
          for (int64_t c = 0; c < channels; ++c) means[c] += input[i + c];
        }
        for (double& mean : means) mean /= pixels;
        for (int64_t i = 0; i < size; i += channels) {
          PollInterrupt(channels);
          for (int64_t c = 0; c < channels; ++c) {
            const auto mean = static_cast<T>(means[c]);
            output[i + c] = mean + factor * (input[i + c] - mean);
          }
        }
      }
    });
    return absl::OkStatus();
  }
};

template <typename Op>
absl::StatusOr<Kernel> Make(const OpContext& op) {
  return Dispatch<FloatTypes>(op.dtype(0),
                              []<typename T>() { return Kernel(Op::template Run<T>); });
}

}  // namespace

void AddColorKernels(KernelRegistry& kernels) {
  kernels.Add("RGBToHSV", ViaFloat(Make<RgbToHsv>));
  kernels.Add("HSVToRGB", ViaFloat(Make<HsvToRgb>));
  kernels.Add("AdjustHue", ViaFloat(Make<AdjustHue>));
  kernels.Add("AdjustSaturation", ViaFloat(Make<AdjustSaturation>));
  kernels.Add("AdjustContrastv2", ViaFloat(Make<AdjustContrast>));
}

}  // namespace partita
