#ifndef PARTITA_FORMATS_IMAGE_BMP_H_
#define PARTITA_FORMATS_IMAGE_BMP_H_

#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// Decodes an uncompressed BMP with 8, 24 or 32 bits a pixel. `channels` is 3, 4, or 0 for as many
// as the file has. As in TensorFlow, an 8-bit pixel is a grey level, whatever the palette says.
absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes, int channels, Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_FORMATS_IMAGE_BMP_H_
