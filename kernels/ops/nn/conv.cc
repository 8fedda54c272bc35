// Conv, Conv2D, Conv3D, DepthwiseConv2dNative, their gradients, FusedPadConv2D and
// FusedResizeAndPadConv2D.

#include "kernels/ops/nn/conv.h"

#include <algorithm>
#include <string>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

bool IsDepthwise(const OpContext& op) { return op.name().starts_with("Depthwise"); }

absl::StatusOr<int> SpatialRank(const OpContext& op) {
  if (op.name() != "Conv") return op.name().starts_with("Conv3D") ? 3 : 2;
  if (op.rank(1) < 3 || op.rank(1) > 5) {
    return InvalidArgument("the filter must have rank 3, 4 or 5, but has shape ", op.shape(1));
  }
  return op.rank(1) - 2;
}

// The shape of the input or the filter, whether the op gets it or its sizes.
absl::StatusOr<Shape> OperandShape(const OpContext& op, int input) {
  if (op.operation().inputs[input].arg->is_host) return op.ShapeInput(input);
  return op.shape(input);
}

absl::StatusOr<Shape> InputShape(const OpContext& op, const Shape& filter) {
  ASSIGN_OR_RETURN(Shape given, OperandShape(op, 0));
  if (op.name() != "Conv2DBackpropInput" || given.rank() != 2) return given;
  // This op also takes the height and width alone.
  RETURN_IF_ERROR(op.RequireRank(2, 4));
  const int64_t batch = op.shape(2)[0];
  return Shape::Create(IsChannelsFirst(op.attrs()) ? Dims{batch, filter[2], given[0], given[1]}
                                                   : Dims{batch, given[0], given[1], filter[2]});
}

absl::StatusOr<Dims> Dilations(const Attrs& attrs, int spatial_rank) {
  if (attrs.Ints("dilations").empty()) return Dims(spatial_rank, 1);
  return SpatialSetting(attrs, "dilations", spatial_rank);
}

absl::Status GroupChannels(const OpContext& op, ConvGeometry& conv) {
  const int64_t filter_inputs = conv.filter_shape[-2];
  const int64_t channels = conv.input_channels;
  conv.output_channels = conv.filter_shape[-1];
  if (filter_inputs != channels) {
    if (IsDepthwise(op) || filter_inputs == 0 || channels == 0 || channels % filter_inputs != 0) {
      return InvalidArgument("the input has ", channels, " channels, but the filter of shape ",
                             conv.filter_shape, " takes ", filter_inputs);
    }
    conv.groups = channels / filter_inputs;
  }
  if (IsDepthwise(op)) {
    conv.groups = std::max<int64_t>(1, channels);
    conv.output_channels *= channels;
  }
  if (conv.output_channels % conv.groups != 0) {
    return InvalidArgument("the filter's ", conv.output_channels,
                           " output channels do not divide into ", conv.groups, " groups");
  }
  // The shapes imply the groups, so the default of 1 stands for any number.
  const int64_t stated = op.attrs().Has("groups") ? op.attrs().Int("groups") : 1;
  if (stated != 1 && stated != conv.groups) {
    return InvalidArgument("groups is ", stated, ", but the shapes make ", conv.groups);
  }
  return absl::OkStatus();
}

absl::Status OutputShapeRule(OpContext& op) {
  ASSIGN_OR_RETURN(const ConvGeometry conv, ConvGeometryOf(op, ConvResult::kOutput));
  return op.SetOutput(0, conv.output_shape);
}

absl::Status InputShapeRule(OpContext& op) {
  ASSIGN_OR_RETURN(const ConvGeometry conv, ConvGeometryOf(op, ConvResult::kInput));
  return op.SetOutput(0, conv.input_shape);
}

absl::Status FilterShapeRule(OpContext& op) {
  ASSIGN_OR_RETURN(const ConvGeometry conv, ConvGeometryOf(op, ConvResult::kFilter));
  return op.SetOutput(0, conv.filter_shape);
}

constexpr char kForward[] = "input: T, filter: T -> output: T";
constexpr char kFromInputSizes[] =
    "input_sizes: host int32, filter: T, out_backprop: T -> output: T";
constexpr char kFromFilterSizes[] =
    "input: T, filter_sizes: host int32, out_backprop: T -> output: T";
constexpr char kFromExample[] = "input: T, filter: T, out_backprop: T -> output: T";

void AddConv2dOps(OpRegistry& ops) {
  const char* const window =
      "padding: 'SAME'|'VALID'|'EXPLICIT'; explicit_paddings: list(int) = []; "
      "data_format: 'NHWC'|'NCHW' = 'NHWC'; dilations: list(int) = [1, 1, 1, 1]";
  const std::string full = absl::StrCat(
      "T: floating|int32; strides: list(int); use_cudnn_on_gpu: bool = true; ", window);
  ops.Add("Conv2D", kForward, full, OutputShapeRule);
  ops.Add("Conv2DBackpropInput", kFromInputSizes, full, InputShapeRule);
  ops.Add("Conv2DBackpropInputV2", kFromExample, full, InputShapeRule);
  ops.Add("Conv2DBackpropFilter", kFromFilterSizes, full, FilterShapeRule);
  ops.Add("Conv2DBackpropFilterV2", kFromExample, full, FilterShapeRule);

  const std::string depthwise = absl::StrCat("T: floating; strides: list(int); ", window);
  ops.Add("DepthwiseConv2dNative", kForward, depthwise, OutputShapeRule);
  ops.Add("DepthwiseConv2dNativeBackpropInput", kFromInputSizes, depthwise, InputShapeRule);
  ops.Add("DepthwiseConv2dNativeBackpropFilter", kFromFilterSizes, depthwise, FilterShapeRule);
}

void AddConv3dOps(OpRegistry& ops) {
  const char* const channels_last =
      "T: floating; strides: list(int) >= 5; padding: 'SAME'|'VALID'; "
      "dilations: list(int) = [1, 1, 1, 1, 1]";
  ops.Add("Conv3DBackpropInput", kFromExample, channels_last, InputShapeRule);
  ops.Add("Conv3DBackpropFilter", kFromExample, channels_last, FilterShapeRule);

  const std::string attrs = absl::StrCat(channels_last, "; data_format: 'NDHWC'|'NCDHW' = 'NDHWC'");
  ops.Add("Conv3D", kForward, attrs, OutputShapeRule);
  ops.Add("Conv3DBackpropInputV2",
          "input_sizes: host Tshape, filter: T, out_backprop: T -> output: T",
          absl::StrCat(attrs, "; Tshape: index = int32"), InputShapeRule);
  ops.Add("Conv3DBackpropFilterV2", kFromFilterSizes, attrs, FilterShapeRule);
}

// The kernels of these ops are composed of other ops, whose shape rules do the checking.
void AddFusedOps(OpRegistry& ops) {
  const std::string attrs =
      "mode: 'REFLECT'|'SYMMETRIC'; strides: list(int); padding: 'SAME'|'VALID'; ";
  ops.Add("FusedPadConv2D", "input: T, paddings: host int32, filter: T -> output: T",
          attrs + "T: floating", DependsOnData);
  ops.Add("FusedResizeAndPadConv2D",
          "input: T, size: host int32, paddings: host int32, filter: T -> output: T",
          attrs + "T: float16|float32|float64; resize_align_corners: bool = false", DependsOnData);
}

}  // namespace

int64_t ConvGeometry::Multiplications() const {
  return std::min(SaturatingMultiply(output_shape.num_elements(), taps() * group_inputs()),
                  Shape::kMaxElements);
}

absl::StatusOr<ConvGeometry> ConvGeometryOf(const OpContext& op, ConvResult result) {
  const Attrs& attrs = op.attrs();
  ConvGeometry conv;
  ASSIGN_OR_RETURN(const int spatial_rank, SpatialRank(op));
  ASSIGN_OR_RETURN(conv.filter_shape, OperandShape(op, 1));
  if (conv.filter_shape.rank() != spatial_rank + 2) {
    return InvalidArgument("the filter must have rank ", spatial_rank + 2, ", but has shape ",
                           conv.filter_shape);
  }
  ASSIGN_OR_RETURN(conv.input_shape, InputShape(op, conv.filter_shape));
  const int batch_rank = conv.input_shape.rank() - spatial_rank - 1;
  const int64_t batch_dims = attrs.Has("batch_dims") ? attrs.Int("batch_dims") : 1;
  if (batch_rank < 0 || batch_rank != batch_dims) {
    return InvalidArgument("the input must have ", batch_dims, " batch, ", spatial_rank,
                           " spatial and 1 channel axes, but has shape ", conv.input_shape);
  }
  conv.input_channels = conv.input_shape[IsChannelsFirst(attrs) ? batch_rank : -1];
  RETURN_IF_ERROR(GroupChannels(op, conv));

  ASSIGN_OR_RETURN(const Dims strides, SpatialSetting(attrs, "strides", spatial_rank));
  ASSIGN_OR_RETURN(const Dims dilations, Dilations(attrs, spatial_rank));
  const Dims taps = conv.filter_shape.Sub(0, spatial_rank).dims();
  ASSIGN_OR_RETURN(conv.window, SlideWindow(attrs, conv.input_shape, taps, strides, dilations));
  const Dims batch_axes = conv.input_shape.Sub(0, batch_rank).dims();
  ASSIGN_OR_RETURN(conv.output_shape,
                   Shape::Create(conv.window.OutputDims(batch_axes, conv.output_channels)));
  if (result != ConvResult::kOutput) RETURN_IF_ERROR(op.RequireShape(2, conv.output_shape));
  return conv;
}

void AddConvOps(OpRegistry& ops) {
  ops.Add("Conv", kForward,
          "T: floating|int32; strides: list(int); padding: 'SAME'|'VALID'|'EXPLICIT'; "
          "explicit_paddings: list(int) = []; "
          "data_format: 'CHANNELS_FIRST'|'CHANNELS_LAST' = 'CHANNELS_LAST'; "
          "dilations: list(int) = []; batch_dims: int = 1; groups: int = 1",
          OutputShapeRule);
  AddConv2dOps(ops);
  AddConv3dOps(ops);
  AddFusedOps(ops);

  ops.Mark({"Conv", "Conv2D", "Conv3D", "DepthwiseConv2dNative"}, 0, OpRole::kConvolution);
  ops.Mark({"Conv2DBackpropInput", "Conv2DBackpropInputV2", "Conv3DBackpropInputV2"}, 0,
           OpRole::kConvolutionInputGradient);
  ops.Mark({"Conv2DBackpropFilter", "Conv2DBackpropFilterV2", "Conv3DBackpropFilterV2"}, 0,
           OpRole::kConvolutionFilterGradient);
}

}  // namespace partita
