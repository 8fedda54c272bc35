#include "formats/image/jpeg.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <vector>

// This must follow <cstdio>.
#include <jpeglib.h>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "formats/image/image.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Turns libjpeg's failures, which must not return, into statuses, and silences its warnings.
class ErrorTrap : public jpeg_error_mgr {
 public:
  ErrorTrap() {
    jpeg_std_error(this);
    output_message = [](j_common_ptr /*codec*/) {};
    error_exit = [](j_common_ptr codec) {
      auto& trap = *static_cast<ErrorTrap*>(codec->err);
      trap.format_message(codec, trap.message_.data());
      trap.Fail(trap.message_.data());
    };
  }

  // libjpeg leaves `calls` by longjmp on a failure, so `calls` must hold no object that has a
  // destructor.
  absl::Status Run(absl::FunctionRef<void()> calls) {
    if (setjmp(jump_) != 0) return stop_.ok() ? InvalidArgument("bad JPEG: ", reason_) : stop_;
    calls();
    return absl::OkStatus();
  }

  // May be called only from within Run.
  [[noreturn]] void Fail(const char* reason) {
    reason_ = reason;
    std::longjmp(jump_, 1);
  }

  // For the library's progress monitor. Fails if the thread's call must stop.
  static void StopIfInterrupted(j_common_ptr codec) {
    auto& trap = *static_cast<ErrorTrap*>(codec->err);
    trap.stop_ = Interrupt::Check();
    if (!trap.stop_.ok()) trap.Fail("");
  }

 private:
  std::jmp_buf jump_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  const char* reason_ = "";
  absl::Status stop_;
};

// Adobe's programs store the inks inverted.
void CmykToRgb(const uint8_t* inks, int64_t pixels, bool is_inverted, uint8_t* rgb) {
  const auto light = [is_inverted](int ink) { return is_inverted ? ink : 255 - ink; };
  for (int64_t i = 0; i < pixels; ++i, inks += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = light(inks[c]) * light(inks[3]) / 255;
  }
}

class Decoder {
 public:
  Decoder(std::string_view bytes, const JpegDecoding& options) : options_(options) {
    codec_.err = &trap_;
    codec_.client_data = this;
    source_ = {.next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data()),
               .bytes_in_buffer = bytes.size(),
               .init_source = [](j_decompress_ptr /*codec*/) {},
               .fill_input_buffer = ReachEnd,
               .skip_input_data = Skip,
               .resync_to_restart = jpeg_resync_to_restart,
               .term_source = [](j_decompress_ptr /*codec*/) {}};
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&codec_); }

  absl::StatusOr<Shape> ReadHeader() {
    RETURN_IF_ERROR(trap_.Run([&] {
      jpeg_create_decompress(&codec_);
      codec_.src = &source_;
      codec_.progress = &progress_;
      jpeg_read_header(&codec_, TRUE);
    }));
    return Shape{codec_.image_height, codec_.image_width, codec_.num_components};
  }

  // ReadHeader must have succeeded first.
  absl::StatusOr<Tensor> ReadPixels(Allocator& allocator) {
    const int channels =
        options_.channels != 0 ? options_.channels : std::min(codec_.num_components, 3);
    if (channels == 2) return InvalidArgument("a JPEG of 2 components has no colours");
    RETURN_IF_ERROR(trap_.Run([&] { Configure(channels); }));
    ASSIGN_OR_RETURN(const JpegDecoding::Window window, ChooseWindow());
    ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(allocator, DType::kUInt8,
                                                    {window.height, window.width, channels}));
    if (working_bytes_ > allocator.available()) {
      return ResourceExhausted("out of memory: the JPEG's scans need ", working_bytes_,
                               " bytes and ", allocator.available(), " are free");
    }
    std::vector<uint8_t> line(size_t{codec_.output_width} * codec_.output_components);
    absl::Status status = trap_.Run([&] { ReadRows(window, line.data(), image); });
    if (status.ok()) return image;
    const float fraction = static_cast<float>(rows_read_) / static_cast<float>(window.height);
    if (!is_truncated_ || fraction < std::min(1.0F, options_.least_fraction)) return status;
    const std::span<uint8_t> samples = image.mutable_values<uint8_t>();
    std::ranges::fill(samples.subspan(rows_read_ * window.width * channels), 0);
    return image;
  }

 private:
  static boolean ReachEnd(j_decompress_ptr codec) {
    static constexpr std::array<JOCTET, 2> kEndOfImage = {0xff, JPEG_EOI};
    auto& self = *static_cast<Decoder*>(codec->client_data);
    if (!self.options_.recovers_truncated) {
      self.is_truncated_ = true;
      self.trap_.Fail("the file ends too soon");
    }
    codec->src->next_input_byte = kEndOfImage.data();
    codec->src->bytes_in_buffer = kEndOfImage.size();
    return TRUE;
  }

  static void Skip(j_decompress_ptr codec, long count) {
    const size_t skipped = std::min<size_t>(std::max(count, 0L), codec->src->bytes_in_buffer);
    codec->src->next_input_byte += skipped;
    codec->src->bytes_in_buffer -= skipped;
  }

  // Limits the number of scans, because each costs a pass over the whole image but only a few bytes
  // of the file. Real files have about ten.
  static void WatchProgress(j_common_ptr codec) {
    constexpr int kMostScans = 100;
    auto& self = *static_cast<Decoder*>(codec->client_data);
    if (self.codec_.input_scan_number > kMostScans) self.trap_.Fail("it has too many scans");
    ErrorTrap::StopIfInterrupted(codec);
  }

  void Configure(int channels) {
    const bool has_inks =
        codec_.jpeg_color_space == JCS_CMYK || codec_.jpeg_color_space == JCS_YCCK;
    codec_.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    if (channels == 1) codec_.out_color_space = JCS_GRAYSCALE;
    codec_.do_fancy_upsampling = options_.smooths_chroma ? TRUE : FALSE;
    codec_.dct_method = options_.has_accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
    codec_.scale_num = 1;
    codec_.scale_denom = options_.ratio;
    jpeg_calc_output_dimensions(&codec_);
    // With several scans, the library holds every coefficient of the full-sized image.
    if (jpeg_has_multiple_scans(&codec_) == FALSE) return;
    for (const jpeg_component_info& part : std::span(codec_.comp_info, codec_.num_components))
      working_bytes_ += size_t{part.width_in_blocks} * part.height_in_blocks * sizeof(JBLOCK);
  }

  absl::StatusOr<JpegDecoding::Window> ChooseWindow() const {
    const int64_t height = codec_.output_height;
    const int64_t width = codec_.output_width;
    RETURN_IF_ERROR(CheckImageSize(height, width));
    const auto window = options_.crop.value_or(JpegDecoding::Window{0, 0, height, width});
    if (window.top < 0 || window.left < 0 || window.height <= 0 || window.width <= 0 ||
        window.height > height - window.top || window.width > width - window.left) {
      return InvalidArgument(
          "the crop window ",
          DimsToString(Dims{window.top, window.left, window.height, window.width}),
          " is empty, or not within the image of ", height, " by ", width);
    }
    return window;
  }

  void ReadRows(const JpegDecoding::Window& window, uint8_t* line, Tensor& image) {
    jpeg_start_decompress(&codec_);
    // The library moves the left edge back to the start of a block.
    auto left = static_cast<JDIMENSION>(window.left);
    if (options_.crop) {
      auto width = static_cast<JDIMENSION>(window.width);
      jpeg_crop_scanline(&codec_, &left, &width);
      jpeg_skip_scanlines(&codec_, window.top);
    }
    const uint8_t* wanted = line + (window.left - left) * codec_.output_components;
    const int64_t pitch = window.width * image.dim(2);
    for (; rows_read_ < window.height; ++rows_read_) {
      if (jpeg_read_scanlines(&codec_, &line, 1) != 1) trap_.Fail("a row is missing");
      uint8_t* row = image.mutable_data<uint8_t>() + rows_read_ * pitch;
      if (codec_.out_color_space == JCS_CMYK) {
        CmykToRgb(wanted, window.width, codec_.saw_Adobe_marker != FALSE, row);
      } else {
        std::copy_n(wanted, pitch, row);
      }
    }
    if (!options_.crop) jpeg_finish_decompress(&codec_);
  }

  JpegDecoding options_;
  ErrorTrap trap_;
  jpeg_source_mgr source_{};
  jpeg_progress_mgr progress_{.progress_monitor = WatchProgress};
  jpeg_decompress_struct codec_{};
  size_t working_bytes_ = 0;
  int64_t rows_read_ = 0;
  bool is_truncated_ = false;
};

// A libjpeg destination that writes into a string, and doubles the string whenever it is full.
class StringDestination : public jpeg_destination_mgr {
 public:
  StringDestination()
      : jpeg_destination_mgr{.init_destination = [](j_compress_ptr codec) { Grow(codec); },
                             .empty_output_buffer = Grow,
                             .term_destination = [](j_compress_ptr /*codec*/) {}} {}

  std::string Written() const { return bytes_.substr(0, bytes_.size() - free_in_buffer); }

 private:
  static boolean Grow(j_compress_ptr codec) {
    auto& self = *static_cast<StringDestination*>(codec->dest);
    const size_t used = self.bytes_.size();
    self.free_in_buffer = std::max<size_t>(used, 4096);
    self.bytes_.resize(used + self.free_in_buffer);
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.bytes_.data() + used);
    return TRUE;
  }

  std::string bytes_;
};

void ConfigureEncoder(const Shape& shape, const JpegEncoding& options,
                      jpeg_compress_struct& codec) {
  codec.image_height = shape[0];
  codec.image_width = shape[1];
  codec.input_components = static_cast<int>(shape[2]);
  codec.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, options.quality, /*force_baseline=*/TRUE);
  if (options.optimizes_size) codec.optimize_coding = TRUE;
  if (options.is_progressive) jpeg_simple_progression(&codec);
  // Chroma is downsampled by sampling the first component more often.
  if (!options.downsamples_chroma)
    codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 1;
  codec.density_unit = options.density_is_per_inch ? 1 : 2;
  codec.X_density = options.x_density;
  codec.Y_density = options.y_density;
}

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const JpegDecoding& options,
                                  Allocator& allocator) {
  Decoder decoder(bytes, options);
  RETURN_IF_ERROR(decoder.ReadHeader().status());
  return decoder.ReadPixels(allocator);
}

absl::StatusOr<Shape> JpegShape(std::string_view bytes) { return Decoder(bytes, {}).ReadHeader(); }

absl::StatusOr<std::string> EncodeJpeg(const Tensor& image, const JpegEncoding& options) {
  RETURN_IF_ERROR(CheckImageSize(image.dim(0), image.dim(1)));
  const std::string xmp_marker = std::string("http://ns.adobe.com/xap/1.0/") + '\0' + options.xmp;
  ErrorTrap trap;
  StringDestination destination;
  jpeg_progress_mgr progress{.progress_monitor = ErrorTrap::StopIfInterrupted};
  jpeg_compress_struct codec{.err = &trap};
  const absl::Cleanup destroy = [&] { jpeg_destroy_compress(&codec); };
  RETURN_IF_ERROR(trap.Run([&] {
    jpeg_create_compress(&codec);
    codec.dest = &destination;
    codec.progress = &progress;
    ConfigureEncoder(image.shape(), options, codec);
    jpeg_start_compress(&codec, /*write_all_tables=*/TRUE);
    if (!options.xmp.empty()) {
      jpeg_write_marker(&codec, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(xmp_marker.data()),
                        xmp_marker.size());
    }
    for (int64_t y = 0; y < image.dim(0); ++y) {
      // The library only reads it.
      auto* row = const_cast<JSAMPLE*>(image.data<JSAMPLE>()) + y * image.dim(1) * image.dim(2);
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
  }));
  return destination.Written();
}

}  // namespace partita
