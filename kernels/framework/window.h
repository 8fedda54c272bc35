// How a window slides over images: what convolution and pooling have in common.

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

// One spatial axis. A tap is a position within the window.
struct WindowAxis {
  // From the first tap to the last.
  int64_t extent() const { return (taps - 1) * dilation + 1; }
  // Outside [0, input) where the tap lies on padding.
  int64_t InputAt(int64_t output_index, int64_t tap) const {
    return output_index * stride + tap * dilation - pad_before;
  }
  // The taps of one window that miss the padding.
  IndexRange TapsInside(int64_t output_index) const {
    return StepsInside(InputAt(output_index, 0), dilation, taps);
  }
  // The windows in which one tap misses the padding.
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

// Always three axes, of which images with fewer use the last.
struct Window {
  const WindowAxis& depth() const { return axes[0]; }
  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }

  // Of one image.
  int64_t input_pixels() const { return depth().input * height().input * width().input; }
  int64_t output_pixels() const { return depth().output * height().output * width().output; }

  // The sizes of `batch_axes` output images with that many channels.
  Dims OutputDims(std::span<const int64_t> batch_axes, int64_t channels) const;

  int64_t batch = 1;
  int spatial_rank = 2;
  bool channels_first = false;
  std::array<WindowAxis, 3> axes;
};

// What a list such as `strides` gives for each axis.
struct PerAxis {
  Dims spatial;
  int64_t channel = 1;
};

// Reads `data_format`, if the op has it.
bool IsChannelsFirst(const Attrs& attrs);

// Checks a list of positive numbers: one for the batch, which must be 1, one for
// the channels and one for each spatial axis.
absl::StatusOr<PerAxis> SplitByAxis(std::string_view name, std::span<const int64_t> values,
                                    int spatial_rank, bool channels_first);

// Reads such a list from an attribute, for an op that has no use for the channels' entry.
absl::StatusOr<Dims> SpatialSetting(const Attrs& attrs, std::string_view name, int spatial_rank);

// Lays a window over `images` as the attributes `data_format`, `padding` and
// `explicit_paddings` say. The lists are spatial; any further leading axes of
// the images are batch axes.
absl::StatusOr<Window> SlideWindow(const Attrs& attrs, const Shape& images, const Dims& taps,
                                   const Dims& strides, const Dims& dilations);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_WINDOW_H_
