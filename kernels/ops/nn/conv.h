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

// The filter is [taps..., group_inputs(), output_channels]. That holds for a
// depthwise filter too, which has a group for each input channel.
struct ConvGeometry {
  int64_t group_inputs() const { return input_channels / groups; }
  int64_t group_outputs() const { return output_channels / groups; }
  int64_t taps() const { return window.depth().taps * window.height().taps * window.width().taps; }
  // Whether each output channel depends on the input channel of its own number alone.
  bool is_channelwise() const { return groups == input_channels && groups == output_channels; }
  // An estimate of the work, which counts padding too and stops at Shape::kMaxElements.
  int64_t Multiplications() const;

  Window window;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;
  Shape input_shape;
  Shape filter_shape;
  Shape output_shape;
};

// For any convolution op. Its inputs are the input, the filter and the output's
// gradient in that order, with sizes or an example in the place of `result`.
absl::StatusOr<ConvGeometry> ConvGeometryOf(const OpContext& op, ConvResult result);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_NN_CONV_H_
