// Code that the image codecs share. Each decoder returns a tensor of [height, width, channels] and
// prints nothing. Any allocation whose size comes from the file is checked against the allocator's
// budget.

#ifndef PARTITA_FORMATS_IMAGE_IMAGE_H_
#define PARTITA_FORMATS_IMAGE_IMAGE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace partita {

enum class ImageFormat { kUnknown, kJpeg, kPng, kGif, kBmp };

// Recognises the format by its magic bytes.
ImageFormat ImageFormatOf(std::string_view bytes);
std::string_view ImageFormatName(ImageFormat format);

// Fails for an image that is empty or implausibly large, since a small file could otherwise take
// minutes to decode.
absl::Status CheckImageSize(int64_t height, int64_t width);

}  // namespace partita

#endif  // PARTITA_FORMATS_IMAGE_IMAGE_H_
