// Kernels for TensorListLength, TensorListElementShape, TensorListGetItem, TensorListStack,
// TensorListGather and TensorListConcat.

#include <algorithm>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/control/tensor_list.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::StatusOr<const TensorList*> InputList(const KernelContext& context, DType element_dtype) {
  return AsList(context.input(0).scalar<Variant>(), element_dtype);
}

absl::StatusOr<const Tensor*> ItemAt(const TensorList& list, int64_t index) {
  PollInterrupt();
  if (index >= 0 && index < list.items.size()) return &list.items[index];
  return InvalidArgument("index ", index, " is not within a list of ", list.items.size(), " items");
}

// Writes the item, or `count` zeros if it is unset, and returns where it ends.
std::byte* WriteItem(const Tensor& item, DType dtype, int64_t count, std::byte* out) {
  PollInterrupt();
  if (item.valid()) {
    InterruptibleCopy(dtype, item.data(), out, count);
  } else if (IsPlain(dtype)) {
    InterruptibleClear(out, count * DTypeSize(dtype));
  }
  return out + count * DTypeSize(dtype);
}

absl::Status Length(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* list, InputList(context, DType::kInvalid));
  *context.output(0).mutable_data<int32_t>() = static_cast<int32_t>(list->items.size());
  return absl::OkStatus();
}

absl::Status ElementShape(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* list, InputList(context, DType::kInvalid));
  const std::span<const int64_t> sizes = list->element_shape.dims();
  RETURN_IF_ERROR(
      context.AllocateOutput(0, list->element_shape.has_rank() ? Dims{std::ssize(sizes)} : Dims{}));
  for (int64_t i = 0; i < context.output(0).size(); ++i) {
    if (!SetIntegerAt(context.output(0), i, sizes.empty() ? -1 : sizes[i])) {
      return InvalidArgument("shape ", list->element_shape, " does not fit in ",
                             context.output_dtype(0));
    }
  }
  return absl::OkStatus();
}

absl::Status GetItem(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* list, InputList(context, context.output_dtype(0)));
  ASSIGN_OR_RETURN(const Tensor* item, ItemAt(*list, context.input(1).scalar<int32_t>()));
  if (item->valid()) return context.SetOutput(0, *item);
  ASSIGN_OR_RETURN(const Shape shape, ItemShape(*list, context.input(2)));
  ASSIGN_OR_RETURN(context.output(0),
                   InterruptibleZeros(context.allocator(), list->element_dtype, shape));
  return absl::OkStatus();
}

absl::Status StackFromList(KernelContext& context, const TensorList& list,
                           const Tensor& element_shape, std::span<const Tensor* const> items) {
  ASSIGN_OR_RETURN(PartialShape partial, ElementShapeFrom(element_shape));
  ASSIGN_OR_RETURN(partial, partial.Merge(list.element_shape));
  return StackItems(context, std::move(partial), items);
}

absl::Status StackItems(const int64_t& expected_size, KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* list, InputList(context, context.output_dtype(0)));
  if (expected_size != -1 && expected_size != list->items.size()) {
    return InvalidArgument("the list has ", list->items.size(), " items, not ", expected_size);
  }
  std::vector<const Tensor*> items(list->items.size());
  for (int64_t i = 0; i < list->items.size(); ++i) {
    PollInterrupt();
    items[i] = &list->items[i];
  }
  return StackFromList(context, *list, context.input(1), items);
}

absl::Status Gather(KernelContext& context) {
  ASSIGN_OR_RETURN(const TensorList* list, InputList(context, context.output_dtype(0)));
  std::vector<const Tensor*> items;
  for (const int32_t index : context.input(1).values<int32_t>()) {
    ASSIGN_OR_RETURN(items.emplace_back(), ItemAt(*list, index));
  }
  return StackFromList(context, *list, context.input(2), items);
}

// The shape of one row of a list's items, and how many rows each has.
struct Concatenation {
  Shape row_shape;
  std::vector<int64_t> lengths;
};

absl::StatusOr<Concatenation> MeasureConcat(const ItemTree& items,
                                            const PartialShape& element_shape,
                                            std::span<const int64_t> leading_dims) {
  if (element_shape.has_rank() && element_shape.dims().empty())
    return InvalidArgument("scalars cannot be concatenated");
  PartialShape row_shape;
  int64_t common_length = -1;
  if (element_shape.has_rank()) {
    ASSIGN_OR_RETURN(row_shape, PartialShape::Create(element_shape.dims().subspan(1)));
    common_length = element_shape.dims()[0];
  }
  // If every item that is set has one length, the others are taken to have it too.
  bool lengths_agree = true;
  int64_t seen_length = -1;
  for (int64_t i = 0; i < items.size(); ++i) {
    PollInterrupt();
    const Tensor& item = items[i];
    if (!item.valid()) continue;
    if (item.rank() == 0) return InvalidArgument("scalars cannot be concatenated");
    ASSIGN_OR_RETURN(row_shape, row_shape.Merge(PartialShape(item.shape().From(1))));
    lengths_agree &= seen_length < 0 || seen_length == item.dim(0);
    seen_length = item.dim(0);
  }
  if (common_length < 0 && lengths_agree && leading_dims.empty()) common_length = seen_length;
  if (!row_shape.AsShape())
    return InvalidArgument("no item is set, and the shape of their rows is known only as ",
                           row_shape);

  Concatenation result{.row_shape = *row_shape.AsShape()};
  for (int64_t i = 0; i < items.size(); ++i) {
    PollInterrupt();
    int64_t length = items[i].valid() ? items[i].dim(0) : common_length;
    if (length < 0 && i < std::ssize(leading_dims)) length = leading_dims[i];
    if (length < 0) return InvalidArgument("item ", i, " is unset, and its length is not known");
    result.lengths.push_back(length);
  }
  return result;
}

absl::Status Concat(KernelContext& context, const PartialShape& element_shape,
                    std::span<const int64_t> leading_dims) {
  ASSIGN_OR_RETURN(const TensorList* list, InputList(context, context.output_dtype(0)));
  ASSIGN_OR_RETURN(const PartialShape known, element_shape.Merge(list->element_shape));
  return ConcatItems(context, list->items, known, leading_dims);
}

absl::Status ConcatV1(const PartialShape& element_shape, KernelContext& context) {
  return Concat(context, element_shape, {});
}

absl::Status ConcatV2(KernelContext& context) {
  ASSIGN_OR_RETURN(const PartialShape element_shape, ElementShapeFrom(context.input(1)));
  return Concat(context, element_shape, context.input(2).values<int64_t>());
}

absl::StatusOr<Kernel> MakeStackItems(const OpContext& op) {
  return MakeKernel(StackItems, op.attrs().Int("num_elements"));
}

absl::StatusOr<Kernel> MakeConcatV1(const OpContext& op) {
  return MakeKernel(ConcatV1, op.attrs().ShapeAttr("element_shape"));
}

}  // namespace

absl::Status StackItems(KernelContext& context, PartialShape element_shape,
                        std::span<const Tensor* const> items) {
  for (const Tensor* item : items) {
    PollInterrupt();
    if (!item->valid()) continue;
    if (!element_shape.Accepts(item->shape())) {
      return InvalidArgument("items of shapes ", element_shape, " and ", item->shape(),
                             " cannot be stacked");
    }
    element_shape = PartialShape(item->shape());
  }
  const std::optional<Shape> shape = element_shape.AsShape();
  if (!shape) {
    return InvalidArgument("no item to stack is set, and their shape is known only as ",
                           element_shape);
  }
  RETURN_IF_ERROR(context.AllocateOutput(0, Join(Dims{std::ssize(items)}, shape->dims())));
  std::byte* out = context.output(0).mutable_data();
  for (const Tensor* item : items)
    out = WriteItem(*item, context.output_dtype(0), shape->num_elements(), out);
  return absl::OkStatus();
}

absl::Status ConcatItems(KernelContext& context, const ItemTree& items,
                         const PartialShape& element_shape, std::span<const int64_t> leading_dims) {
  ASSIGN_OR_RETURN(const Concatenation measured, MeasureConcat(items, element_shape, leading_dims));
  int64_t total = 0;
  for (const int64_t length : measured.lengths) total = SaturatingAdd(total, length);
  RETURN_IF_ERROR(context.AllocateOutput(0, Join(Dims{total}, measured.row_shape.dims())));
  RETURN_IF_ERROR(context.AllocateOutput(1, {items.size()}));
  std::ranges::copy(measured.lengths, context.output(1).mutable_data<int64_t>());
  std::byte* out = context.output(0).mutable_data();
  for (int64_t i = 0; i < items.size(); ++i) {
    out = WriteItem(items[i], context.output_dtype(0),
                    measured.lengths[i] * measured.row_shape.num_elements(), out);
  }
  return absl::OkStatus();
}

void AddTensorListReadKernels(KernelRegistry& kernels) {
  kernels.Add("TensorListLength", Length);
  kernels.Add("TensorListElementShape", ElementShape);
  kernels.Add("TensorListGetItem", GetItem);
  kernels.Add("TensorListStack", MakeStackItems);
  kernels.Add("TensorListGather", Gather);
  kernels.Add("TensorListConcat", MakeConcatV1);
  kernels.Add("TensorListConcatV2", ConcatV2);
}

}  // namespace partita
