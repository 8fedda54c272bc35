// Kernels for ResizeNearestNeighbor, ResizeBilinear, ResizeBicubic, ResizeArea and their gradients.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/image/resample.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

struct Alignment {
  bool aligns_corners = false;
  bool has_half_pixel_centers = false;
};

// Maps the new pixels of one axis to coordinates among the old. It computes in float, as TensorFlow
// does.
class Axis {
 public:
  Axis(const Alignment& alignment, int64_t before, int64_t after)
      : alignment_(alignment), before_(before), after_(after) {
    const int64_t ends = alignment.aligns_corners && before > 1 && after > 1 ? 1 : 0;
    scale_ =
        static_cast<float>(before - ends) / static_cast<float>(std::max<int64_t>(after - ends, 1));
  }

  int64_t before() const { return before_; }
  int64_t after() const { return after_; }
  float scale() const { return scale_; }
  bool has_half_pixel_centers() const { return alignment_.has_half_pixel_centers; }

  float Place(int64_t position) const { return Scaled(position) - Offset(); }
  LerpPoint Neighbors(int64_t position) const { return LerpPoint::Of(Place(position), before_); }
  int64_t Nearest(int64_t position) const {
    const float place = Scaled(position);
    return ClampedIndex(alignment_.aligns_corners ? std::round(place) : place, before_);
  }

 private:
  float Offset() const { return has_half_pixel_centers() ? 0.5F : 0; }
  float Scaled(int64_t position) const {
    return (static_cast<float>(position) + Offset()) * scale_;
  }

  Alignment alignment_;
  int64_t before_;
  int64_t after_;
  float scale_;
};

Axis AxisOf(const Alignment& alignment, KernelContext& context, int axis) {
  return {alignment, context.input(0).dim(axis), context.output(0).dim(axis)};
}

absl::Status ResizeNearest(const Alignment& alignment, KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  const Axis rows = AxisOf(alignment, context, kRowAxis);
  const Axis columns = AxisOf(alignment, context, kColumnAxis);
  const auto pixel_bytes = static_cast<int64_t>(input.dim(3) * DTypeSize(input.dtype()));
  const int64_t row_bytes = columns.after() * pixel_bytes;
  RETURN_IF_ERROR(context.RequireMemory(columns.after(), sizeof(int64_t)));
  std::vector<int64_t> offsets(columns.after());
  for (int64_t x = 0; x < columns.after(); ++x) {
    PollInterrupt();
    offsets[x] = columns.Nearest(x) * pixel_bytes;
  }
  const int64_t cost = columns.after() * (2 + CopyCost(pixel_bytes));
  context.ParallelFor(input.dim(0) * rows.after(), cost, [&](int64_t begin, int64_t end) {
    int64_t last_source = -1;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t source = row / rows.after() * rows.before() + rows.Nearest(row % rows.after());
      const std::byte* from = input.data() + source * columns.before() * pixel_bytes;
      std::byte* to = output.mutable_data() + row * row_bytes;
      if (std::exchange(last_source, source) == source) {
        CopyBytes(to - row_bytes, to, row_bytes);
        continue;
      }
      for (const int64_t offset : offsets) {
        CopyBytes(from + offset, to, pixel_bytes);
        to += pixel_bytes;
      }
    }
  });
  return absl::OkStatus();
}

// A cache of source rows that have been resized horizontally. It keeps two, since most of them
// serve several output rows.
class StretchedRows {
 public:
  StretchedRows(const Tensor& images, std::span<const LerpPoint> columns)
      : images_(images), columns_(columns) {
    for (std::vector<float>& row : rows_) row.resize(columns.size() * images.dim(3));
  }

  // Rows are numbered through the whole batch. A result stays valid across a call for an adjacent
  // row.
  const float* Get(int64_t row) {
    float* stretched = rows_[row % 2].data();
    if (std::exchange(numbers_[row % 2], row) == row) return stretched;
    if (images_.dtype() == DType::kUInt8) {
      Stretch<uint8_t>(row, stretched);
    } else {
      Stretch<float>(row, stretched);
    }
    return stretched;
  }

 private:
  template <typename T>
  void Stretch(int64_t row, float* stretched) const {
    const int64_t channels = images_.dim(3);
    const T* pixels = images_.data<T>() + row * images_.dim(kColumnAxis) * channels;
    // The common counts are constants, so that their loops unroll.
    if (channels == 1) return BlendPixels(pixels, 1, stretched);
    if (channels == 3) return BlendPixels(pixels, 3, stretched);
    BlendPixels(pixels, channels, stretched);
  }

  template <typename T>
  [[gnu::always_inline]] void BlendPixels(const T* __restrict pixels, int64_t channels,
                                          float* __restrict blended) const {
    for (const LerpPoint column : columns_) {
      const T* left = pixels + column.low * channels;
      const T* right = pixels + column.high * channels;
      for (int64_t c = 0; c < channels; ++c) blended[c] = column.Blend(left[c], right[c]);
      blended += channels;
    }
  }

  const Tensor& images_;
  std::span<const LerpPoint> columns_;
  std::array<std::vector<float>, 2> rows_;
  std::array<int64_t, 2> numbers_ = {-1, -1};
};

absl::Status ResizeBilinear(const Alignment& alignment, KernelContext& context) {
  Tensor& output = context.output(0);
  const bool is_unchanged = context.input(0).shape() == output.shape();
  const bool reads_bytes = context.input(0).dtype() == DType::kUInt8 && !is_unchanged;
  ASSIGN_OR_RETURN(const Tensor images, Convert(context.env(), context.input(0),
                                                reads_bytes ? DType::kUInt8 : DType::kFloat32));
  if (is_unchanged) return context.SetOutput(0, images);
  const Axis rows = AxisOf(alignment, context, kRowAxis);
  const Axis columns = AxisOf(alignment, context, kColumnAxis);
  const int64_t length = columns.after() * images.dim(3);
  RETURN_IF_ERROR(context.RequireMemory(
      length, sizeof(LerpPoint) + 2 * sizeof(float) * context.runner().num_threads()));
  std::vector<LerpPoint> neighbors(columns.after());
  for (int64_t x = 0; x < columns.after(); ++x) {
    PollInterrupt();
    neighbors[x] = columns.Neighbors(x);
  }
  context.ParallelFor(images.dim(0) * rows.after(), 4 * length, [&](int64_t begin, int64_t end) {
    StretchedRows stretched(images, neighbors);
    for (int64_t row = begin; row < end; ++row) {
      const LerpPoint lerp = rows.Neighbors(row % rows.after());
      const int64_t first = row / rows.after() * rows.before();
      const float* above = stretched.Get(first + lerp.low);
      const float* below = stretched.Get(first + lerp.high);
      float* blended = output.mutable_data<float>() + row * length;
      for (int64_t i = 0; i < length; ++i) blended[i] = lerp.Blend(above[i], below[i]);
    }
  });
  return absl::OkStatus();
}

void NearestTaps(const Axis& axis, int64_t position, std::vector<Tap>& taps) {
  taps.push_back({axis.Nearest(position), 1});
}

void BilinearTaps(const Axis& axis, int64_t position, std::vector<Tap>& taps) {
  const LerpPoint lerp = axis.Neighbors(position);
  taps.push_back({lerp.low, 1 - lerp.fraction});
  taps.push_back({lerp.high, lerp.fraction});
}

// Keys's cubic filter. With half-pixel centres its parameter is -0.5 rather than -0.75, and pixels
// beyond the border have no weight. TensorFlow looks the weights up in a table, so coordinates are
// rounded to that table's steps.
void BicubicTaps(const Axis& axis, int64_t position, std::vector<Tap>& taps) {
  constexpr float kSteps = 1024;
  const bool drops_outside = axis.has_half_pixel_centers();
  const double a = drops_outside ? -0.5 : -0.75;
  const float place = axis.Place(position);
  const float whole = std::floor(place);
  const float fraction = std::rint((place - whole) * kSteps) / kSteps;
  for (int step = -1; step <= 2; ++step) {
    const double x = std::abs(step - fraction);
    const double weight =
        x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
    const int64_t wanted = static_cast<int64_t>(whole) + step;
    const int64_t source = std::clamp<int64_t>(wanted, 0, axis.before() - 1);
    taps.push_back({source, drops_outside && source != wanted ? 0 : static_cast<float>(weight)});
  }
  if (drops_outside) NormalizeWeights(std::span(taps).last(4));
}

// The weight is how much of an old pixel the new one covers.
void AreaTaps(const Axis& axis, int64_t position, std::vector<Tap>& taps) {
  const float begin = axis.Place(position);
  const float end = axis.Place(position + 1);
  const auto limit = static_cast<int64_t>(std::ceil(end));
  for (auto source = static_cast<int64_t>(begin); source < limit; ++source) {
    const auto left = static_cast<float>(source);
    const bool lies_within = left < begin && left + 1 > end;
    const float covered =
        lies_within ? axis.scale() : std::min(left + 1, end) - std::max(left, begin);
    taps.push_back({std::min(source, axis.before() - 1), covered});
  }
}

using AppendTaps = void (*)(const Axis& axis, int64_t position, std::vector<Tap>& taps);

auto TapsBy(AppendTaps append, const Alignment& alignment, const KernelContext& context) {
  return [append, &alignment, &context](int /*axis*/, int64_t before, int64_t after) {
    const Axis axis(alignment, before, after);
    const int64_t most_each = 4 + (append == AreaTaps ? static_cast<int64_t>(axis.scale()) : 0);
    return Taps::Create(
        context, before, after, most_each,
        [&](int64_t position, std::vector<Tap>& taps) { append(axis, position, taps); });
  };
}

absl::Status ResizeBicubic(const Alignment& alignment, KernelContext& context) {
  return Resample(context, kRowAxis, TapsBy(BicubicTaps, alignment, context));
}

// Divides only at the end, so that sums of whole pixels stay exact.
absl::Status ResizeArea(const Alignment& alignment, KernelContext& context) {
  const float area = AxisOf(alignment, context, kRowAxis).scale() *
                     AxisOf(alignment, context, kColumnAxis).scale();
  RETURN_IF_ERROR(Resample(context, kColumnAxis, TapsBy(AreaTaps, alignment, context)));
  auto* sums = context.output(0).mutable_data<float>();
  context.ParallelFor(context.output(0).size(), 1, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) sums[i] *= 1 / area;
  });
  return absl::OkStatus();
}

template <AppendTaps kAppend>
absl::Status Gradient(const Alignment& alignment, KernelContext& context) {
  return ResampleGradient(context, TapsBy(kAppend, alignment, context));
}

KernelFactory Aligned(absl::Status (*run)(const Alignment&, KernelContext&)) {
  return [run](const OpContext& op) {
    const Attrs& attrs = op.attrs();
    return MakeKernel(run, {attrs.Bool("align_corners"),
                            attrs.Has("half_pixel_centers") && attrs.Bool("half_pixel_centers")});
  };
}

}  // namespace

void AddResizeKernels(KernelRegistry& kernels) {
  kernels.Add("ResizeNearestNeighbor", Aligned(ResizeNearest));
  kernels.Add("ResizeBilinear", Aligned(ResizeBilinear));
  kernels.Add("ResizeBicubic", Aligned(ResizeBicubic));
  kernels.Add("ResizeArea", Aligned(ResizeArea));
  kernels.Add("ResizeNearestNeighborGrad", Aligned(Gradient<NearestTaps>));
  kernels.Add("ResizeBilinearGrad", Aligned(Gradient<BilinearTaps>));
  kernels.Add("ResizeBicubicGrad", Aligned(Gradient<BicubicTaps>));
}

}  // namespace partita
