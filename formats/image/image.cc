#include "formats/image/image.h"

#include "tensor/errors.h"

namespace partita {

ImageFormat ImageFormatOf(std::string_view bytes) {
  if (bytes.starts_with("\xff\xd8\xff")) return ImageFormat::kJpeg;
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return ImageFormat::kPng;
  if (bytes.starts_with("GIF8")) return ImageFormat::kGif;
  if (bytes.starts_with("BM")) return ImageFormat::kBmp;
  return ImageFormat::kUnknown;
}

std::string_view ImageFormatName(ImageFormat format) {
  switch (format) {
    case ImageFormat::kJpeg:
      return "JPEG";
    case ImageFormat::kPng:
      return "PNG";
    case ImageFormat::kGif:
      return "GIF";
    case ImageFormat::kBmp:
      return "BMP";
    case ImageFormat::kUnknown:
      break;
  }
  return "unknown";
}

absl::Status CheckImageSize(int64_t height, int64_t width) {
  constexpr int64_t kMostPixels = (int64_t{1} << 29) - 1;
  if (height > 0 && width > 0 && height <= kMostPixels / width) return absl::OkStatus();
  return InvalidArgument("an image must have from 1 to ", kMostPixels, " pixels, but this is ",
                         height, " by ", width);
}

}  // namespace partita
