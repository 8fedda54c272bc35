#include "formats/image/bmp.h"

#include <cstdlib>

#include "formats/image/image.h"
#include "formats/io/bytes.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {

absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes, int channels, Allocator& allocator) {
  constexpr size_t kLeastHeader = 32;
  if (bytes.size() < kLeastHeader) return InvalidArgument("the BMP ends within its header");
  const int64_t start = *ByteReader(bytes.substr(10)).Fixed<uint32_t>();
  const int64_t width = *ByteReader(bytes.substr(18)).Fixed<int32_t>();
  // Rows run upwards unless this is negative.
  const int64_t signed_height = *ByteReader(bytes.substr(22)).Fixed<int32_t>();
  const int bits = *ByteReader(bytes.substr(28)).Fixed<uint16_t>();
  const int64_t height = std::abs(signed_height);
  RETURN_IF_ERROR(CheckImageSize(height, width));
  if (bits != 8 && bits != 24 && bits != 32)
    return InvalidArgument("the BMP has ", bits, " bits a pixel; only 8, 24 and 32 can be read");
  const int stored = bits / 8;
  const int64_t pitch = (width * stored + 3) / 4 * 4;
  if (start + height * pitch != std::ssize(bytes)) {
    return InvalidArgument("the BMP has ", bytes.size(), " bytes, but its header calls for ",
                           start + height * pitch);
  }

  if (channels == 0) channels = stored;
  ASSIGN_OR_RETURN(Tensor image,
                   Tensor::Allocate(allocator, DType::kUInt8, {height, width, channels}));
  auto* out = image.mutable_data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    PollInterrupt(8 * width);
    const char* pixel = bytes.data() + start + (signed_height < 0 ? y : height - 1 - y) * pitch;
    for (int64_t x = 0; x < width; ++x, pixel += stored) {
      // Blue comes first in the file.
      for (int c = 0; c < std::min(channels, 3); ++c) *out++ = pixel[stored == 1 ? 0 : 2 - c];
      if (channels == 4) *out++ = stored == 4 ? pixel[3] : 255;
    }
  }
  return image;
}

}  // namespace partita
