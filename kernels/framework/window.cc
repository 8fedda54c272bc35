#include "kernels/framework/window.h"

#include <limits>
#include <string>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {
namespace {

// With this bound, no position in a padded image overflows.
constexpr int64_t kLargestSetting = std::numeric_limits<int32_t>::max();

// The amounts before and after each spatial axis; zeros unless they are EXPLICIT.
absl::StatusOr<Dims> ExplicitPadding(const Attrs& attrs, int spatial_rank, bool channels_first) {
  std::span<const int64_t> amounts;
  if (attrs.Has("explicit_paddings")) amounts = attrs.Ints("explicit_paddings");
  if (attrs.String("padding") != "EXPLICIT") {
    if (amounts.empty()) return Dims(2 * spatial_rank, 0);
    return InvalidArgument("explicit_paddings must be empty unless padding is EXPLICIT");
  }
  if (amounts.size() != 2 * (spatial_rank + 2)) {
    return InvalidArgument("explicit_paddings must have ", 2 * (spatial_rank + 2), " entries, not ",
                           amounts.size());
  }
  const int first = channels_first ? 4 : 2;
  const int end = first + 2 * spatial_rank;
  for (int i = 0; i < amounts.size(); ++i) {
    if (amounts[i] < 0 || amounts[i] > kLargestSetting) {
      return InvalidArgument("explicit_paddings must be nonnegative and fit in int32, but is ",
                             DimsToString(amounts));
    }
    if (amounts[i] != 0 && (i < first || i >= end)) {
      return InvalidArgument("explicit_paddings ", DimsToString(amounts),
                             " pads the batch or the channels");
    }
  }
  return Dims(amounts.begin() + first, amounts.begin() + end);
}

absl::Status CountWindows(bool pad_to_same, WindowAxis& axis) {
  if (axis.taps < 1 || SaturatingMultiply(axis.taps, axis.dilation) > Shape::kMaxElements) {
    return InvalidArgument("a window cannot have size ", axis.taps, " and dilation ",
                           axis.dilation);
  }
  if (pad_to_same) {
    axis.output = CeilDiv(axis.input, axis.stride);
    const int64_t reach = (axis.output - 1) * axis.stride + axis.extent();
    const int64_t padding = std::max<int64_t>(0, reach - axis.input);
    axis.pad_before = padding / 2;
    axis.pad_after = padding - axis.pad_before;
    return absl::OkStatus();
  }
  // Rounding towards zero makes the output empty if the window is only a little
  // too large, as in TensorFlow.
  const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
  axis.output = (padded - axis.extent() + axis.stride) / axis.stride;
  if (axis.output < 0) {
    return InvalidArgument("a window that spans ", axis.extent(), " does not fit an axis of size ",
                           padded);
  }
  return absl::OkStatus();
}

}  // namespace

Dims Window::OutputDims(std::span<const int64_t> batch_axes, int64_t channels) const {
  Dims dims(batch_axes.begin(), batch_axes.end());
  if (channels_first) dims.push_back(channels);
  for (const WindowAxis& axis : std::span(axes).last(spatial_rank)) dims.push_back(axis.output);
  if (!channels_first) dims.push_back(channels);
  return dims;
}

bool IsChannelsFirst(const Attrs& attrs) {
  if (!attrs.Has("data_format")) return false;
  const std::string& format = attrs.String("data_format");
  return format.starts_with("NC") || format == "CHANNELS_FIRST";
}

absl::StatusOr<PerAxis> SplitByAxis(std::string_view name, std::span<const int64_t> values,
                                    int spatial_rank, bool channels_first) {
  if (values.size() != spatial_rank + 2) {
    return InvalidArgument(name, " must have ", spatial_rank + 2, " entries, not ", values.size());
  }
  for (const int64_t value : values) {
    if (value < 1 || value > kLargestSetting) {
      return InvalidArgument(name, " must be positive and fit in int32, but is ",
                             DimsToString(values));
    }
  }
  if (values[0] != 1) {
    return Unimplemented(name, " must be 1 on the batch axis, but is ", DimsToString(values));
  }
  const auto spatial = values.subspan(channels_first ? 2 : 1, spatial_rank);
  return PerAxis{.spatial = Dims(spatial.begin(), spatial.end()),
                 .channel = channels_first ? values[1] : values.back()};
}

absl::StatusOr<Dims> SpatialSetting(const Attrs& attrs, std::string_view name, int spatial_rank) {
  ASSIGN_OR_RETURN(const PerAxis setting,
                   SplitByAxis(name, attrs.Ints(name), spatial_rank, IsChannelsFirst(attrs)));
  if (setting.channel != 1) {
    return Unimplemented(name, " must be 1 on the channel axis, not ", setting.channel);
  }
  return setting.spatial;
}

absl::StatusOr<Window> SlideWindow(const Attrs& attrs, const Shape& images, const Dims& taps,
                                   const Dims& strides, const Dims& dilations) {
  const int spatial_rank = static_cast<int>(taps.size());
  const int batch_rank = images.rank() - spatial_rank - 1;
  Window window{.batch = images.Product(0, batch_rank),
                .spatial_rank = spatial_rank,
                .channels_first = IsChannelsFirst(attrs)};
  ASSIGN_OR_RETURN(const Dims padding, ExplicitPadding(attrs, spatial_rank, window.channels_first));
  const bool pad_to_same = attrs.String("padding") == "SAME";
  const int first_axis = batch_rank + (window.channels_first ? 1 : 0);
  for (int i = 0; i < spatial_rank; ++i) {
    WindowAxis& axis = window.axes[3 - spatial_rank + i];
    axis = {.input = images[first_axis + i],
            .taps = taps[i],
            .stride = strides[i],
            .dilation = dilations[i],
            .pad_before = padding[2 * i],
            .pad_after = padding[2 * i + 1]};
    RETURN_IF_ERROR(CountWindows(pad_to_same, axis));
  }
  return window;
}

}  // namespace partita
