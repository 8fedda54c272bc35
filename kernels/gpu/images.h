// Converts the Window of a convolution or a pooling op to the terms of library_calls.h.

#ifndef PARTITA_KERNELS_GPU_IMAGES_H_
#define PARTITA_KERNELS_GPU_IMAGES_H_

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "kernels/framework/window.h"
#include "kernels/gpu/library_calls.h"

namespace partita::gpu {

// The libraries take no empty tensor, and none with more elements than an int counts.
inline bool SuitsLibraries(const Shape& shape) {
  return shape.num_elements() > 0 && shape.num_elements() <= std::numeric_limits<int>::max();
}

inline bool SuitsLibraries(const Window& window) {
  // The limit leaves room for the sums that the libraries form of these values.
  constexpr int64_t kLimit = std::numeric_limits<int>::max() / 4;
  return std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
    return std::max({axis.extent(), axis.stride, axis.dilation, axis.pad_before, axis.pad_after}) <=
           kLimit;
  });
}

// Lists one member of WindowAxis for each spatial axis. The list has at least two entries.
inline std::vector<int> AlongAxes(const Window& window, int64_t WindowAxis::* member) {
  std::vector<int> values;
  for (const WindowAxis& axis : std::span(window.axes).last(std::max(2, window.spatial_rank)))
    values.push_back(static_cast<int>(axis.*member));
  return values;
}

inline Images ImagesOf(const Window& window, int64_t count, int64_t channels,
                       int64_t WindowAxis::* size) {
  Images images{.sizes = AlongAxes(window, size), .channels_first = window.channels_first};
  images.sizes.insert(images.sizes.begin(), {static_cast<int>(count), static_cast<int>(channels)});
  return images;
}

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_IMAGES_H_
