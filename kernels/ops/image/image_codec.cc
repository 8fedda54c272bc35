// DecodeImage, the ops that decode JPEG, PNG, GIF and BMP files, and EncodeJpeg and EncodePng.

#include <bit>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status DecodeShape(OpContext& op) {
  const Attrs& attrs = op.attrs();
  const int64_t channels = attrs.Has("channels") ? attrs.Int("channels") : 0;
  if (channels < 0 || channels == 2 || channels > 4)
    return InvalidArgument("channels is ", channels, ", but must be 0, 1, 3 or 4");
  const int64_t ratio = attrs.Has("ratio") ? attrs.Int("ratio") : 1;
  if (ratio > 8 || ratio < 1 || !std::has_single_bit<uint64_t>(ratio))
    return InvalidArgument("ratio is ", ratio, ", but must be 1, 2, 4 or 8");
  if (op.num_inputs() > 1) RETURN_IF_ERROR(op.RequireShape(1, {4}));
  return op.RequireRank(0, 0);
}

absl::Status JpegSizeShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 0));
  return op.SetOutput(0, {3});
}

absl::Status EncodeJpegShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 3));
  if (op.num_inputs() > 1) RETURN_IF_ERROR(op.RequireRank(1, 0));
  const int64_t channels = op.shape(0)[2];
  if (channels != 1 && channels != 3)
    return InvalidArgument("a JPEG has 1 or 3 channels, but the image has ", channels);
  if (op.attrs().Has("format")) {
    const std::string& format = op.attrs().String("format");
    if (!format.empty() && (format == "rgb") != (channels == 3))
      return InvalidArgument("the format '", format, "' does not have ", channels, " channels");
  }
  return ScalarOutputs(op);
}

absl::Status EncodePngShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 3));
  const int64_t compression = op.attrs().Int("compression");
  if (compression < -1 || compression > 9)
    return InvalidArgument("compression is ", compression, ", but must be from -1 to 9");
  const int64_t channels = op.shape(0)[-1];
  if (channels < 1 || channels > 4)
    return InvalidArgument("a PNG has 1 to 4 channels, but the image has ", channels);
  return op.SetOutput(0, op.shape(0).Sub(0, op.rank(0) - 3));
}

}  // namespace

void AddImageCodecOps(OpRegistry& ops) {
  constexpr std::string_view kToBytes = "contents: string -> image: uint8";
  constexpr std::string_view kToDType = "contents: string -> image: dtype";
  constexpr std::string_view kJpeg =
      "channels: int = 0; ratio: int = 1; fancy_upscaling: bool = true; "
      "try_recover_truncated: bool = false; acceptable_fraction: float = 1; "
      "dct_method: ''|'INTEGER_FAST'|'INTEGER_ACCURATE' = ''";
  ops.Add("DecodeJpeg", kToBytes, kJpeg, DecodeShape);
  ops.Add("DecodeAndCropJpeg", "contents: string, crop_window: int32 -> image: uint8", kJpeg,
          DecodeShape);
  ops.Add("DecodePng", kToDType, "channels: int = 0; dtype: uint8|uint16 = uint8", DecodeShape);
  ops.Add("DecodeGif", kToBytes, "", DecodeShape);
  ops.Add("DecodeBmp", kToBytes, "channels: int = 0", DecodeShape);
  ops.Add("DecodeImage", kToDType,
          "channels: int = 0; dtype: uint8|uint16|float32 = uint8; expand_animations: bool = true",
          DecodeShape);
  ops.Add("ExtractJpegShape", "contents: string -> image_shape: output_type",
          "output_type: index = int32", JpegSizeShape);

  ops.Add("EncodeJpeg", "image: uint8 -> contents: string",
          "format: ''|'grayscale'|'rgb' = ''; quality: int = 95; progressive: bool = false; "
          "optimize_size: bool = false; chroma_downsampling: bool = true; "
          "density_unit: 'in'|'cm' = 'in'; x_density: int = 300; y_density: int = 300; "
          "xmp_metadata: string = ''",
          EncodeJpegShape);
  ops.Add("EncodeJpegVariableQuality", "images: uint8, quality: int32 -> contents: string", "",
          EncodeJpegShape);
  ops.Add("EncodePng", "image: T -> contents: string",
          "compression: int = -1; T: uint8|uint16 = uint8", EncodePngShape);
}

}  // namespace partita
