#include "formats/image/png.h"

#include <png.h>

#include <array>
#include <csetjmp>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "formats/image/image.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// libpng reports a failure by a long jump. Its error pointer is a string for the reason.
[[noreturn]] void Fail(png_structp png, png_const_charp reason) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = reason;
  png_longjmp(png, 1);
}

void IgnoreWarning(png_structp /*png*/, png_const_charp /*warning*/) {}

// libpng leaves `calls` by longjmp on a failure, so `calls` must hold no object that has a
// destructor.
absl::Status Guarded(png_structp png, absl::FunctionRef<void()> calls) {
  if (setjmp(png_jmpbuf(png)) != 0)
    return InvalidArgument("bad PNG: ", *static_cast<std::string*>(png_get_error_ptr(png)));
  calls();
  return absl::OkStatus();
}

void Read(png_structp png, png_bytep buffer, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < count) png_error(png, "the file ends too soon");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(buffer), count));
}

void Write(png_structp png, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(bytes), count);
}

void Flush(png_structp /*png*/) {}

// Text and profiles may inflate to gigabytes. Gamma is kept, since it affects conversion to grey.
void IgnoreMetadata(png_structp png) {
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("gAMA\0sRGB"), 2);
}

void RequestChannels(png_structp png, png_infop info, int channels) {
  const int bits = png_get_bit_depth(png, info);
  const int type = png_get_color_type(png, info);
  const bool has_color = (type & PNG_COLOR_MASK_COLOR) != 0;
  const bool has_transparency = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  if (type == PNG_COLOR_TYPE_PALETTE) {
    png_set_palette_to_rgb(png);
    if (channels == 0) channels = has_transparency ? 4 : 3;
  }
  if (channels == 0) channels = png_get_channels(png, info);
  if (!has_color && bits < 8) png_set_expand_gray_1_2_4_to_8(png);
  if (!has_color && channels >= 3) png_set_gray_to_rgb(png);
  // The weights of red and green in ITU-R BT.601.
  if (has_color && channels < 3) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (channels % 2 != 0) {
    png_set_strip_alpha(png);
  } else if (has_transparency) {
    png_set_tRNS_to_alpha(png);
  } else if ((type & PNG_COLOR_MASK_ALPHA) == 0) {
    // The largest value at the file's depth, as in TensorFlow, even if that is below 8 bits.
    png_set_add_alpha(png, (1U << bits) - 1, PNG_FILLER_AFTER);
  }
}

}  // namespace

absl::StatusOr<Tensor> DecodePng(std::string_view bytes, int channels, bool keeps_16_bits,
                                 Allocator& allocator) {
  std::string reason;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reason, Fail, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) return ResourceExhausted("out of memory for a PNG decoder");

  int passes = 0;
  RETURN_IF_ERROR(Guarded(png, [&] {
    png_set_read_fn(png, &bytes, Read);
    IgnoreMetadata(png);
    png_read_info(png, info);
    RequestChannels(png, info, channels);
    if (!keeps_16_bits) png_set_strip_16(png);
    png_set_packing(png);
    png_set_swap(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  }));
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  RETURN_IF_ERROR(CheckImageSize(height, width));
  const DType dtype = png_get_bit_depth(png, info) == 16 ? DType::kUInt16 : DType::kUInt8;
  ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(allocator, dtype,
                                                  {height, width, png_get_channels(png, info)}));
  const size_t pitch = image.byte_size() / height;
  if (png_get_rowbytes(png, info) != pitch || (channels != 0 && image.dim(2) != channels))
    return InvalidArgument("cannot convert the PNG to ", channels, " channels");
  RETURN_IF_ERROR(Guarded(png, [&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < height; ++y) {
        PollInterrupt(16 * pitch);
        png_read_row(png, image.mutable_data<png_byte>() + y * pitch, nullptr);
      }
    }
    png_read_end(png, info);
  }));
  return image;
}

absl::StatusOr<std::string> EncodePng(const Tensor& image, int compression) {
  static constexpr std::array<int, 4> kTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                                PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  constexpr int kMostZlibMemory = 9;
  const int64_t height = image.dim(0);
  RETURN_IF_ERROR(CheckImageSize(height, image.dim(1)));
  std::string reason;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &reason, Fail, IgnoreWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &info); };
  if (info == nullptr) return ResourceExhausted("out of memory for a PNG encoder");

  std::string bytes;
  RETURN_IF_ERROR(Guarded(png, [&] {
    png_set_write_fn(png, &bytes, Write, Flush);
    png_set_compression_level(png, compression);
    png_set_compression_mem_level(png, kMostZlibMemory);
    png_set_IHDR(png, info, image.dim(1), height, static_cast<int>(8 * DTypeSize(image.dtype())),
                 kTypes[image.dim(2) - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    png_set_swap(png);
    const size_t pitch = image.byte_size() / height;
    for (int64_t y = 0; y < height; ++y) {
      PollInterrupt(256 * pitch);
      png_write_row(png, image.data<png_byte>() + y * pitch);
    }
    png_write_end(png, nullptr);
  }));
  return bytes;
}

}  // namespace partita
