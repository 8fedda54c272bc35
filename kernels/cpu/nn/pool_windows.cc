#include "kernels/cpu/nn/pool_windows.h"

#include <algorithm>
#include <limits>

#include "tensor/interrupt.h"

// Highway includes this file again for each instruction set, so the order matters.
// clang-format off
#include "kernels/cpu/simd/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/pool_windows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <PoolKind kKind, typename Tag>
HWY_INLINE void ReduceLanes(Tag d, const PoolRegion& region, const float* input, float* output) {
  auto reduced = hn::Set(d, kKind == PoolKind::kMax ? std::numeric_limits<float>::lowest() : 0);
  for (int64_t z = 0; z < region.planes; ++z) {
    for (int64_t y = 0; y < region.rows; ++y) {
      region.PollAtRow(z * region.rows + y);
      const float* row = input + z * region.plane_step + y * region.row_step;
      for (int64_t x = 0; x < region.columns; ++x) {
        const auto value = hn::LoadU(d, row + x * region.column_step);
        if constexpr (kKind == PoolKind::kMax) {
          reduced = hn::IfThenElse(hn::Gt(value, reduced), value, reduced);
        } else {
          reduced = hn::Add(reduced, value);
        }
      }
    }
  }
  if constexpr (kKind == PoolKind::kMean) {
    reduced = hn::Div(reduced, hn::Set(d, static_cast<float>(region.size())));
  }
  hn::StoreU(reduced, d, output);
}

template <PoolKind kKind>
void ReduceRegion(const PoolRegion& shared_region, const float* input, float* output) {
  const PoolRegion region = shared_region;  // A copy, which the stores cannot alias.
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t channels = region.column_step;
  input += region.first;
  output += region.output;
  if (channels < lanes) {
    for (int64_t c = 0; c < channels; ++c) {
      ReduceLanes<kKind>(hn::CappedTag<float, 1>(), region, input + c, output + c);
    }
    return;
  }
  for (int64_t c = 0; c < channels; c += lanes) {
    // The last vector may repeat some channels of the one before.
    const int64_t first = std::min(c, channels - lanes);
    ReduceLanes<kKind>(d, region, input + first, output + first);
  }
}

template <typename Tag>
HWY_INLINE void AddMaxGradLanes(Tag d, const PoolRegion& region, const float* input,
                                const float* gradient, float* sums) {
  auto largest = hn::LoadU(d, input + region.first);
  region.ForEachPixel([&](int64_t pixel) HWY_ATTR {
    const auto value = hn::LoadU(d, input + pixel);
    largest = hn::IfThenElse(hn::Gt(value, largest), value, largest);
  });
  auto unspent = hn::LoadU(d, gradient);
  // `largest` is NaN only if the first element is, and then that element gets the gradient.
  const auto is_first = hn::IsNaN(largest);
  region.ForEachPixel([&](int64_t pixel) HWY_ATTR {
    const auto gets_it = hn::Or(is_first, hn::Eq(hn::LoadU(d, input + pixel), largest));
    hn::StoreU(hn::Add(hn::LoadU(d, sums + pixel), hn::IfThenElseZero(gets_it, unspent)), d,
               sums + pixel);
    unspent = hn::IfThenZeroElse(gets_it, unspent);
  });
}

[[gnu::flatten]] void AddMaxGrad(const PoolRegion& shared_region, const float* input,
                                 const float* gradient, float* sums) {
  const PoolRegion region = shared_region;
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  gradient += region.output;
  int64_t c = 0;
  for (; c + lanes <= region.column_step; c += lanes)
    AddMaxGradLanes(d, region, input + c, gradient + c, sums + c);
  for (; c < region.column_step; ++c)
    AddMaxGradLanes(hn::CappedTag<float, 1>(), region, input + c, gradient + c, sums + c);
}

RegionReducer ChooseReducer(PoolKind kind) {
  return kind == PoolKind::kMax ? ReduceRegion<PoolKind::kMax> : ReduceRegion<PoolKind::kMean>;
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(ChooseReducer);
HWY_EXPORT(AddMaxGrad);

// The output rows of all images are numbered together.
void VisitRows(const PoolGeometry& pool, IndexRange rows, RegionVisitor visit) {
  const auto& [depth, height, width] = pool.window.axes;
  PoolRegion region{.output = rows.begin * width.output * pool.channels,
                    .plane_step = height.input * width.input * pool.channels,
                    .row_step = width.input * pool.channels,
                    .column_step = pool.channels};
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t y = row % height.output;
    const int64_t z = row / height.output % depth.output;
    const int64_t image = row / height.output / depth.output;
    const IndexRange planes = pool.Covered(0, z);
    const IndexRange lines = pool.Covered(1, y);
    region.planes = planes.size();
    region.rows = lines.size();
    const int64_t start =
        (image * depth.input + planes.begin) * region.plane_step + lines.begin * region.row_step;
    for (int64_t x = 0; x < width.output; ++x) {
      const IndexRange columns = pool.Covered(2, x);
      region.columns = columns.size();
      region.first = start + columns.begin * region.column_step;
      PollInterrupt(4 * region.size() * pool.channels);
      visit(region);
      region.output += pool.channels;
    }
  }
}

}  // namespace

void ForEachRegion(const PoolGeometry& pool, const KernelContext& context, ParallelOver split,
                   RegionVisitor visit) {
  const int64_t outputs = pool.output_shape.num_elements();
  if (outputs == 0) return;
  const Window& window = pool.window;
  const int64_t image_rows = window.depth().output * window.height().output;
  const int64_t rows_each = split == ParallelOver::kImages ? image_rows : 1;
  const int64_t parts = window.batch * image_rows / rows_each;
  int64_t taps = 1;
  for (const WindowAxis& axis : window.axes) taps *= std::min(axis.taps, axis.input);
  const int64_t cost = SaturatingMultiply(outputs / parts, 4 * taps);
  context.ParallelFor(parts, cost, [&](int64_t begin, int64_t end) {
    VisitRows(pool, {begin * rows_each, end * rows_each}, visit);
  });
}

MaxGradFunction FindMaxGradFunction() { return HWY_DYNAMIC_POINTER(AddMaxGrad); }

RegionReducer FindRegionReducer(PoolKind kind) { return HWY_DYNAMIC_DISPATCH(ChooseReducer)(kind); }

}  // namespace partita
#endif  // HWY_ONCE
