#ifndef PARTITA_FORMATS_IMAGE_PNG_H_
#define PARTITA_FORMATS_IMAGE_PNG_H_

#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// `channels` is from 1 to 4, or 0 for as many as the file has. The result is uint16 if the file
// has 16 bits a sample and `keeps_16_bits` is set, and otherwise uint8.
absl::StatusOr<Tensor> DecodePng(std::string_view bytes, int channels, bool keeps_16_bits,
                                 Allocator& allocator);

// The image is uint8 or uint16, with 1 to 4 channels. `compression` is one of zlib's levels.
absl::StatusOr<std::string> EncodePng(const Tensor& image, int compression);

}  // namespace partita

#endif  // PARTITA_FORMATS_IMAGE_PNG_H_
