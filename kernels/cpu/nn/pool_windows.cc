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

template <Fold kFold, typename Tag>
HWY_INLINE void FoldLanes(Tag d, const Box& box, const float* input, float* output) {
  auto folded = hn::Set(d, kFold == Fold::kMax ? std::numeric_limits<float>::lowest() : 0);
  for (int64_t z = 0; z < box.planes; ++z) {
    for (int64_t y = 0; y < box.rows; ++y) {
      box.PollAtRow(z * box.rows + y);
      const float* row = input + z * box.plane_step + y * box.row_step;
      for (int64_t x = 0; x < box.columns; ++x) {
        const auto value = hn::LoadU(d, row + x * box.column_step);
        if constexpr (kFold == Fold::kMax) {
          folded = hn::IfThenElse(hn::Gt(value, folded), value, folded);
        } else {
          folded = hn::Add(folded, value);
        }
      }
    }
  }
  if constexpr (kFold == Fold::kMean) {
    folded = hn::Div(folded, hn::Set(d, static_cast<float>(box.size())));
  }
  hn::StoreU(folded, d, output);
}

template <Fold kFold>
void FoldBox(const Box& shared_box, const float* input, float* output) {
  const Box box = shared_box;  // A copy, which the stores cannot alias.
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t channels = box.column_step;
  input += box.first;
  output += box.output;
  if (channels < lanes) {
    for (int64_t c = 0; c < channels; ++c) {
      FoldLanes<kFold>(hn::CappedTag<float, 1>(), box, input + c, output + c);
    }
    return;
  }
  for (int64_t c = 0; c < channels; c += lanes) {
    // The last vector may repeat some channels of the one before.
    const int64_t first = std::min(c, channels - lanes);
    FoldLanes<kFold>(d, box, input + first, output + first);
  }
}

template <typename Tag>
HWY_INLINE void RouteLanes(Tag d, const Box& box, const float* input, const float* gradient,
                           float* sums) {
  auto largest = hn::LoadU(d, input + box.first);
  box.ForEachPixel([&](int64_t pixel) HWY_ATTR {
    const auto value = hn::LoadU(d, input + pixel);
    largest = hn::IfThenElse(hn::Gt(value, largest), value, largest);
  });
  auto unspent = hn::LoadU(d, gradient);
  // Only the first element can have made `largest` a NaN, and then that one gets it.
  const auto is_first = hn::IsNaN(largest);
  box.ForEachPixel([&](int64_t pixel) HWY_ATTR {
    const auto gets_it = hn::Or(is_first, hn::Eq(hn::LoadU(d, input + pixel), largest));
    hn::StoreU(hn::Add(hn::LoadU(d, sums + pixel), hn::IfThenElseZero(gets_it, unspent)), d,
               sums + pixel);
    unspent = hn::IfThenZeroElse(gets_it, unspent);
  });
}

[[gnu::flatten]] void RouteBox(const Box& shared_box, const float* input, const float* gradient,
                               float* sums) {
  const Box box = shared_box;
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  gradient += box.output;
  int64_t c = 0;
  for (; c + lanes <= box.column_step; c += lanes)
    RouteLanes(d, box, input + c, gradient + c, sums + c);
  for (; c < box.column_step; ++c)
    RouteLanes(hn::CappedTag<float, 1>(), box, input + c, gradient + c, sums + c);
}

BoxFolder ChooseFolder(Fold fold) {
  return fold == Fold::kMax ? FoldBox<Fold::kMax> : FoldBox<Fold::kMean>;
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(ChooseFolder);
HWY_EXPORT(RouteBox);

// The output rows of all images are numbered together.
void VisitRows(const PoolGeometry& pool, IndexRange rows, BoxVisitor visit) {
  const auto& [depth, height, width] = pool.window.axes;
  Box box{.output = rows.begin * width.output * pool.channels,
          .plane_step = height.input * width.input * pool.channels,
          .row_step = width.input * pool.channels,
          .column_step = pool.channels};
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t y = row % height.output;
    const int64_t z = row / height.output % depth.output;
    const int64_t image = row / height.output / depth.output;
    const IndexRange planes = pool.Covered(0, z);
    const IndexRange lines = pool.Covered(1, y);
    box.planes = planes.size();
    box.rows = lines.size();
    const int64_t start =
        (image * depth.input + planes.begin) * box.plane_step + lines.begin * box.row_step;
    for (int64_t x = 0; x < width.output; ++x) {
      const IndexRange columns = pool.Covered(2, x);
      box.columns = columns.size();
      box.first = start + columns.begin * box.column_step;
      PollInterrupt(4 * box.size() * pool.channels);
      visit(box);
      box.output += pool.channels;
    }
  }
}

}  // namespace

void ForEachBox(const PoolGeometry& pool, const KernelContext& context, Split split,
                BoxVisitor visit) {
  const int64_t outputs = pool.output_shape.num_elements();
  if (outputs == 0) return;
  const Window& window = pool.window;
  const int64_t image_rows = window.depth().output * window.height().output;
  const int64_t rows_each = split == Split::kByImage ? image_rows : 1;
  const int64_t parts = window.batch * image_rows / rows_each;
  int64_t taps = 1;
  for (const WindowAxis& axis : window.axes) taps *= std::min(axis.taps, axis.input);
  const int64_t cost = SaturatingMultiply(outputs / parts, 4 * taps);
  context.ParallelFor(parts, cost, [&](int64_t begin, int64_t end) {
    VisitRows(pool, {begin * rows_each, end * rows_each}, visit);
  });
}

BoxRouter FindBoxRouter() { return HWY_DYNAMIC_POINTER(RouteBox); }

BoxFolder FindBoxFolder(Fold fold) { return HWY_DYNAMIC_DISPATCH(ChooseFolder)(fold); }

}  // namespace partita
#endif  // HWY_ONCE
