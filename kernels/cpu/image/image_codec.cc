// Kernels for DecodeImage and the ops that decode or encode one image format. The codecs themselves
// are in formats/image.

#include <algorithm>
#include <limits>
#include <vector>

#include "formats/image/bmp.h"
#include "formats/image/gif.h"
#include "formats/image/image.h"
#include "formats/image/jpeg.h"
#include "formats/image/png.h"
#include "kernels/cpu/common/try_parallel_for.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// What an op does with the frames of a GIF.
enum class Frames {
  // The result has an axis for frames, whatever the format.
  kAlwaysStacked,
  kStackedIfGif,
  kFirst,
  kOnlyOne,
};

// As in TensorFlow, most ops also accept formats other than the one in their name, and models rely
// on that.
struct DecodeParams {
  std::vector<ImageFormat> formats = {ImageFormat::kJpeg, ImageFormat::kPng, ImageFormat::kGif};
  Frames frames = Frames::kOnlyOne;
  int channels = 0;
  JpegDecoding jpeg;
};

absl::Status CheckFormat(const DecodeParams& params, ImageFormat format) {
  if (format == ImageFormat::kUnknown)
    return InvalidArgument("the contents are not a JPEG, PNG, GIF or BMP file");
  if (std::ranges::count(params.formats, format) == 0)
    return InvalidArgument("this op cannot decode a ", ImageFormatName(format),
                           "; use DecodeImage");
  const bool lacks_grey = format == ImageFormat::kGif || format == ImageFormat::kBmp;
  const bool lacks_alpha = format == ImageFormat::kGif || format == ImageFormat::kJpeg;
  if ((params.channels == 1 && lacks_grey) || (params.channels == 4 && lacks_alpha)) {
    return InvalidArgument("a ", ImageFormatName(format), " cannot be decoded to ", params.channels,
                           " channels");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> DecodeFrames(Frames frames, std::string_view bytes, Allocator& allocator) {
  ASSIGN_OR_RETURN(Tensor images, DecodeGif(bytes, frames == Frames::kFirst, allocator));
  if (frames == Frames::kAlwaysStacked || frames == Frames::kStackedIfGif) return images;
  if (images.dim(0) > 1)
    return InvalidArgument("the GIF has ", images.dim(0), " frames; use DecodeGif or DecodeImage");
  return images.Reshaped(images.shape().From(1));
}

absl::StatusOr<Tensor> DecodeAs(ImageFormat format, const DecodeParams& params,
                                const KernelContext& context) {
  const auto& bytes = context.input(0).scalar<std::string>();
  Allocator& allocator = context.allocator();
  if (format == ImageFormat::kGif) return DecodeFrames(params.frames, bytes, allocator);
  if (format == ImageFormat::kBmp) return DecodeBmp(bytes, params.channels, allocator);
  if (format == ImageFormat::kPng)
    return DecodePng(bytes, params.channels, context.output_dtype(0) != DType::kUInt8, allocator);
  JpegDecoding options = params.jpeg;
  options.channels = params.channels;
  if (context.num_inputs() > 1) {
    const auto* window = context.input(1).data<int32_t>();
    options.crop = {window[0], window[1], window[2], window[3]};
  }
  return DecodeJpeg(bytes, options, allocator);
}

template <typename T>
void Multiply(Tensor& image, T factor) {
  T* samples = image.mutable_data<T>();
  InterruptibleFor(image.size(), 1, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) samples[i] *= factor;
  });
}

// Scales the samples to the range of the output's dtype. As in TensorFlow, a PNG's samples are
// stretched to all of uint16, also on the way to float, while other formats' are only shifted.
absl::StatusOr<Tensor> Widen(Tensor image, ImageFormat format, const KernelContext& context) {
  const DType dtype = context.output_dtype(0);
  const bool is_png = format == ImageFormat::kPng;
  if (image.dtype() == DType::kUInt8 && dtype != DType::kUInt8 &&
      (is_png || dtype == DType::kUInt16)) {
    ASSIGN_OR_RETURN(image, Convert(context.env(), image, DType::kUInt16));
    Multiply<uint16_t>(image, is_png ? 257 : 256);
  }
  if (dtype == DType::kFloat32) {
    ASSIGN_OR_RETURN(image, Convert(context.env(), image, dtype));
    Multiply<float>(image, 1.0F / (is_png ? 65535 : 255));
  }
  return image;
}

absl::Status Decode(const DecodeParams& params, KernelContext& context) {
  const ImageFormat format = ImageFormatOf(context.input(0).scalar<std::string>());
  RETURN_IF_ERROR(CheckFormat(params, format));
  ASSIGN_OR_RETURN(Tensor image, DecodeAs(format, params, context));
  if (params.frames == Frames::kAlwaysStacked && image.rank() == 3)
    image.Reshape(Shape(Join(Dims{1}, image.shape().dims())));
  ASSIGN_OR_RETURN(context.output(0), Widen(std::move(image), format, context));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeDecoder(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  DecodeParams params;
  if (attrs.Has("channels")) params.channels = static_cast<int>(attrs.Int("channels"));
  if (attrs.Has("ratio")) {
    params.jpeg = {.ratio = static_cast<int>(attrs.Int("ratio")),
                   .smooths_chroma = attrs.Bool("fancy_upscaling"),
                   .has_accurate_dct = attrs.String("dct_method") == "INTEGER_ACCURATE",
                   .recovers_truncated = attrs.Bool("try_recover_truncated"),
                   .least_fraction = attrs.Float("acceptable_fraction")};
  }
  if (op.name() == "DecodeAndCropJpeg") {
    params.formats = {ImageFormat::kJpeg};
  } else if (op.name() == "DecodeBmp") {
    params.formats = {ImageFormat::kBmp};
  } else if (op.name() == "DecodeGif") {
    params.channels = 3;
    params.frames = Frames::kAlwaysStacked;
  } else if (op.name() == "DecodeImage") {
    params.formats.push_back(ImageFormat::kBmp);
    params.frames = attrs.Bool("expand_animations") ? Frames::kStackedIfGif : Frames::kFirst;
  }
  return MakeKernel(Decode, std::move(params));
}

absl::Status ExtractJpegShape(KernelContext& context) {
  ASSIGN_OR_RETURN(const Shape shape, JpegShape(context.input(0).scalar<std::string>()));
  for (int axis = 0; axis < 3; ++axis) SetIntegerAt(context.output(0), axis, shape[axis]);
  return absl::OkStatus();
}

// The memory that an encoder may need for each byte of the image, including its result.
constexpr int64_t kEncoderBytes = 6;

absl::Status EncodeAsJpeg(JpegEncoding options, int64_t quality, KernelContext& context) {
  if (quality < 0 || quality > 100)
    return InvalidArgument("quality is ", quality, ", but must be from 0 to 100");
  options.quality = static_cast<int>(quality);
  RETURN_IF_ERROR(context.RequireMemory(context.input(0).size(), kEncoderBytes));
  ASSIGN_OR_RETURN(*context.output(0).mutable_data<std::string>(),
                   EncodeJpeg(context.input(0), options));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeJpegEncoder(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  const JpegEncoding options{.is_progressive = attrs.Bool("progressive"),
                             .optimizes_size = attrs.Bool("optimize_size"),
                             .downsamples_chroma = attrs.Bool("chroma_downsampling"),
                             .density_is_per_inch = attrs.String("density_unit") == "in",
                             .x_density = static_cast<uint16_t>(attrs.Int("x_density")),
                             .y_density = static_cast<uint16_t>(attrs.Int("y_density")),
                             .xmp = attrs.String("xmp_metadata")};
  return [options, quality = attrs.Int("quality")](KernelContext& context) {
    return EncodeAsJpeg(options, quality, context);
  };
}

absl::Status EncodeAsJpegOfQuality(KernelContext& context) {
  return EncodeAsJpeg({}, context.input(1).scalar<int32_t>(), context);
}

absl::Status EncodeAsPngs(const int& compression, KernelContext& context) {
  constexpr int64_t kSampleCost = 100;
  const Tensor& images = context.input(0);
  const Shape shape = images.shape().From(images.rank() - 3);
  const int64_t size = shape.num_elements();
  const std::span<std::string> files = context.output(0).mutable_values<std::string>();
  RETURN_IF_ERROR(CheckImageSize(shape[0], shape[1]));
  RETURN_IF_ERROR(context.RequireMemory(static_cast<int64_t>(images.byte_size()), kEncoderBytes));
  return TryParallelFor(
      context.runner(), std::ssize(files), kSampleCost * size, [&](int64_t i) -> absl::Status {
        ASSIGN_OR_RETURN(files[i], EncodePng(images.View(i * size, shape), compression));
        return absl::OkStatus();
      });
}

absl::StatusOr<Kernel> MakePngEncoder(const OpContext& op) {
  return MakeKernel(EncodeAsPngs, static_cast<int>(op.attrs().Int("compression")));
}

}  // namespace

void AddImageCodecKernels(KernelRegistry& kernels) {
  for (const char* name :
       {"DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeImage"}) {
    kernels.Add(name, MakeDecoder);
  }
  kernels.Add("ExtractJpegShape", ExtractJpegShape);
  kernels.Add("EncodeJpeg", MakeJpegEncoder);
  kernels.Add("EncodeJpegVariableQuality", EncodeAsJpegOfQuality);
  kernels.Add("EncodePng", MakePngEncoder);
}

}  // namespace partita
