// The geometry of convolutions and their gradients.

#ifndef PARTITA_KERNELS_OPS_NN_CONV_H_
#define PARTITA_KERNELS_OPS_NN_CONV_H_

#include <cstdint>

#include "kernels/framework/op_context.h"
#include "kernels/framework/window.h"

namespace partita {

// A convolution relates three tensors. Each op computes one of them, or its
// gradient, from the other two.
enum class ConvResult : uint8_t { kOutput, kInput, kFilter };

// The filter's shape is [spatial sizes..., group_inputs(), output_channels]. A depthwise filter has
// the same layout in memory, with one group for each input channel.
struct ConvGeometry {
  int64_t group_inputs() const { return input_channels / groups; }
  int64_t group_outputs() const { return output_channels / groups; }
  int64_t taps() const { return window.depth().taps * window.height().taps * window.width().taps; }
  // Whether this is a depthwise convolution with a channel multiplier of one.
  bool is_channelwise() const { return groups == input_channels && groups == output_channels; }
  // The number of multiplications, counting those with padding. It saturates at
  // Shape::kMaxElements.
  int64_t Multiplications() const;

  Window window;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;
  Shape input_shape;
  Shape filter_shape;
  Shape output_shape;
};

// Checks any convolution op or gradient. Its inputs are the input, the filter and the output's
// gradient, in that order. In the place of the tensor that it computes, a gradient op takes either
// its sizes or a tensor of its shape.
absl::StatusOr<ConvGeometry> ConvGeometryOf(const OpContext& op, ConvResult result);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_NN_CONV_H_
