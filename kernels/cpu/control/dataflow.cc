// Kernels for the Stack and Optional ops, _Send and FakeParam.

#include <algorithm>

#include "kernels/cpu/state/variable.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/resource_access.h"
#include "kernels/ops/control/tensor_list.h"

namespace partita {
namespace {

struct Stack final : SimpleResource<Stack> {
  static constexpr ResourceKind kKind = TransientKind("stack");

  void Trace(ReferenceTracer& tracer) const override {
    if (CanHoldHandles(dtype)) items.Trace(tracer);
  }

  DType dtype = DType::kInvalid;
  // Negative: no limit.
  int64_t max_size = -1;
  ItemTree items;
  bool is_closed = false;
};

// Runs `use` on the first input's stack.
absl::Status WithStack(const KernelContext& context, absl::FunctionRef<absl::Status(Stack&)> use) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Stack> stack,
                   context.resources().Change<Stack>(HandleOf(context, 0)));
  return stack->is_closed ? InvalidArgument("the stack is closed") : use(*stack);
}

absl::Status NewStack(const DType& dtype, KernelContext& context) {
  auto stack = std::make_shared<Stack>();
  stack->dtype = dtype;
  stack->max_size = context.input(0).scalar<int32_t>();
  *context.output(0).mutable_data<ResourceHandle>() =
      context.resources().NewAnonymous("stack", std::move(stack));
  return absl::OkStatus();
}

absl::Status Push(KernelContext& context) {
  return WithStack(context, [&](Stack& stack) -> absl::Status {
    const Tensor& item = context.output(0) = context.input(1);
    if (item.dtype() != stack.dtype)
      return InvalidArgument("the stack holds ", stack.dtype, ", not ", item.dtype());
    if (stack.items.size() == stack.max_size)
      return InvalidArgument("the stack is full, at ", stack.max_size, " items");
    RETURN_IF_ERROR(context.RequireMemory(stack.items.size(), 2 * sizeof(Tensor)));
    stack.items.Append(item);
    return absl::OkStatus();
  });
}

absl::Status Pop(KernelContext& context) {
  return WithStack(context, [&](Stack& stack) {
    const int64_t last = stack.items.size() - 1;
    if (last < 0) return InvalidArgument("the stack is empty");
    Tensor item = stack.items[last];
    stack.items.Resize(last);
    return context.SetOutput(0, std::move(item));
  });
}

absl::Status Close(KernelContext& context) {
  return WithStack(context, [](Stack& stack) {
    stack.items = {};
    stack.is_closed = true;
    return absl::OkStatus();
  });
}

// An optional with no value is an empty variant.
absl::StatusOr<const Optional*> InputOptional(const KernelContext& context) {
  const Variant& element = context.input(0).scalar<Variant>();
  const auto* optional = dynamic_cast<const Optional*>(element.get());
  if (optional == nullptr && element != nullptr)
    return InvalidArgument("the variant does not hold an optional");
  return optional;
}

absl::Status FromValue(KernelContext& context) {
  auto optional = std::make_shared<Optional>();
  for (int i = 0; i < context.num_inputs(); ++i) {
    RETURN_IF_ERROR(optional->AccountForNesting(context.input(i)));
    optional->items.Append(context.TakeInput(i));
  }
  *context.output(0).mutable_data<Variant>() = std::move(optional);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeSend(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return [key = absl::StrCat(attrs.String("send_device"), ";", attrs.String("recv_device"), ";",
                             attrs.String("tensor_name"))](KernelContext& context) {
    Outbox* outbox = context.env().outbox;
    return outbox != nullptr ? outbox->Send(key, context.TakeInput(0))
                             : Unimplemented("only an eager context can send a tensor");
  };
}

absl::Status None(KernelContext& /*context*/) { return absl::OkStatus(); }

absl::Status HasValue(KernelContext& context) {
  ASSIGN_OR_RETURN(const Optional* optional, InputOptional(context));
  *context.output(0).mutable_data<bool>() = optional != nullptr;
  return absl::OkStatus();
}

absl::Status GetValue(const std::vector<PartialShape>& shapes, KernelContext& context) {
  ASSIGN_OR_RETURN(const Optional* optional, InputOptional(context));
  if (optional == nullptr) return InvalidArgument("the optional has no value");
  if (optional->items.size() != std::ssize(shapes) || std::ssize(shapes) != context.num_outputs()) {
    return InvalidArgument("the optional has ", optional->items.size(),
                           " components, but the node lists ", shapes.size(), " shapes and ",
                           context.num_outputs(), " dtypes");
  }
  for (int i = 0; i < context.num_outputs(); ++i) {
    const Tensor& item = optional->items[i];
    if (!shapes[i].Accepts(item.shape()))
      return InvalidArgument("component ", i, " has shape ", item.shape(), ", not ", shapes[i]);
    RETURN_IF_ERROR(context.SetOutput(i, item));
  }
  return absl::OkStatus();
}

// Gives zeros in the place of a value that only the other branch of an If computes. Unknown sizes
// become zero.
absl::Status FakeParam(const PartialShape& shape, KernelContext& context) {
  Dims dims;
  for (const int64_t size : shape.dims()) dims.push_back(std::max<int64_t>(size, 0));
  ASSIGN_OR_RETURN(context.output(0),
                   Tensor::Zeros(context.allocator(), context.output_dtype(0), Shape(dims)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeStack(const OpContext& op) {
  return MakeKernel(NewStack, op.attrs().Type("elem_type"));
}

absl::StatusOr<Kernel> MakeGetValue(const OpContext& op) {
  return MakeKernel(GetValue, op.attrs().Shapes("output_shapes"));
}

absl::StatusOr<Kernel> MakeFakeParam(const OpContext& op) {
  return MakeKernel(FakeParam, op.attrs().ShapeAttr("shape"));
}

}  // namespace

void AddDataflowKernels(KernelRegistry& kernels) {
  kernels.Add("StackV2", MakeStack);
  kernels.Add("StackPushV2", Push);
  kernels.Add("StackPopV2", Pop);
  kernels.Add("StackCloseV2", Close);
  kernels.Add("OptionalFromValue", FromValue);
  kernels.Add("OptionalNone", None);
  kernels.Add("OptionalHasValue", HasValue);
  kernels.Add("OptionalGetValue", MakeGetValue);
  kernels.Add("_Send", MakeSend);
  kernels.Add("FakeParam", MakeFakeParam);
}

}  // namespace partita
