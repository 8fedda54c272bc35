// Kernels for CropAndResize and its gradients.

#include <algorithm>
#include <cmath>
#include <optional>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/image/resample.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

struct CropParams {
  bool is_nearest = false;
  float outside_value = 0;
};

// Where the pixels of a crop lie along one axis of its image.
struct CropAxis {
  // `corners` points at the box's first coordinate for this axis.
  CropAxis(const float* corners, int64_t length, int64_t count)
      : length(length), last(static_cast<float>(length - 1)) {
    origin = count > 1 ? corners[0] * last : 0.5 * (corners[0] + corners[2]) * last;
    if (count > 1) step = (corners[2] - corners[0]) * last / static_cast<float>(count - 1);
  }

  // Returns nullopt for a position that lies outside the image.
  std::optional<LerpPoint> At(int64_t position, bool is_nearest) const {
    const float place = origin + static_cast<float>(position) * step;
    if (!(place >= 0 && place <= last)) return std::nullopt;
    return LerpPoint::Of(is_nearest ? std::round(place) : place, length);
  }

  int64_t length;
  float last;
  float origin = 0;
  float step = 0;
};

// The boxes, and the shapes of the images and the crops that they relate.
class Boxes {
 public:
  // A pixel of a crop, and the four that it is made from, as offsets into the images.
  struct Pixel {
    int64_t y;
    int64_t x;
    LerpPoint row;
    LerpPoint column;
    int64_t top_left;
    int64_t top_right;
    int64_t bottom_left;
    int64_t bottom_right;
  };

  Boxes(const KernelContext& context, int input, const Shape& images, const Shape& crops)
      : corners_(context.input(input).values<float>()),
        owners_(context.input(input + 1).values<int32_t>()),
        images_(images),
        crops_(crops) {}

  absl::Status Check() const {
    if (!std::ranges::all_of(corners_, [](float value) { return std::isfinite(value); }))
      return InvalidArgument("the boxes must be finite");
    for (const int32_t owner : owners_) {
      if (owner < 0 || owner >= images_[0])
        return OutOfRange("box index ", owner, " is not in [0, ", images_[0], ")");
    }
    return absl::OkStatus();
  }

  int64_t count() const { return crops_[0]; }
  int64_t channels() const { return crops_[3]; }
  int64_t crop_size() const { return crops_.Product(1, 4); }
  const float* Corners(int64_t box, int axis) const { return &corners_[4 * box + axis - kRowAxis]; }
  CropAxis Along(int64_t box, int axis) const {
    return {Corners(box, axis), images_[axis], crops_[axis]};
  }

  // Calls visit(offset into the crops, pixel) for the pixels that lie inside the image.
  template <typename Visitor>
  void ForEachPixel(int64_t box, const CropAxis& rows, const CropAxis& columns, bool is_nearest,
                    const Visitor& visit) const {
    const int64_t pitch = columns.length * channels();
    const int64_t image = owners_[box] * rows.length * pitch;
    for (int64_t y = 0; y < crops_[kRowAxis]; ++y) {
      PollInterrupt(8 * crops_[kColumnAxis] * channels());
      const std::optional<LerpPoint> row = rows.At(y, is_nearest);
      if (!row) continue;
      const int64_t top = image + row->low * pitch;
      const int64_t bottom = image + row->high * pitch;
      for (int64_t x = 0; x < crops_[kColumnAxis]; ++x) {
        const std::optional<LerpPoint> column = columns.At(x, is_nearest);
        if (!column) continue;
        const int64_t left = column->low * channels();
        const int64_t right = column->high * channels();
        visit(((box * crops_[kRowAxis] + y) * crops_[kColumnAxis] + x) * channels(),
              Pixel{y, x, *row, *column, top + left, top + right, bottom + left, bottom + right});
      }
    }
  }

  template <typename Visitor>
  void ForEachPixel(int64_t box, bool is_nearest, const Visitor& visit) const {
    ForEachPixel(box, Along(box, kRowAxis), Along(box, kColumnAxis), is_nearest, visit);
  }

 private:
  std::span<const float> corners_;
  std::span<const int32_t> owners_;
  Shape images_;
  Shape crops_;
};

absl::Status Crop(const CropParams& params, KernelContext& context) {
  const Boxes boxes(context, 1, context.input(0).shape(), context.output(0).shape());
  RETURN_IF_ERROR(boxes.Check());
  ASSIGN_OR_RETURN(const Tensor images, Convert(context.env(), context.input(0), DType::kFloat32));
  const auto* in = images.data<float>();
  auto* crops = context.output(0).mutable_data<float>();
  const int64_t channels = boxes.channels();
  const auto sample = [&](int64_t offset, const Boxes::Pixel pixel) {
    float* __restrict out = crops + offset;
    if (params.is_nearest) {
      std::copy_n(in + pixel.top_left, channels, out);
      return;
    }
    for (int64_t c = 0; c < channels; ++c) {
      out[c] = pixel.row.Blend(
          pixel.column.Blend(in[pixel.top_left + c], in[pixel.top_right + c]),
          pixel.column.Blend(in[pixel.bottom_left + c], in[pixel.bottom_right + c]));
    }
  };
  context.ParallelFor(boxes.count(), 8 * boxes.crop_size(), [&](int64_t begin, int64_t end) {
    for (int64_t box = begin; box < end; ++box) {
      std::fill_n(crops + box * boxes.crop_size(), boxes.crop_size(), params.outside_value);
      boxes.ForEachPixel(box, params.is_nearest, sample);
    }
  });
  return absl::OkStatus();
}

// Boxes may overlap, so the work is split by channel. The sums then do not depend on timing.
absl::Status ImageGradient(const CropParams& params, KernelContext& context) {
  constexpr int64_t kGroup = 32;
  const Tensor& gradient = context.input(0);
  const Shape shape = context.output(0).shape();
  const Boxes boxes(context, 1, shape, gradient.shape());
  RETURN_IF_ERROR(boxes.Check());
  context.output(0).Reset();
  ASSIGN_OR_RETURN(Tensor sums, InterruptibleZeros(context.allocator(), DType::kFloat32, shape));
  const int64_t groups = CeilDiv(boxes.channels(), kGroup);
  ParallelForCoarse(context.runner(), groups, 8 * gradient.size() / groups,
                    [&](int64_t begin, int64_t end) {
                      const int64_t first = begin * kGroup;
                      const int64_t count = std::min(end * kGroup, boxes.channels()) - first;
                      const auto spread = [&](int64_t offset, const Boxes::Pixel& pixel) {
                        const float* from = gradient.data<float>() + offset + first;
                        const auto add = [&](int64_t target, float weight) {
                          float* __restrict to = sums.mutable_data<float>() + target + first;
                          for (int64_t c = 0; c < count; ++c) to[c] += weight * from[c];
                        };
                        const float down = pixel.row.fraction;
                        const float across = pixel.column.fraction;
                        add(pixel.top_left, (1 - down) * (1 - across));
                        if (params.is_nearest) return;
                        add(pixel.top_right, (1 - down) * across);
                        add(pixel.bottom_left, down * (1 - across));
                        add(pixel.bottom_right, down * across);
                      };
                      for (int64_t box = 0; box < boxes.count(); ++box)
                        boxes.ForEachPixel(box, params.is_nearest, spread);
                    });
  ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), sums, context.output_dtype(0)));
  return absl::OkStatus();
}

// A CropAxis that also knows how its pixels move with the box's two edges.
class DifferentiableCropAxis : public CropAxis {
 public:
  DifferentiableCropAxis(const float* corners, int64_t length, int64_t count)
      : CropAxis(corners, length, count) {
    if (count == 1) {
      first_share_ = last / 2;
      return;
    }
    share_step_ = last / static_cast<float>(count - 1);
    // The step is rounded as in TensorFlow's gradient, since the slope jumps at each pixel.
    step = (corners[2] - corners[0]) * share_step_;
  }

  // `edges` points at the gradient of the box's first coordinate for this axis.
  void AddSlope(int64_t position, float slope, float* edges) const {
    const float share = first_share_ + static_cast<float>(position) * share_step_;
    edges[0] += slope * (last - share);
    edges[2] += slope * share;
  }

 private:
  float first_share_ = 0;
  float share_step_ = 0;
};

absl::Status BoxGradient(KernelContext& context) {
  const Tensor& gradient = context.input(0);
  const Boxes boxes(context, 2, context.input(1).shape(), gradient.shape());
  RETURN_IF_ERROR(boxes.Check());
  std::ranges::fill(context.output(0).mutable_values<float>(), 0);
  if (gradient.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor images, Convert(context.env(), context.input(1), DType::kFloat32));
  const auto* in = images.data<float>();
  context.ParallelFor(boxes.count(), 16 * boxes.crop_size(), [&](int64_t begin, int64_t end) {
    for (int64_t box = begin; box < end; ++box) {
      const auto along = [&](int axis) {
        return DifferentiableCropAxis(boxes.Corners(box, axis), images.dim(axis),
                                      gradient.dim(axis));
      };
      const DifferentiableCropAxis rows = along(kRowAxis);
      const DifferentiableCropAxis columns = along(kColumnAxis);
      float* edges = context.output(0).mutable_data<float>() + 4 * box;
      const auto add_slopes = [&](int64_t offset, const Boxes::Pixel& pixel) {
        float downwards = 0;
        float across = 0;
        for (int64_t c = 0; c < boxes.channels(); ++c) {
          const float top_left = in[pixel.top_left + c];
          const float top_right = in[pixel.top_right + c];
          const float bottom_left = in[pixel.bottom_left + c];
          const float bottom_right = in[pixel.bottom_right + c];
          const float weight = gradient.data<float>()[offset + c];
          downwards +=
              weight * pixel.column.Blend(bottom_left - top_left, bottom_right - top_right);
          across += weight * pixel.row.Blend(top_right - top_left, bottom_right - bottom_left);
        }
        rows.AddSlope(pixel.y, downwards, edges);
        columns.AddSlope(pixel.x, across, edges + 1);
      };
      boxes.ForEachPixel(box, rows, columns, /*is_nearest=*/false, add_slopes);
    }
  });
  return absl::OkStatus();
}

KernelFactory WithCropParams(absl::Status (*run)(const CropParams&, KernelContext&)) {
  return [run](const OpContext& op) {
    CropParams params{.is_nearest = op.attrs().String("method") == "nearest"};
    if (op.attrs().Has("extrapolation_value"))
      params.outside_value = op.attrs().Float("extrapolation_value");
    return MakeKernel(run, params);
  };
}

}  // namespace

void AddWarpCropKernels(KernelRegistry& kernels) {
  kernels.Add("CropAndResize", WithCropParams(Crop));
  kernels.Add("CropAndResizeGradImage", WithCropParams(ImageGradient));
  kernels.Add("CropAndResizeGradBoxes", BoxGradient);
}

}  // namespace partita
