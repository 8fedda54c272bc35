// Kernels for the DrawBoundingBoxes and SampleDistortedBoundingBox ops.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// A rectangle whose edges are given in pixels.
struct Rectangle {
  // Converts a box whose corners are fractions of the height and width.
  static Rectangle Scaled(const float* box, int64_t height, int64_t width) {
    const auto scaled = [](float fraction, int64_t length) {
      return ClampedCast<int64_t>(fraction * static_cast<float>(length));
    };
    return {scaled(box[0], height), scaled(box[1], width), scaled(box[2], height),
            scaled(box[3], width)};
  }

  Rectangle Within(const Rectangle& other) const {
    return {std::max(top, other.top), std::max(left, other.left), std::min(bottom, other.bottom),
            std::min(right, other.right)};
  }
  bool IsInverted() const { return top > bottom || left > right; }
  float Area() const { return static_cast<float>((bottom - top) * (right - left)); }

  int64_t top = 0;
  int64_t left = 0;
  int64_t bottom = 0;
  int64_t right = 0;
};

// The colours that the boxes cycle through, one in each row, in the images' dtype.
absl::StatusOr<Tensor> Palette(const KernelContext& context) {
  const Tensor& images = context.input(0);
  if (context.num_inputs() > 2 && context.input(2).size() > 0)
    return Convert(context.env(), context.input(2), images.dtype());
  if (images.dim(3) == 1) return Convert(context.env(), Tensor::Of({1, 1}, {1.0F}), images.dtype());
  const Tensor colors = Tensor::Of<float>({10, 4}, {1,   1,   0,   1,    // yellow
                                                    0,   0,   1,   1,    // blue
                                                    1,   0,   0,   1,    // red
                                                    0,   1,   0,   1,    // green
                                                    0.5, 0,   0.5, 1,    // purple
                                                    0.5, 0.5, 0,   1,    // olive
                                                    0.5, 0,   0,   1,    // dark red
                                                    0,   0,   0.5, 1,    // dark blue
                                                    0,   1,   1,   1,    // cyan
                                                    1,   0,   1,   1});  // magenta
  return Convert(context.env(), colors, images.dtype());
}

// Only what lies inside the image is drawn. Here a rectangle includes its bottom and right.
absl::Status DrawBoxes(KernelContext& context) {
  const Tensor& boxes = context.input(1);
  Tensor& canvas = context.output(0);
  InterruptibleCopy(canvas.dtype(), context.input(0).data(), canvas.mutable_data(), canvas.size());
  ASSIGN_OR_RETURN(const Tensor palette, Palette(context));
  const size_t element_bytes = DTypeSize(canvas.dtype());
  const size_t pixel_bytes = canvas.dim(3) * element_bytes;
  const Rectangle whole{0, 0, canvas.dim(1) - 1, canvas.dim(2) - 1};
  for (int64_t i = 0; i < boxes.size() / 4; ++i) {
    PollInterrupt();
    const auto box = Rectangle::Scaled(boxes.data<float>() + 4 * i, whole.bottom, whole.right);
    if (box.IsInverted()) continue;
    const int64_t first_row = i / boxes.dim(1) * canvas.dim(1);
    const std::byte* color =
        palette.data() + i % boxes.dim(1) % palette.dim(0) * palette.dim(1) * element_bytes;
    for (const Rectangle& side : {Rectangle{box.top, box.left, box.top, box.right},
                                  Rectangle{box.bottom, box.left, box.bottom, box.right},
                                  Rectangle{box.top, box.left, box.bottom, box.left},
                                  Rectangle{box.top, box.right, box.bottom, box.right}}) {
      const Rectangle line = side.Within(whole);
      for (int64_t y = line.top; y <= line.bottom; ++y) {
        std::byte* row = canvas.mutable_data() + (first_row + y) * canvas.dim(2) * pixel_bytes;
        for (int64_t x = line.left; x <= line.right; ++x) {
          PollInterrupt();
          std::copy_n(color, pixel_bytes, row + x * pixel_bytes);
        }
      }
    }
  }
  return absl::OkStatus();
}

struct DistortedCropParams {
  RandomSource source;
  std::vector<float> aspect_ratios;
  std::vector<float> areas;
  int64_t attempts = 0;
  // This is used by the version in which min_object_covered is an attribute.
  float least_covered = 0;
};

// A crop whose width is `ratio` times its height. The roundings and the order of the draws are
// TensorFlow's, so that one seed gives one crop.
std::optional<Rectangle> RandomCrop(const Rectangle& image, std::span<const float> areas,
                                    float ratio, RandomWords& words) {
  if (!(ratio > 0) || image.Area() == 0 || areas[0] > areas[1]) return std::nullopt;
  const auto rounded = [](float value) -> int64_t {
    return ClampedCast<int32_t>(std::rint(value));
  };
  const auto width_at = [&](int64_t height) { return rounded(static_cast<float>(height) * ratio); };
  const float least_area = areas[0] * image.right * image.bottom;
  const float most_area = areas[1] * image.right * image.bottom;
  int64_t tallest = rounded(std::sqrt(most_area / ratio));
  if (width_at(tallest) > image.right) {
    tallest = ClampedCast<int32_t>((image.right + 0.5 - 1e-7) / ratio);
    if (width_at(tallest) > image.right) --tallest;
  }
  tallest = std::min(tallest, image.bottom);
  int64_t height = std::min(rounded(std::sqrt(least_area / ratio)), tallest);
  if (height < tallest) height += words.Below<uint32_t>(tallest - height + 1);
  const auto area = [&] { return static_cast<float>(height * width_at(height)); };
  if (area() < least_area) ++height;
  if (area() > most_area) --height;
  const int64_t width = width_at(height);
  if (area() < least_area || area() > most_area || height <= 0 || height > image.bottom ||
      width <= 0 || width > image.right) {
    return std::nullopt;
  }
  const auto offset = [&](int64_t room) { return room > 0 ? words.Below<uint32_t>(room) : 0; };
  const int64_t top = offset(image.bottom - height);
  const int64_t left = offset(image.right - width);
  return Rectangle{top, left, top + height, left + width};
}

// Whether the crop holds that fraction of some box. With no boxes, the image counts as one.
bool CoversAnObject(const Rectangle& crop, const Rectangle& image, std::span<const float> boxes,
                    float fraction) {
  const auto covers = [&](const Rectangle& object) {
    const Rectangle shared = object.Within(crop);
    return object.Area() >= 1 &&
           (shared.IsInverted() ? 0 : shared.Area()) / object.Area() >= fraction;
  };
  for (size_t i = 0; i < boxes.size(); i += 4) {
    if (covers(Rectangle::Scaled(&boxes[i], image.bottom, image.right))) return true;
  }
  return boxes.empty() && covers(image);
}

// Returns the whole image if no attempt succeeds.
absl::StatusOr<Rectangle> ChooseCrop(const DistortedCropParams& params, const Rectangle& image,
                                     KernelContext& context) {
  const std::span<const float> boxes = context.input(1).values<float>();
  if (!std::ranges::all_of(boxes, [](float place) { return place >= 0 && place <= 1; }))
    return InvalidArgument("the corners of the boxes must be from 0 to 1");
  const float least_covered =
      context.num_inputs() > 2 ? context.input(2).scalar<float>() : params.least_covered;
  if (!(least_covered >= 0))
    return InvalidArgument("min_object_covered is ", least_covered, ", but must not be negative");
  ASSIGN_OR_RETURN(const Philox generator, params.source.ForBlocks(context, params.attempts));
  RandomWords words(generator);
  const std::vector<float>& ratios = params.aspect_ratios;
  for (int64_t attempt = 0; attempt < params.attempts; ++attempt) {
    PollInterrupt(4 * std::ssize(boxes));
    const float ratio = words.Uniform<float>() * (ratios[1] - ratios[0]) + ratios[0];
    const std::optional<Rectangle> crop = RandomCrop(image, params.areas, ratio, words);
    if (crop && CoversAnObject(*crop, image, boxes, least_covered)) return *crop;
  }
  return image;
}

absl::Status SampleCrop(const DistortedCropParams& params, KernelContext& context) {
  const int64_t height = IntegerAt(context.input(0), 0);
  const int64_t width = IntegerAt(context.input(0), 1);
  if (std::min(height, width) < 0 || !std::in_range<int32_t>(std::max(height, width)))
    return InvalidArgument("an image cannot be ", height, " by ", width);
  ASSIGN_OR_RETURN(const Rectangle crop, ChooseCrop(params, {0, 0, height, width}, context));
  // The arguments of a Slice that keeps every channel.
  const std::array<Tensor, 2> slice = {
      Tensor::Of<int64_t>({3}, {crop.top, crop.left, 0}),
      Tensor::Of<int64_t>({3}, {crop.bottom - crop.top, crop.right - crop.left, -1})};
  for (const int i : {0, 1}) {
    ASSIGN_OR_RETURN(context.output(i), Convert(context.env(), slice[i], context.output_dtype(i)));
  }
  auto* box = context.output(2).mutable_data<float>();
  box[0] = static_cast<float>(crop.top) / height;
  box[1] = static_cast<float>(crop.left) / width;
  box[2] = static_cast<float>(crop.bottom) / height;
  box[3] = static_cast<float>(crop.right) / width;
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeSampleCrop(const OpContext& op) {
  // The attempts are limited because the stateless op may be constant-folded, which cannot be
  // cancelled.
  constexpr int64_t kMostAttempts = 1 << 20;
  const Attrs& attrs = op.attrs();
  ASSIGN_OR_RETURN(RandomSource source, RandomSource::Of(op));
  return MakeKernel(SampleCrop,
                    {.source = std::move(source),
                     .aspect_ratios = attrs.Floats("aspect_ratio_range"),
                     .areas = attrs.Floats("area_range"),
                     .attempts = std::min(attrs.Int("max_attempts"), kMostAttempts),
                     .least_covered = op.num_inputs() > 2 ? 0 : attrs.Float("min_object_covered")});
}

}  // namespace

void AddBoxesKernels(KernelRegistry& kernels) {
  for (const char* name : {"DrawBoundingBoxes", "DrawBoundingBoxesV2"})
    kernels.Add(name, DrawBoxes);
  for (const char* name : {"SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2",
                           "StatelessSampleDistortedBoundingBox"}) {
    kernels.Add(name, MakeSampleCrop);
  }
}

}  // namespace partita
