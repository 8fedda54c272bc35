// AvgPool, MaxPool, MaxPoolWithArgmax, their V2 and 3D forms, and their gradients.

#include "kernels/ops/nn/pool.h"

#include <string>

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Reads `ksize` or `strides` from the attribute or, for the V2 ops, from the input that is
// `from_end` before the end.
absl::StatusOr<PerAxis> ReadSetting(const OpContext& op, std::string_view name, int from_end,
                                    int spatial_rank) {
  const bool channels_first = IsChannelsFirst(op.attrs());
  if (op.attrs().Has(name)) {
    return SplitByAxis(name, op.attrs().Ints(name), spatial_rank, channels_first);
  }
  ASSIGN_OR_RETURN(const Dims values, op.IntsInput(op.num_inputs() - from_end));
  return SplitByAxis(name, values, spatial_rank, channels_first);
}

absl::Status PoolAcrossChannels(const OpContext& op, const PerAxis& taps, const PerAxis& strides,
                                PoolGeometry& pool) {
  if (!op.name().starts_with("MaxPool") || pool.window.spatial_rank != 2) {
    return Unimplemented(op.name(), " cannot pool across channels");
  }
  const Dims ones = {1, 1};
  if (taps.spatial != ones || strides.spatial != ones) {
    return Unimplemented("cannot pool across channels and across pixels at once");
  }
  if (strides.channel != taps.channel || pool.channels % taps.channel != 0) {
    return Unimplemented("a window across channels must equal its stride and divide the ",
                         pool.channels, " channels, but its size is ", taps.channel,
                         " and its stride ", strides.channel);
  }
  const int64_t outputs = pool.channels / taps.channel;
  pool.output_shape = Shape(pool.window.OutputDims({&pool.window.batch, 1}, outputs));
  const WindowAxis across{
      .input = pool.channels, .output = outputs, .taps = taps.channel, .stride = taps.channel};
  const int64_t pixels = pool.window.input_pixels();
  const bool channels_first = pool.window.channels_first;
  pool.window = {.batch = pool.window.batch * (channels_first ? 1 : pixels)};
  pool.window.axes[2] = across;
  pool.channels = channels_first ? pixels : 1;
  return absl::OkStatus();
}

absl::Status RequirePixelInEveryWindow(const Window& window) {
  for (const WindowAxis& axis : window.axes) {
    const int64_t padding = std::max(axis.pad_before, axis.pad_after);
    if (padding >= axis.taps) {
      return InvalidArgument("padding of ", padding, " must be less than the window's size, ",
                             axis.taps);
    }
    if (axis.input == 0 && axis.output > 0) {
      return InvalidArgument("cannot pool an empty axis that has only padding");
    }
  }
  return absl::OkStatus();
}

absl::Status PooledShape(OpContext& op) {
  ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometryOf(op));
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(op.SetOutput(i, pool.output_shape));
  return absl::OkStatus();
}

absl::Status WithArgmaxShape(OpContext& op) {
  RETURN_IF_ERROR(PooledShape(op));
  const int first_axis = op.attrs().Bool("include_batch_in_index") ? 0 : 1;
  if (op.output_dtype(1) == DType::kInt32 && op.shape(0).Product(first_axis, 4) > INT32_MAX) {
    return InvalidArgument("indices into shape ", op.shape(0), " do not fit in int32");
  }
  return absl::OkStatus();
}

absl::Status AvgGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometryOf(op));
  RETURN_IF_ERROR(op.RequireShape(1, pool.output_shape));
  return op.SetOutput(0, pool.input_shape);
}

absl::Status MaxGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometryOf(op));
  RETURN_IF_ERROR(op.RequireShape(1, pool.output_shape));
  RETURN_IF_ERROR(op.RequireShape(2, pool.output_shape));
  return op.SetOutput(0, pool.input_shape);
}

absl::Status MaxGradGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometryOf(op));
  const bool has_argmax = op.attrs().Has("Targmax");
  RETURN_IF_ERROR(op.RequireShape(1, has_argmax ? pool.input_shape : pool.output_shape));
  RETURN_IF_ERROR(op.RequireShape(2, has_argmax ? pool.output_shape : pool.input_shape));
  return op.SetOutput(0, pool.output_shape);
}

constexpr char kGradient[] = "orig_input: T, orig_output: T, grad: T -> output: T";
constexpr char kAvgGradient[] = "orig_input_shape: host int32, grad: T -> output: T";

void AddPool2dOps(OpRegistry& ops) {
  const std::string window = "ksize: list(int) >= 4; strides: list(int) >= 4; ";
  const std::string padding = "padding: 'SAME'|'VALID'; ";
  const std::string any_padding =
      "padding: 'SAME'|'VALID'|'EXPLICIT'; explicit_paddings: list(int) = []; ";
  const std::string format = "data_format: 'NHWC'|'NCHW' = 'NHWC'; ";

  ops.Add("AvgPool", "value: T -> output: T", absl::StrCat(window, padding, format, "T: floating"),
          PooledShape);
  ops.Add("AvgPoolGrad", kAvgGradient, absl::StrCat(window, padding, format, "T: floating"),
          AvgGradShape);

  const std::string explicit_attrs = absl::StrCat(window, any_padding, format, "T: real = float32");
  ops.Add("MaxPool", "input: T -> output: T", explicit_attrs, PooledShape);
  ops.Add("MaxPoolGrad", kGradient, explicit_attrs, MaxGradShape);
  ops.Mark({"AvgPool", "MaxPool", "MaxPoolGrad"}, kNoAliasing);
  ops.Add("MaxPoolGradGrad", kGradient, absl::StrCat(window, padding, format, "T: real"),
          MaxGradGradShape);

  const std::string v2_attrs = absl::StrCat(padding, format, "T: real = float32");
  const char* const v2_gradient =
      "orig_input: T, orig_output: T, grad: T, ksize: host int32, strides: host int32 -> output: T";
  ops.Add("MaxPoolV2", "input: T, ksize: host int32, strides: host int32 -> output: T", v2_attrs,
          PooledShape);
  ops.Add("MaxPoolGradV2", v2_gradient, v2_attrs, MaxGradShape);
  ops.Add("MaxPoolGradGradV2", v2_gradient, absl::StrCat(padding, format, "T: real"),
          MaxGradGradShape);

  const std::string argmax_attrs = absl::StrCat(
      window, padding, "include_batch_in_index: bool = false; T: real; Targmax: index");
  const char* const argmax_gradient = "input: T, grad: T, argmax: Targmax -> output: T";
  ops.Add("MaxPoolWithArgmax", "input: T -> output: T, argmax: Targmax",
          absl::StrCat(argmax_attrs, " = int64"), WithArgmaxShape);
  ops.Add("MaxPoolGradWithArgmax", argmax_gradient, argmax_attrs, MaxGradShape);
  ops.Add("MaxPoolGradGradWithArgmax", argmax_gradient, argmax_attrs, MaxGradGradShape);
}

void AddPool3dOps(OpRegistry& ops) {
  const char* const window =
      "ksize: list(int) >= 5; strides: list(int) >= 5; padding: 'SAME'|'VALID'; "
      "data_format: 'NDHWC'|'NCDHW' = 'NDHWC'; ";
  const std::string attrs = absl::StrCat(window, "T: floating");
  ops.Add("AvgPool3D", "input: T -> output: T", attrs, PooledShape);
  ops.Add("AvgPool3DGrad", kAvgGradient, attrs, AvgGradShape);
  ops.Add("MaxPool3D", "input: T -> output: T", attrs, PooledShape);
  ops.Add("MaxPool3DGrad", "orig_input: TInput, orig_output: TInput, grad: T -> output: T",
          absl::StrCat(attrs, " = float32; TInput: floating = float32"), MaxGradShape);
  ops.Add("MaxPool3DGradGrad", kGradient, absl::StrCat(window, "T: real"), MaxGradGradShape);
}

}  // namespace

absl::StatusOr<PoolGeometry> PoolGeometryOf(const OpContext& op) {
  const int spatial_rank = op.name().find("3D") == std::string::npos ? 2 : 3;
  PoolGeometry pool{.input_shape = op.shape(0)};
  if (op.operation().inputs[0].arg->is_host) {
    ASSIGN_OR_RETURN(pool.input_shape, op.ShapeInput(0));
  }
  if (pool.input_shape.rank() != spatial_rank + 2) {
    return InvalidArgument("the input must have rank ", spatial_rank + 2, ", but has shape ",
                           pool.input_shape);
  }
  ASSIGN_OR_RETURN(const PerAxis taps, ReadSetting(op, "ksize", 2, spatial_rank));
  ASSIGN_OR_RETURN(const PerAxis strides, ReadSetting(op, "strides", 1, spatial_rank));
  ASSIGN_OR_RETURN(pool.window, SlideWindow(op.attrs(), pool.input_shape, taps.spatial,
                                            strides.spatial, Dims(spatial_rank, 1)));
  RETURN_IF_ERROR(RequirePixelInEveryWindow(pool.window));
  pool.channels = pool.input_shape[pool.window.channels_first ? 1 : -1];
  // As in TensorFlow, the ops with an argmax ignore the window's channel entries.
  if ((taps.channel != 1 || strides.channel != 1) && !op.attrs().Has("Targmax")) {
    RETURN_IF_ERROR(PoolAcrossChannels(op, taps, strides, pool));
    return pool;
  }
  ASSIGN_OR_RETURN(pool.output_shape,
                   Shape::Create(pool.window.OutputDims({&pool.window.batch, 1}, pool.channels)));
  return pool;
}

void AddPoolOps(OpRegistry& ops) {
  AddPool2dOps(ops);
  AddPool3dOps(ops);
}

}  // namespace partita
