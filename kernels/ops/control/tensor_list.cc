// EmptyTensorList and the TensorList ops.

#include "kernels/ops/control/tensor_list.h"

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {

absl::Status CompositeVariant::AccountForNesting(const Tensor& item) {
  if (item.dtype() != DType::kVariant) return absl::OkStatus();
  for (const Variant& element : item.values<Variant>()) {
    const auto* inner = dynamic_cast<const CompositeVariant*>(element.get());
    if (inner == nullptr) continue;
    depth_ = std::max(depth_, inner->depth_ + 1);
    holds_dataset_ |= inner->HoldsDataset();
  }
  if (depth_ > kMaxDepth)
    return ResourceExhausted("variant values are nested more than ", kMaxDepth, " deep");
  return absl::OkStatus();
}

absl::StatusOr<PartialShape> ElementShapeFrom(const Tensor& tensor) {
  if (tensor.rank() == 1) return PartialShape::Create(Integers(tensor));
  if (tensor.rank() == 0 && IntegerAt(tensor, 0) == -1) return PartialShape();
  return InvalidArgument("an element shape must be a vector of sizes or the scalar -1");
}

namespace {

// Checks the inputs' ranks by their names. A list's content is known only at run time, so the
// kernels allocate the outputs.
absl::Status ListInputs(OpContext& op) {
  for (int i = 0; i < op.num_inputs(); ++i) {
    const std::string& name = op.input_name(i);
    if (name == "input_handle" || name == "index" || name == "size" ||
        name.ends_with("num_elements")) {
      RETURN_IF_ERROR(op.RequireRank(i, 0));
    } else if (name == "indices" || name == "lengths" || name == "leading_dims") {
      RETURN_IF_ERROR(op.RequireRank(i, 1));
    }
  }
  return absl::OkStatus();
}

absl::Status FirstInputHasRows(OpContext& op) {
  RETURN_IF_ERROR(ListInputs(op));
  return op.RequireMinRank(0, 1);
}

template <int kRows>
absl::Status OneRowPerIndex(OpContext& op) {
  RETURN_IF_ERROR(ListInputs(op));
  RETURN_IF_ERROR(op.RequireMinRank(kRows, 1));
  return op.RequireShape(kRows + 1, {op.shape(kRows)[0]});
}

absl::Status OneRowPerList(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(1, 1));
  RETURN_IF_ERROR(op.RequireShape(0, {op.shape(1)[0]}));
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddTensorListOps(OpRegistry& ops) {
  constexpr std::string_view kTyped = "element_dtype: type";
  constexpr std::string_view kShaped = "element_dtype: type; shape_type: index";
  ops.Add("EmptyTensorList",
          "element_shape: shape_type, max_num_elements: int32 -> handle: variant", kShaped,
          ListInputs);
  ops.Add("TensorListReserve", "element_shape: shape_type, num_elements: int32 -> handle: variant",
          kShaped, ListInputs);
  ops.Add("TensorListFromTensor",
          "tensor: element_dtype, element_shape: shape_type -> output_handle: variant", kShaped,
          FirstInputHasRows);
  ops.Add(
      "TensorListSplit",
      "tensor: element_dtype, element_shape: shape_type, lengths: int64 -> output_handle: variant",
      kShaped, FirstInputHasRows);
  ops.Add(
      "TensorListScatter",
      "tensor: element_dtype, indices: int32, element_shape: shape_type -> output_handle: variant",
      kShaped, OneRowPerIndex<0>);
  ops.Add(
      "TensorListScatterV2",
      "tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32 -> "
      "output_handle: variant",
      kShaped, OneRowPerIndex<0>);

  ops.Add("TensorListPushBack",
          "input_handle: variant, tensor: element_dtype -> output_handle: variant", kTyped,
          ListInputs);
  ops.Add("TensorListPushBackBatch",
          "input_handles: variant, tensor: element_dtype -> output_handles: variant", kTyped,
          OneRowPerList);
  ops.Add("TensorListPopBack",
          "input_handle: variant, element_shape: int32 -> output_handle: variant, "
          "tensor: element_dtype",
          kTyped, ListInputs);
  ops.Add("TensorListSetItem",
          "input_handle: variant, index: int32, item: element_dtype -> output_handle: variant",
          "element_dtype: type; resize_if_index_out_of_bounds: bool = false", ListInputs);
  ops.Add("TensorListScatterIntoExistingList",
          "input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant",
          kTyped, OneRowPerIndex<1>);
  ops.Add("TensorListResize", "input_handle: variant, size: int32 -> output_handle: variant", "",
          ListInputs);
  ops.Add("TensorListConcatLists", "input_a: variant, input_b: variant -> output: variant", kTyped,
          ShapeOfAllInputs);

  ops.Add("TensorListLength", "input_handle: variant -> length: int32", "", ScalarInputsAndOutputs);
  ops.Add("TensorListElementShape", "input_handle: variant -> element_shape: shape_type",
          "shape_type: index", ListInputs);
  ops.Add("TensorListGetItem",
          "input_handle: variant, index: int32, element_shape: int32 -> item: element_dtype",
          kTyped, ListInputs);
  ops.Add("TensorListStack", "input_handle: variant, element_shape: int32 -> tensor: element_dtype",
          "element_dtype: type; num_elements: int = -1", ListInputs);
  ops.Add("TensorListGather",
          "input_handle: variant, indices: int32, element_shape: int32 -> values: element_dtype",
          kTyped, ListInputs);
  ops.Add("TensorListConcat", "input_handle: variant -> tensor: element_dtype, lengths: int64",
          "element_dtype: type; element_shape: shape = ?", ListInputs);
  ops.Add("TensorListConcatV2",
          "input_handle: variant, element_shape: shape_type, leading_dims: int64 -> "
          "tensor: element_dtype, lengths: int64",
          kShaped, ListInputs);

  ops.Mark({"EmptyTensorList"}, 0, OpRole::kEmptyList);
  ops.Mark({"TensorListReserve"}, 0, OpRole::kReserveList);
  ops.Mark({"TensorListFromTensor"}, 0, OpRole::kListFromTensor);
  ops.Mark({"TensorListPushBack"}, 0, OpRole::kPushItem);
  ops.Mark({"TensorListSetItem"}, 0, OpRole::kSetItem);
  ops.Mark({"TensorListPopBack"}, 0, OpRole::kPopItem);
  ops.Mark({"TensorListGetItem"}, 0, OpRole::kGetItem);
  ops.Mark({"TensorListStack"}, 0, OpRole::kStackItems);
}

}  // namespace partita
