// Kernels for ScaleAndTranslate and its gradient. They resize with a choice of filters, which can
// be widened to avoid aliasing.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/image/resample.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

// Each filter takes a distance, which is not negative, and returns a weight.

template <int kRadius>
float Lanczos(float x) {
  constexpr float kPi = std::numbers::pi_v<float>;
  if (x > kRadius) return 0;
  if (x <= 1e-3F) return 1;
  return kRadius * std::sin(kPi * x) * std::sin(kPi * x / kRadius) / (kPi * kPi * x * x);
}

float Gaussian(float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }

float Box(float x) {
  if (x == 0.5F) return 0.5F;
  return x < 0.5F ? 1 : 0;
}

float Triangle(float x) { return x < 1 ? 1 - x : 0; }

float KeysCubic(float x) {
  if (x >= 2) return 0;
  return x >= 1 ? ((-0.5F * x + 2.5F) * x - 4) * x + 2 : (1.5F * x - 2.5F) * x * x + 1;
}

float MitchellCubic(float x) {
  if (x >= 2) return 0;
  return x >= 1 ? ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9
                : (7.0F / 6 * x - 2) * x * x + 8.0F / 9;
}

struct Filter {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

constexpr std::array<Filter, 8> kFilters = {{{"lanczos1", 1, Lanczos<1>},
                                             {"lanczos3", 3, Lanczos<3>},
                                             {"lanczos5", 5, Lanczos<5>},
                                             {"gaussian", 1.5F, Gaussian},
                                             {"box", 1, Box},
                                             {"triangle", 1, Triangle},
                                             {"keyscubic", 2, KeysCubic},
                                             {"mitchellcubic", 2, MitchellCubic}}};

struct ScaleParams {
  Filter filter;
  bool antialiases = false;
  bool is_gradient = false;
};

// New pixels whose centre lies outside the old image get no taps, and so are zero.
absl::StatusOr<Taps> FilterTaps(const ScaleParams& params, const KernelContext& context, int axis,
                                int64_t before, int64_t after) {
  const float scale = context.input(2).data<float>()[axis - kRowAxis];
  if (!(scale > 0)) return InvalidArgument("the scale is ", scale, ", but must be positive");
  const float step = 1 / scale;
  const float origin = -step * context.input(3).data<float>()[axis - kRowAxis];
  const float widening = params.antialiases ? std::max(step, 1.0F) : 1;
  const float reach = params.filter.radius * widening;
  const int64_t most_each = 1 + ClampedIndex(2 * reach + 1, before);
  return Taps::Create(context, before, after, most_each, [&](int64_t position, auto& taps) {
    const float center = (static_cast<float>(position) + 0.5F) * step + origin;
    if (!(center >= 0 && center <= static_cast<float>(before))) return;
    const int64_t first = ClampedIndex(std::ceil(center - reach - 0.5F), before);
    const int64_t last = ClampedIndex(std::floor(center + reach - 0.5F), before);
    const size_t start = taps.size();
    for (int64_t source = first; source <= last; ++source) {
      const float distance = std::abs(static_cast<float>(source) + 0.5F - center);
      taps.push_back({source, params.filter.weight(distance * (1 / widening))});
    }
    NormalizeWeights(std::span(taps).subspan(start));
  });
}

absl::Status ScaleAndTranslate(const ScaleParams& params, KernelContext& context) {
  const auto taps_of = [&](int axis, int64_t before, int64_t after) {
    return FilterTaps(params, context, axis, before, after);
  };
  return params.is_gradient ? ResampleGradient(context, taps_of)
                            : Resample(context, kRowAxis, taps_of);
}

KernelFactory Filtered(bool is_gradient) {
  return [is_gradient](const OpContext& op) -> absl::StatusOr<Kernel> {
    const std::string& name = op.attrs().String("kernel_type");
    for (const Filter& filter : kFilters) {
      if (absl::EqualsIgnoreCase(filter.name, name))
        return MakeKernel(ScaleAndTranslate, {filter, op.attrs().Bool("antialias"), is_gradient});
    }
    return InvalidArgument("there is no kernel_type '", name, "'");
  };
}

}  // namespace

void AddResizeFilteredKernels(KernelRegistry& kernels) {
  kernels.Add("ScaleAndTranslate", Filtered(/*is_gradient=*/false));
  kernels.Add("ScaleAndTranslateGrad", Filtered(/*is_gradient=*/true));
}

}  // namespace partita
