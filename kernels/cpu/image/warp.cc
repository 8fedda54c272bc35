// Kernels for ImageProjectiveTransform and ExtractGlimpse.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// A fill mode maps a coordinate outside [0, length - 1] to the one that is read instead. The
// periods are counted as TensorFlow counts them.
using FillMode = float (*)(float place, float length);

float Unmoved(float place, float /*length*/) { return place; }

float ToEdge(float place, float length) { return std::min(std::max(place, 0.0F), length - 1); }

float Reflected(float place, float length) {
  const float period = 2 * length;
  place -= period * std::trunc(place / period);
  if (place < 0) {
    place = place < -length ? place + period : -place - 1;
  } else if (place >= length) {
    place = period - place - 1;
  }
  return ToEdge(place, length);
}

float Wrapped(float place, float length) {
  if (length <= 1) return 0;
  const float turns = std::trunc(place / (length - 1)) - (place < 0 ? 1 : 0);
  return ToEdge(place - length * turns, length);
}

struct Projection {
  FillMode fill_mode = Unmoved;
  bool is_bilinear = false;
};

// One image, surrounded by a constant pixel without end.
class PaddedImage {
 public:
  PaddedImage(const Tensor& images, int64_t index, const Tensor& outside)
      : height_(images.dim(1)),
        width_(images.dim(2)),
        pixel_bytes_(outside.byte_size()),
        pixels_(images.data() + index * height_ * width_ * pixel_bytes_),
        outside_(outside.data()) {}

  // The coordinates are whole numbers, or not finite.
  const std::byte* At(float y, float x) const {
    constexpr auto kFar = static_cast<float>(Shape::kMaxElements);
    if (!(y >= 0 && y < kFar && x >= 0 && x < kFar)) return outside_;
    const auto row = static_cast<int64_t>(y);
    const auto column = static_cast<int64_t>(x);
    if (row >= height_ || column >= width_) return outside_;
    return pixels_ + (row * width_ + column) * pixel_bytes_;
  }

  // Interpolates bilinearly. The image must be of floats.
  void Interpolate(float y, float x, std::span<float> pixel) const {
    const float top = std::floor(y);
    const float left = std::floor(x);
    const float bottom = top + 1;
    const float right = left + 1;
    const auto* top_left = reinterpret_cast<const float*>(At(top, left));
    const auto* top_right = reinterpret_cast<const float*>(At(top, right));
    const auto* bottom_left = reinterpret_cast<const float*>(At(bottom, left));
    const auto* bottom_right = reinterpret_cast<const float*>(At(bottom, right));
    for (size_t c = 0; c < pixel.size(); ++c) {
      const float above = (right - x) * top_left[c] + (x - left) * top_right[c];
      const float below = (right - x) * bottom_left[c] + (x - left) * bottom_right[c];
      pixel[c] = (bottom - y) * above + (y - top) * below;
    }
  }

 private:
  int64_t height_;
  int64_t width_;
  int64_t pixel_bytes_;
  const std::byte* pixels_;
  const std::byte* outside_;
};

// A pixel of the fill value, rounded to the images' dtype and then converted to `dtype`.
absl::StatusOr<Tensor> FillPixel(const KernelContext& context, DType dtype) {
  const Tensor& images = context.input(0);
  ASSIGN_OR_RETURN(Tensor pixel, context.Allocate(DType::kFloat32, {images.dim(3)}));
  std::ranges::fill(pixel.mutable_values<float>(),
                    context.num_inputs() > 3 ? context.input(3).scalar<float>() : 0);
  ASSIGN_OR_RETURN(pixel, ConvertClamped(context.env(), pixel, images.dtype()));
  return Convert(context.env(), pixel, dtype);
}

// The transform maps coordinates in the output to coordinates in the input.
absl::Status Project(const Projection& projection, KernelContext& context) {
  const DType dtype = projection.is_bilinear ? DType::kFloat32 : context.output_dtype(0);
  ASSIGN_OR_RETURN(const Tensor images, Convert(context.env(), context.input(0), dtype));
  ASSIGN_OR_RETURN(const Tensor fill, FillPixel(context, dtype));
  Tensor output = context.output(0);
  if (output.dtype() != dtype) {
    ASSIGN_OR_RETURN(output, context.Allocate(dtype, output.shape()));
  }
  const Tensor& transforms = context.input(1);
  const int64_t height = output.dim(1);
  const int64_t width = output.dim(2);
  const auto pixel_bytes = static_cast<int64_t>(fill.byte_size());
  const auto bring_inside = [&](float place, int axis) {
    const auto length = static_cast<float>(images.dim(axis));
    return place >= 0 && place <= length - 1 ? place : projection.fill_mode(place, length);
  };
  const auto project_row = [&](int64_t row) {
    const PaddedImage image(images, row / height, fill);
    const float* t = transforms.data<float>() + 8 * (row / height % transforms.dim(0));
    const auto y = static_cast<float>(row % height);
    std::byte* pixel = output.mutable_data() + row * width * pixel_bytes;
    for (int64_t column = 0; column < width; ++column, pixel += pixel_bytes) {
      const auto x = static_cast<float>(column);
      const float divisor = t[6] * x + t[7] * y + 1;
      const float source_x = bring_inside((t[0] * x + t[1] * y + t[2]) / divisor, 2);
      const float source_y = bring_inside((t[3] * x + t[4] * y + t[5]) / divisor, 1);
      if (divisor == 0) {
        CopyBytes(fill.data(), pixel, pixel_bytes);
      } else if (projection.is_bilinear) {
        image.Interpolate(source_y, source_x,
                          std::span(reinterpret_cast<float*>(pixel), fill.size()));
      } else {
        CopyBytes(image.At(std::round(source_y), std::round(source_x)), pixel, pixel_bytes);
      }
    }
  };
  context.ParallelFor(output.dim(0) * height, width * (60 + pixel_bytes),
                      [&](int64_t begin, int64_t end) {
                        for (int64_t row = begin; row < end; ++row) project_row(row);
                      });
  if (dtype == context.output_dtype(0)) return absl::OkStatus();
  ASSIGN_OR_RETURN(context.output(0),
                   ConvertClamped(context.env(), output, context.output_dtype(0)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeProjection(const OpContext& op) {
  Projection projection{.is_bilinear = op.attrs().String("interpolation") == "BILINEAR"};
  const std::string& mode = op.attrs().String("fill_mode");
  if (mode == "NEAREST") projection.fill_mode = ToEdge;
  if (mode == "REFLECT") projection.fill_mode = Reflected;
  if (mode == "WRAP") projection.fill_mode = Wrapped;
  return MakeKernel(Project, projection);
}

enum class Noise { kZero, kUniform, kGaussian };

struct GlimpseParams {
  RandomSource source;
  Noise noise = Noise::kZero;
  bool is_normalized = false;
  bool is_centered = false;
  // In the first version an offset is always that of the glimpse's middle.
  bool is_first_version = false;
};

// The glimpse's first row or column, which may lie outside the image.
int64_t GlimpseStart(const GlimpseParams& params, float offset, int64_t length, int64_t size) {
  const bool spans_two = params.is_first_version || params.is_normalized;
  const auto extent = static_cast<float>(length);
  if (params.is_normalized) offset *= extent;
  if (params.is_centered) offset = (spans_two ? offset / 2 : offset) + extent / 2;
  if (params.is_first_version || (params.is_normalized && params.is_centered))
    offset -= static_cast<float>(size) / 2;
  return std::clamp(ClampedCast<int64_t>(offset), -size, length);
}

// Uniform noise covers the range of the image's values. Gaussian noise has the mean and deviation
// of each channel.
void FillWithNoise(Noise noise, std::span<const float> image, int64_t channels, RandomWords& words,
                   std::span<float> glimpse) {
  if (noise == Noise::kZero || image.empty())
    return InterruptibleClear(glimpse.data(), glimpse.size_bytes());
  const size_t stride = noise == Noise::kGaussian ? channels : 1;
  for (size_t channel = 0; channel < stride; ++channel) {
    float least = image[channel];
    float most = least;
    double sum = 0;
    double squares = 0;
    for (size_t i = channel; i < image.size(); i += stride) {
      PollInterrupt();
      least = std::min(least, image[i]);
      most = std::max(most, image[i]);
      sum += image[i];
      squares += double{image[i]} * image[i];
    }
    const double count = static_cast<double>(image.size()) / stride;
    const double mean = sum / count;
    const double deviation = std::sqrt(std::max(squares / count - mean * mean, 0.0));
    for (size_t i = channel; i < glimpse.size(); i += stride) {
      PollInterrupt();
      if (noise == Noise::kUniform) {
        glimpse[i] = least + words.Uniform<float>() * (most - least);
      } else {
        const std::array<uint32_t, 2> bits = {words.Next(), words.Next()};
        const auto value = static_cast<float>(mean + deviation * NormalPair<float>(bits.data())[0]);
        glimpse[i] = std::min(std::max(value, least), most);
      }
    }
  }
}

absl::Status Glimpse(const GlimpseParams& params, KernelContext& context) {
  const Tensor& images = context.input(0);
  Tensor& output = context.output(0);
  if (output.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Philox generator, params.source.ForWords(context, 2 * output.size()));
  RandomWords words(generator);
  const int64_t channels = images.dim(3);
  const int64_t image_size = images.shape().Product(1, 4);
  const int64_t glimpse_size = output.shape().Product(1, 4);
  for (int64_t i = 0; i < images.dim(0); ++i) {
    const std::span image = images.values<float>().subspan(i * image_size, image_size);
    const std::span glimpse =
        output.mutable_values<float>().subspan(i * glimpse_size, glimpse_size);
    const float* offset = context.input(2).data<float>() + 2 * i;
    const int64_t top = GlimpseStart(params, offset[0], images.dim(1), output.dim(1));
    const int64_t left = GlimpseStart(params, offset[1], images.dim(2), output.dim(2));
    const int64_t first_row = std::max<int64_t>(top, 0);
    const int64_t first_column = std::max<int64_t>(left, 0);
    const int64_t rows = std::min(top + output.dim(1), images.dim(1)) - first_row;
    const int64_t columns = std::min(left + output.dim(2), images.dim(2)) - first_column;
    if (rows < output.dim(1) || columns < output.dim(2))
      FillWithNoise(params.noise, image, channels, words, glimpse);
    for (int64_t y = first_row; columns > 0 && y < first_row + rows; ++y) {
      PollInterrupt(columns * channels);
      std::copy_n(&image[(y * images.dim(2) + first_column) * channels], columns * channels,
                  &glimpse[((y - top) * output.dim(2) + first_column - left) * channels]);
    }
  }
  return absl::OkStatus();
}

Noise NoiseOf(const Attrs& attrs) {
  const std::string& name = attrs.String("noise");
  if (name == "zero") return Noise::kZero;
  return name == "uniform" || attrs.Bool("uniform_noise") ? Noise::kUniform : Noise::kGaussian;
}

absl::StatusOr<Kernel> MakeGlimpse(const OpContext& op) {
  ASSIGN_OR_RETURN(RandomSource source, RandomSource::Of(op));
  return MakeKernel(Glimpse, {.source = std::move(source),
                              .noise = NoiseOf(op.attrs()),
                              .is_normalized = op.attrs().Bool("normalized"),
                              .is_centered = op.attrs().Bool("centered"),
                              .is_first_version = op.name() == "ExtractGlimpse"});
}

}  // namespace

void AddWarpKernels(KernelRegistry& kernels) {
  for (const char* name : {"ImageProjectiveTransformV2", "ImageProjectiveTransformV3"})
    kernels.Add(name, MakeProjection);
  for (const char* name : {"ExtractGlimpse", "ExtractGlimpseV2"}) kernels.Add(name, MakeGlimpse);
}

}  // namespace partita
