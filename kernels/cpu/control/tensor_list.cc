// Kernels for the TensorList ops that make or change a list. Those that read one are in
// tensor_list_read.cc.

#include "kernels/cpu/control/tensor_list.h"

#include <algorithm>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {

absl::StatusOr<const TensorList*> AsList(const Variant& element, DType element_dtype) {
  const auto* list = dynamic_cast<const TensorList*>(element.get());
  if (list == nullptr) return InvalidArgument("the variant does not hold a tensor list");
  if (element_dtype != DType::kInvalid && list->element_dtype != element_dtype) {
    return InvalidArgument("the list holds ", list->element_dtype, ", not ", element_dtype);
  }
  return list;
}

absl::StatusOr<Shape> ItemShape(const TensorList& list, const Tensor& element_shape) {
  ASSIGN_OR_RETURN(PartialShape shape, ElementShapeFrom(element_shape));
  ASSIGN_OR_RETURN(shape, shape.Merge(list.element_shape));
  if (const Tensor* item = shape.AsShape() ? nullptr : list.items.FirstSet()) {
    ASSIGN_OR_RETURN(shape, shape.Merge(PartialShape(item->shape())));
  }
  if (const std::optional<Shape> known = shape.AsShape()) return *known;
  return InvalidArgument("the shape of the list's unset items is needed, but is known only as ",
                         shape);
}

absl::StatusOr<std::vector<Tensor>> SplitRows(const KernelContext& context, const Tensor& rows,
                                              std::span<const int64_t> lengths) {
  const auto mismatch = [&] {
    return InvalidArgument("the lengths do not add up to the tensor's ", rows.dim(0), " rows");
  };
  RETURN_IF_ERROR(context.RequireMemory(std::ssize(lengths), kBytesPerItem));
  std::vector<Tensor> parts;
  Dims dims = rows.shape().dims();
  int64_t start = 0;
  for (const int64_t length : lengths) {
    PollInterrupt();
    if (length < 0 || length > rows.dim(0) - start) return mismatch();
    dims[0] = length;
    parts.push_back(rows.View(start * rows.shape().Product(1, rows.rank()), Shape(dims)));
    start += length;
  }
  if (start != rows.dim(0)) return mismatch();
  return parts;
}

namespace {

absl::StatusOr<TensorList*> OutputList(KernelContext& context, std::shared_ptr<TensorList> list) {
  RETURN_IF_ERROR(context.AllocateOutput(0, {}));
  TensorList* address = list.get();
  *context.output(0).mutable_data<Variant>() = std::move(list);
  return address;
}

absl::StatusOr<TensorList*> NewList(KernelContext& context, DType element_dtype,
                                    const Tensor& element_shape) {
  auto list = std::make_shared<TensorList>();
  list->element_dtype = element_dtype;
  ASSIGN_OR_RETURN(list->element_shape, ElementShapeFrom(element_shape));
  return OutputList(context, std::move(list));
}

// Forwards the list in input 0 to output 0, and returns it for the kernel to change. The list is
// copied only if something else still refers to it.
absl::StatusOr<TensorList*> ListToChange(KernelContext& context, DType element_dtype) {
  Tensor handle = context.TakeInput(0);
  ASSIGN_OR_RETURN(const TensorList* list, AsList(handle.scalar<Variant>(), element_dtype));
  if (!handle.IsUnique() || handle.scalar<Variant>().use_count() > 1) {
    return OutputList(context, std::make_shared<TensorList>(*list));
  }
  context.output(0) = std::move(handle);
  return static_cast<TensorList*>(context.output(0).mutable_data<Variant>()->get());
}

absl::Status Resize(const KernelContext& context, TensorList& list, int64_t size) {
  if (size < 0) return InvalidArgument("a list cannot have ", size, " items");
  if (size > list.items.size()) RETURN_IF_ERROR(context.RequireMemory(size, kBytesPerItem));
  list.items.Resize(size);
  return absl::OkStatus();
}

absl::Status Store(TensorList& list, int64_t index, Tensor item) {
  PollInterrupt();
  if (index < 0 || index >= list.items.size()) {
    return InvalidArgument("index ", index, " is not within a list of ", list.items.size(),
                           " items");
  }
  if (!list.element_shape.Accepts(item.shape())) {
    return InvalidArgument("an item of shape ", item.shape(), " does not fit a list of ",
                           list.element_shape);
  }
  RETURN_IF_ERROR(list.AccountForNesting(item));
  list.items.Set(index, std::move(item));
  return absl::OkStatus();
}

absl::Status Append(const KernelContext& context, TensorList& list, Tensor item) {
  const int64_t size = list.items.size();
  if (list.max_size >= 0 && size >= list.max_size)
    return InvalidArgument("the list is full, at ", size, " items");
  RETURN_IF_ERROR(Resize(context, list, size + 1));
  return Store(list, size, std::move(item));
}

absl::Status StoreRows(const KernelContext& context, TensorList& list, const Tensor& rows,
                       const Tensor& indices) {
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices.data<int32_t>()[i];
    if (index >= list.items.size()) RETURN_IF_ERROR(Resize(context, list, index + 1));
    RETURN_IF_ERROR(Store(list, index, RowOf(rows, i)));
  }
  return absl::OkStatus();
}

absl::Status Empty(const DType& dtype, KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, NewList(context, dtype, context.input(0)));
  list->max_size = context.input(1).scalar<int32_t>();
  return absl::OkStatus();
}

absl::Status Reserve(const DType& dtype, KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, NewList(context, dtype, context.input(0)));
  return Resize(context, *list, context.input(1).scalar<int32_t>());
}

absl::Status FromTensor(KernelContext& context) {
  const Tensor& rows = context.input(0);
  ASSIGN_OR_RETURN(TensorList * list, NewList(context, rows.dtype(), context.input(1)));
  RETURN_IF_ERROR(list->element_shape.Merge(PartialShape(rows.shape().From(1))).status());
  RETURN_IF_ERROR(Resize(context, *list, rows.dim(0)));
  for (int64_t i = 0; i < rows.dim(0); ++i) RETURN_IF_ERROR(Store(*list, i, RowOf(rows, i)));
  return absl::OkStatus();
}

absl::Status Split(KernelContext& context) {
  const Tensor& rows = context.input(0);
  ASSIGN_OR_RETURN(TensorList * list, NewList(context, rows.dtype(), context.input(1)));
  ASSIGN_OR_RETURN(std::vector<Tensor> parts,
                   SplitRows(context, rows, context.input(2).values<int64_t>()));
  for (Tensor& part : parts) RETURN_IF_ERROR(Append(context, *list, std::move(part)));
  return absl::OkStatus();
}

absl::Status Scatter(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, NewList(context, context.input(0).dtype(), context.input(2)));
  const int64_t size = context.num_inputs() > 3 ? context.input(3).scalar<int32_t>() : -1;
  if (size != -1) RETURN_IF_ERROR(Resize(context, *list, size));
  RETURN_IF_ERROR(StoreRows(context, *list, context.input(0), context.input(1)));
  if (size != -1 && list->items.size() > size) {
    return InvalidArgument("index ", list->items.size() - 1, " is not within a list of ", size,
                           " items");
  }
  return absl::OkStatus();
}

absl::Status ScatterIntoExisting(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, ListToChange(context, context.input(1).dtype()));
  return StoreRows(context, *list, context.input(1), context.input(2));
}

absl::Status PushBack(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, ListToChange(context, context.input(1).dtype()));
  return Append(context, *list, context.TakeInput(1));
}

absl::Status PushBackBatch(KernelContext& context) {
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    ASSIGN_OR_RETURN(const TensorList* list,
                     AsList(context.input(0).data<Variant>()[i], context.input(1).dtype()));
    auto longer = std::make_shared<TensorList>(*list);
    RETURN_IF_ERROR(Append(context, *longer, RowOf(context.input(1), i)));
    context.output(0).mutable_data<Variant>()[i] = std::move(longer);
  }
  return absl::OkStatus();
}

absl::Status PopBack(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, ListToChange(context, context.output_dtype(1)));
  const int64_t last = list->items.size() - 1;
  if (last < 0) return InvalidArgument("the list is empty");
  context.output(1) = list->items[last];
  list->items.Resize(last);
  if (context.output(1).valid()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Shape shape, ItemShape(*list, context.input(1)));
  ASSIGN_OR_RETURN(context.output(1),
                   InterruptibleZeros(context.allocator(), list->element_dtype, shape));
  return absl::OkStatus();
}

absl::Status SetItem(const bool& may_grow, KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, ListToChange(context, context.input(2).dtype()));
  const int64_t index = context.input(1).scalar<int32_t>();
  if (may_grow && index >= list->items.size()) RETURN_IF_ERROR(Resize(context, *list, index + 1));
  return Store(*list, index, context.TakeInput(2));
}

absl::Status ResizeList(KernelContext& context) {
  ASSIGN_OR_RETURN(TensorList * list, ListToChange(context, DType::kInvalid));
  return Resize(context, *list, context.input(1).scalar<int32_t>());
}

absl::Status ConcatLists(const DType& dtype, KernelContext& context) {
  for (int64_t i = 0; i < context.input(0).size(); ++i) {
    PollInterrupt();
    ASSIGN_OR_RETURN(const TensorList* first, AsList(context.input(0).data<Variant>()[i], dtype));
    ASSIGN_OR_RETURN(const TensorList* second, AsList(context.input(1).data<Variant>()[i], dtype));
    if (first->element_shape != second->element_shape) {
      return InvalidArgument("the lists have element shapes ", first->element_shape, " and ",
                             second->element_shape);
    }
    RETURN_IF_ERROR(
        context.RequireMemory(first->items.size() + second->items.size(), kBytesPerItem));
    auto both = std::make_shared<TensorList>(*first);
    both->AccountForItemsOf(*second);
    for (int64_t k = 0; k < second->items.size(); ++k) {
      PollInterrupt();
      both->items.Append(second->items[k]);
    }
    context.output(0).mutable_data<Variant>()[i] = std::move(both);
  }
  return absl::OkStatus();
}

KernelFactory WithElementDType(absl::Status (*run)(const DType&, KernelContext&)) {
  return [run](const OpContext& op) { return MakeKernel(run, op.attrs().Type("element_dtype")); };
}

absl::StatusOr<Kernel> MakeSetItem(const OpContext& op) {
  return MakeKernel(SetItem, op.attrs().Bool("resize_if_index_out_of_bounds"));
}

}  // namespace

void AddTensorListKernels(KernelRegistry& kernels) {
  kernels.Add("EmptyTensorList", WithElementDType(Empty));
  kernels.Add("TensorListReserve", WithElementDType(Reserve));
  kernels.Add("TensorListFromTensor", FromTensor);
  kernels.Add("TensorListSplit", Split);
  kernels.Add("TensorListScatter", Scatter);
  kernels.Add("TensorListScatterV2", Scatter);
  kernels.Add("TensorListScatterIntoExistingList", ScatterIntoExisting);
  kernels.Add("TensorListPushBack", PushBack);
  kernels.Add("TensorListPushBackBatch", PushBackBatch);
  kernels.Add("TensorListPopBack", PopBack);
  kernels.Add("TensorListSetItem", MakeSetItem);
  kernels.Add("TensorListResize", ResizeList);
  kernels.Add("TensorListConcatLists", WithElementDType(ConcatLists));
}

}  // namespace partita
