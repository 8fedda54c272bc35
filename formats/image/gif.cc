#include "formats/image/gif.h"

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "formats/image/image.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int kChannels = 3;

// Reads record by record, since DGifSlurp would allocate whatever the file asks for.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes)
      : rest_(bytes), file_(DGifOpen(&rest_, Read, &open_error_)) {}
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() {
    if (file_ != nullptr) DGifCloseFile(file_, nullptr);
  }

  const GifImageDesc& frame() const { return file_->Image; }

  // Reads up to the next frame's pixels. False at the end, or where the file is damaged.
  bool NextFrame() {
    transparent_ = NO_TRANSPARENT_COLOR;
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    while (file_ != nullptr && DGifGetRecordType(file_, &type) == GIF_OK) {
      if (type == IMAGE_DESC_RECORD_TYPE)
        return DGifGetImageHeader(file_) == GIF_OK && frame().Width > 0 && frame().Height > 0;
      if (type != EXTENSION_RECORD_TYPE || !ReadExtension()) break;
    }
    return false;
  }

  bool SkipPixels() {
    int code_size = 0;
    GifByteType* block = nullptr;
    bool is_ok = DGifGetCode(file_, &code_size, &block) == GIF_OK;
    while (is_ok && block != nullptr) is_ok = DGifGetCodeNext(file_, &block) == GIF_OK;
    return is_ok;
  }

  // Draws the current frame onto the canvas, and drops the pixels that lie outside it.
  absl::Status Paint(uint8_t* canvas, int height, int width) {
    struct Pass {
      int first;
      int step;
    };
    static constexpr std::array<Pass, 4> kInterlaced = {{{0, 8}, {4, 8}, {2, 4}, {1, 2}}};
    static constexpr std::array<Pass, 1> kInOrder = {{{0, 1}}};
    std::vector<GifPixelType> line(frame().Width);
    const int visible = std::min(frame().Width, width - frame().Left);
    for (const Pass& pass : frame().Interlace ? kInterlaced : std::span<const Pass>(kInOrder)) {
      for (int y = pass.first; y < frame().Height; y += pass.step) {
        PollInterrupt(16 * frame().Width);
        if (DGifGetLine(file_, line.data(), frame().Width) != GIF_OK) return Failure();
        const int64_t row = frame().Top + y;
        if (row >= height || visible <= 0) continue;
        RETURN_IF_ERROR(PaintLine(std::span(line).first(visible),
                                  canvas + (row * width + frame().Left) * kChannels));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Failure() const {
    const char* reason = GifErrorString(file_ == nullptr ? open_error_ : file_->Error);
    return InvalidArgument("cannot decode the GIF: ", reason != nullptr ? reason : "no frames");
  }

 private:
  static int Read(GifFileType* file, GifByteType* buffer, int count) {
    auto& rest = *static_cast<std::string_view*>(file->UserData);
    const size_t copied = rest.copy(reinterpret_cast<char*>(buffer), count);
    rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  bool ReadExtension() {
    int code = 0;
    // The first byte of a block is its length.
    GifByteType* block = nullptr;
    bool is_ok = DGifGetExtension(file_, &code, &block) == GIF_OK;
    GraphicsControlBlock control;
    if (is_ok && block != nullptr && code == GRAPHICS_EXT_FUNC_CODE &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (is_ok && block != nullptr) is_ok = DGifGetExtensionNext(file_, &block) == GIF_OK;
    return is_ok;
  }

  absl::Status PaintLine(std::span<const GifPixelType> line, uint8_t* pixel) const {
    const ColorMapObject* colors =
        frame().ColorMap != nullptr ? frame().ColorMap : file_->SColorMap;
    if (colors == nullptr) return InvalidArgument("a frame of the GIF has no palette");
    for (const int index : line) {
      if (index != transparent_) {
        if (index >= colors->ColorCount)
          return InvalidArgument("the GIF uses colour ", index, " of ", colors->ColorCount);
        pixel[0] = colors->Colors[index].Red;
        pixel[1] = colors->Colors[index].Green;
        pixel[2] = colors->Colors[index].Blue;
      }
      pixel += kChannels;
    }
    return absl::OkStatus();
  }

  std::string_view rest_;
  int open_error_ = 0;
  GifFileType* file_;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

}  // namespace

absl::StatusOr<Tensor> DecodeGif(std::string_view bytes, bool first_frame_only,
                                 Allocator& allocator) {
  int64_t frames = 0;
  int height = 0;
  int width = 0;
  GifReader survey(bytes);
  for (; survey.NextFrame() && survey.SkipPixels(); ++frames) {
    height = std::max(height, survey.frame().Height);
    width = std::max(width, survey.frame().Width);
  }
  if (frames == 0) return survey.Failure();
  if (first_frame_only) frames = 1;
  RETURN_IF_ERROR(CheckImageSize(height, width));
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(Dims{frames, height, width, kChannels}));
  ASSIGN_OR_RETURN(Tensor images, Tensor::Allocate(allocator, DType::kUInt8, shape));

  GifReader reader(bytes);
  const int64_t size = shape.Product(1, 4);
  for (int64_t frame = 0; frame < frames; ++frame) {
    PollInterrupt(size);
    uint8_t* canvas = images.mutable_data<uint8_t>() + frame * size;
    if (frame == 0) {
      std::fill_n(canvas, size, 0);
    } else {
      std::copy_n(canvas - size, size, canvas);
    }
    if (!reader.NextFrame()) return reader.Failure();
    RETURN_IF_ERROR(reader.Paint(canvas, height, width));
  }
  return images;
}

}  // namespace partita
