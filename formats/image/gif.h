#ifndef PARTITA_FORMATS_IMAGE_GIF_H_
#define PARTITA_FORMATS_IMAGE_GIF_H_

#include <string_view>

#include "tensor/tensor.h"

namespace partita {

// Gives [frames, height, width, 3]. As in TensorFlow, the size is that of the largest frame, each
// frame is painted over the one before, and a file that breaks off gives the frames that are whole.
absl::StatusOr<Tensor> DecodeGif(std::string_view bytes, bool first_frame_only,
                                 Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_FORMATS_IMAGE_GIF_H_
