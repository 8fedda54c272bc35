// TensorFlow 1's TensorArray. An array is a SimpleResource. The `flow` values only order the ops.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// What an array holds is known only at run time, so kernels provide the outputs.
absl::Status ArrayInputs(OpContext& op) {
  for (int i = 0; i < op.num_inputs(); ++i) {
    const std::string& name = op.input_name(i);
    if (name == "handle" && op.shape(i).num_elements() == 0)
      return InvalidArgument("the handle is empty");
    if (name == "index" || name == "size") RETURN_IF_ERROR(op.RequireRank(i, 0));
    if (name == "indices" || name == "lengths" || name == "shape_to_prepend")
      RETURN_IF_ERROR(op.RequireRank(i, 1));
  }
  return absl::OkStatus();
}

absl::Status OneRowPerIndex(OpContext& op) {
  RETURN_IF_ERROR(ArrayInputs(op));
  RETURN_IF_ERROR(op.RequireMinRank(2, 1));
  return op.RequireShape(1, {op.shape(2)[0]});
}

absl::Status ValueHasRows(OpContext& op) {
  RETURN_IF_ERROR(ArrayInputs(op));
  return op.RequireMinRank(1, 1);
}

}  // namespace

void AddTensorArrayOps(OpRegistry& ops) {
  ops.Add("TensorArrayV3", "size: int32 -> handle: resource, flow: float32",
          "dtype: type; element_shape: shape = ?; dynamic_size: bool = false; "
          "clear_after_read: bool = true; identical_element_shapes: bool = false; "
          "tensor_array_name: string = ''",
          ArrayInputs, kStateful);
  ops.Add("TensorArrayGradV3",
          "handle: resource, flow_in: float32 -> grad_handle: resource, flow_out: float32",
          "source: string", ArrayInputs, kStateful);
  ops.Add("TensorArrayGradWithShape",
          "handle: resource, flow_in: float32, shape_to_prepend: int32 -> grad_handle: resource, "
          "flow_out: float32",
          "source: string", ArrayInputs, kStateful);
  ops.Add("TensorArrayCloseV3", "handle: resource ->", "", ArrayInputs, kHasEffect);

  ops.Add("TensorArrayWriteV3",
          "handle: resource, index: int32, value: T, flow_in: float32 -> flow_out: float32",
          "T: type", ArrayInputs, kHasEffect);
  ops.Add("TensorArrayScatterV3",
          "handle: resource, indices: int32, value: T, flow_in: float32 -> flow_out: float32",
          "T: type", OneRowPerIndex, kHasEffect);
  ops.Add("TensorArraySplitV3",
          "handle: resource, value: T, lengths: int64, flow_in: float32 -> flow_out: float32",
          "T: type", ValueHasRows, kHasEffect);

  ops.Add("TensorArraySizeV3", "handle: resource, flow_in: float32 -> size: int32", "", ArrayInputs,
          kStateful);
  ops.Add("TensorArrayReadV3", "handle: resource, index: int32, flow_in: float32 -> value: dtype",
          "dtype: type", ArrayInputs, kStateful);
  ops.Add("TensorArrayGatherV3",
          "handle: resource, indices: int32, flow_in: float32 -> value: dtype",
          "dtype: type; element_shape: shape = ?", ArrayInputs, kStateful);
  ops.Add("TensorArrayConcatV3",
          "handle: resource, flow_in: float32 -> value: dtype, lengths: int64",
          "dtype: type; element_shape_except0: shape = ?", ArrayInputs, kStateful);
}

}  // namespace partita
