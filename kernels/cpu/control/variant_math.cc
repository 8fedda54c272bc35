// AddN and ZerosLike for variants such as tensor lists, which the gradients of loops need.

#include <algorithm>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/control/tensor_list.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/ops/sparse/ragged.h"
#include "tensor/heap_guard.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::StatusOr<const CompositeVariant*> AsComposite(const Variant& element) {
  PollInterrupt();
  const auto* composite = dynamic_cast<const CompositeVariant*>(element.get());
  if (composite == nullptr)
    return InvalidArgument("this kind of variant value is not made of tensors");
  return composite;
}

// An empty variant, like an unset item, stands for zeros.
absl::StatusOr<Variant> Sum(const KernelContext& context, const Variant& a, const Variant& b) {
  if (a == nullptr || b == nullptr) return a == nullptr ? b : a;
  // Values that share their items can be far larger, once added up, than the memory that they take.
  RETURN_IF_ERROR(HeapGuard::Check());
  ASSIGN_OR_RETURN(const CompositeVariant* first, AsComposite(a));
  ASSIGN_OR_RETURN(const CompositeVariant* second, AsComposite(b));
  if (typeid(*first) != typeid(*second) || first->items.size() != second->items.size()) {
    return InvalidArgument("cannot add variant values of different kinds or sizes (",
                           first->items.size(), " and ", second->items.size(), " items)");
  }
  std::shared_ptr<CompositeVariant> sum = first->Copy();
  if (auto* list = dynamic_cast<TensorList*>(sum.get())) {
    ASSIGN_OR_RETURN(const TensorList* other, AsList(b, list->element_dtype));
    ASSIGN_OR_RETURN(list->element_shape, list->element_shape.Merge(other->element_shape));
  }
  if (const auto* ragged = dynamic_cast<const RaggedValue*>(first)) {
    const auto& other = static_cast<const RaggedValue&>(*second);
    if (!std::ranges::equal(ragged->splits, other.splits, Identical))
      return InvalidArgument("cannot add ragged tensors whose rows differ in length");
  }
  sum->AccountForItemsOf(*second);
  RETURN_IF_ERROR(sum->items.Merge(
      second->items, [&](const Tensor& x, const Tensor& y) { return SumOfItems(context, x, y); }));
  return sum;
}

absl::StatusOr<Tensor> ZerosLike(const KernelContext& context, const Tensor& tensor) {
  ASSIGN_OR_RETURN(Tensor zeros,
                   InterruptibleZeros(context.allocator(), tensor.dtype(), tensor.shape()));
  if (tensor.dtype() != DType::kVariant) return zeros;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.data<Variant>()[i] == nullptr) continue;
    RETURN_IF_ERROR(HeapGuard::Check());
    ASSIGN_OR_RETURN(const CompositeVariant* composite, AsComposite(tensor.data<Variant>()[i]));
    std::shared_ptr<CompositeVariant> zeroed = composite->Copy();
    RETURN_IF_ERROR(
        composite->items.ForEachSet([&](int64_t index, const Tensor& item) -> absl::Status {
          ASSIGN_OR_RETURN(Tensor zero, ZerosLike(context, item));
          zeroed->items.Set(index, std::move(zero));
          return absl::OkStatus();
        }));
    zeros.mutable_data<Variant>()[i] = std::move(zeroed);
  }
  return zeros;
}

absl::Status AddVariants(KernelContext& context) {
  Tensor sum = context.input(0);
  for (int i = 1; i < context.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(sum, SumOfItems(context, sum, context.input(i)));
  }
  return context.SetOutput(0, std::move(sum));
}

absl::Status ZeroVariants(KernelContext& context) {
  ASSIGN_OR_RETURN(context.output(0), ZerosLike(context, context.input(0)));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> SumOfItems(const KernelContext& context, const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) {
    return InvalidArgument("cannot add items of ", a.dtype(), a.shape(), " and ", b.dtype(),
                           b.shape());
  }
  ASSIGN_OR_RETURN(Tensor sum, context.Allocate(a.dtype(), a.shape()));
  if (a.dtype() != DType::kVariant) {
    PollInterrupt(a.size());
    ASSIGN_OR_RETURN(const BinaryLoop add, BinaryLoop::Find("AddV2", a.dtype()));
    context.ParallelFor(a.size(), add.cost(), [&](int64_t begin, int64_t end) {
      const size_t offset = begin * add.input_size();
      add.Run(a.data() + offset, b.data() + offset, sum.mutable_data() + offset, end - begin);
    });
    return sum;
  }
  for (int64_t i = 0; i < a.size(); ++i) {
    ASSIGN_OR_RETURN(sum.mutable_data<Variant>()[i],
                     Sum(context, a.data<Variant>()[i], b.data<Variant>()[i]));
  }
  return sum;
}

absl::StatusOr<Kernel> MakeVariantSum(const OpContext& /*op*/) { return Kernel(AddVariants); }

absl::StatusOr<Kernel> MakeVariantZeros(const OpContext& /*op*/) { return Kernel(ZeroVariants); }

}  // namespace partita
