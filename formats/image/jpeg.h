#ifndef PARTITA_FORMATS_IMAGE_JPEG_H_
#define PARTITA_FORMATS_IMAGE_JPEG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace partita {

struct JpegDecoding {
  // A crop window, in pixels of the image after it has been shrunk by `ratio`.
  struct Window {
    int64_t top = 0;
    int64_t left = 0;
    int64_t height = 0;
    int64_t width = 0;
  };

  // 1, 3, or 0 for 1 if the file is grey and otherwise 3.
  int channels = 0;
  // Shrinks the image by 1, 2, 4 or 8.
  int ratio = 1;
  bool smooths_chroma = true;
  bool has_accurate_dct = false;
  // If it is set, the part that a truncated file lacks is filled with grey.
  bool recovers_truncated = false;
  // Without `recovers_truncated`, missing rows are black, and the file must have at least this
  // fraction of its rows.
  float least_fraction = 1;
  std::optional<Window> crop;
};

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const JpegDecoding& options,
                                  Allocator& allocator);

// The height, the width and the number of components, from the header alone.
absl::StatusOr<Shape> JpegShape(std::string_view bytes);

struct JpegEncoding {
  // From 0 to 100.
  int quality = 95;
  bool is_progressive = false;
  bool optimizes_size = false;
  bool downsamples_chroma = true;
  // Pixels per inch, or else per centimetre.
  bool density_is_per_inch = true;
  uint16_t x_density = 300;
  uint16_t y_density = 300;
  std::string xmp;
};

// The image is uint8, with 1 or 3 channels.
absl::StatusOr<std::string> EncodeJpeg(const Tensor& image, const JpegEncoding& options);

}  // namespace partita

#endif  // PARTITA_FORMATS_IMAGE_JPEG_H_
