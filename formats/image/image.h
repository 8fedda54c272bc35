// What the image codecs share. Decoders give [height, width, channels], allocate nothing of a size
// that the file chooses except from the allocator's budget, and print nothing.

#ifndef PARTITA_FORMATS_IMAGE_IMAGE_H_
#define PARTITA_FORMATS_IMAGE_IMAGE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace partita {

enum class ImageFormat { kUnknown, kJpeg, kPng, kGif, kBmp };

// By the first bytes.
ImageFormat ImageFormatOf(std::string_view bytes);
std::string_view ImageFormatName(ImageFormat format);

// Fails for an image that is empty, or that would take a small file minutes to describe.
absl::Status CheckImageSize(int64_t height, int64_t width);

}  // namespace partita

#endif  // PARTITA_FORMATS_IMAGE_IMAGE_H_
