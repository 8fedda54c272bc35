// The geometry of a window that slides over images, which convolution and pooling share.

#ifndef PARTITA_KERNELS_FRAMEWORK_WINDOW_H_
#define PARTITA_KERNELS_FRAMEWORK_WINDOW_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/framework/attrs.h"
#include "tensor/parallel.h"

namespace partita {

// The indices in [begin, end).
struct IndexRange {
  int64_t size() const { return std::max<int64_t>(0, end - begin); }

  int64_t begin = 0;
  int64_t end = 0;
};

// One spatial axis of a sliding window. A tap is one position within the window, so `taps` is the
// filter's size. `input` and `output` are the sizes of the images.
struct WindowAxis {
  // The number of pixels that the dilated window spans.
  int64_t extent() const { return (taps - 1) * dilation + 1; }
  // The input position that a tap reads for an output. It is outside [0, input) on padding.
  int64_t InputAt(int64_t output_index, int64_t tap) const {
    return output_index * stride + tap * dilation - pad_before;
  }
  // The taps of one output's window that do not lie on padding.
  IndexRange TapsInside(int64_t output_index) const {
    return StepsInside(InputAt(output_index, 0), dilation, taps);
  }
  // The outputs for which this tap does not lie on padding.
  IndexRange OutputsInside(int64_t tap) const {
    return StepsInside(InputAt(0, tap), stride, output);
  }
  // Those i in [0, count) for which first + i * step lies in the input.
  IndexRange StepsInside(int64_t first, int64_t step, int64_t count) const {
    const bool all_fit = first + (count - 1) * step < input;
    return {.begin = first < 0 ? CeilDiv(-first, step) : 0,
            .end = all_fit ? count : CeilDiv(input - first, step)};
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

// A window over 1-D, 2-D or 3-D images. It always has three axes; images with fewer use the last
// ones, and the others have size one.
struct Window {
  const WindowAxis& depth() const { return axes[0]; }
  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }

  // These count the pixels of one image.
  int64_t input_pixels() const { return depth().input * height().input * width().input; }
  int64_t output_pixels() const { return depth().output * height().output * width().output; }

  // The shape of an output with these batch axes and channels, in the window's data format.
  Dims OutputDims(std::span<const int64_t> batch_axes, int64_t channels) const;

  int64_t batch = 1;
  int spatial_rank = 2;
  bool channels_first = false;
  std::array<WindowAxis, 3> axes;
};

// The entries of a list such as `strides`, for the spatial axes and for the channels.
struct PerAxis {
  Dims spatial;
  int64_t channel = 1;
};

// Reads `data_format`, if the op has it.
bool IsChannelsFirst(const Attrs& attrs);

// Checks and splits a list of positive numbers. It has one for the batch, which must be 1, one for
// the channels and one for each spatial axis.
absl::StatusOr<PerAxis> SplitByAxis(std::string_view name, std::span<const int64_t> values,
                                    int spatial_rank, bool channels_first);

// Reads such a list from an attribute, for an op that requires the channels' entry to be 1.
absl::StatusOr<Dims> SpatialSetting(const Attrs& attrs, std::string_view name, int spatial_rank);

// Works out the padding and the output size from the attributes `data_format`, `padding` and
// `explicit_paddings`. The three lists have an entry for each spatial axis. Leading axes of
// `images` that are neither spatial nor channels are batch axes.
absl::StatusOr<Window> SlideWindow(const Attrs& attrs, const Shape& images, const Dims& taps,
                                   const Dims& strides, const Dims& dilations);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_WINDOW_H_
