#include "kernels/cpu/common/via_float.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/bound_op.h"

namespace partita {
namespace {

bool IsHalf(const Port& port) { return kHalfTypes.contains(port.dtype); }

struct Widened {
  Operation operation;
  BoundOp bound;
};

std::vector<const Tensor*> Addresses(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> addresses;
  addresses.reserve(tensors.size());
  for (const Tensor& tensor : tensors) addresses.push_back(&tensor);
  return addresses;
}

absl::Status RunWidened(const std::shared_ptr<const Widened>& widened, KernelContext& context) {
  std::vector<Tensor> inputs(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(inputs[i],
                     Convert(context.env(), context.input(i), widened->operation.inputs[i].dtype));
  }
  std::vector<Tensor> outputs(context.num_outputs());
  RETURN_IF_ERROR(
      widened->bound.Run(context.env(), Addresses(inputs), ~uint64_t{0}, outputs.data()));
  for (int i = 0; i < context.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(context.output(i),
                     Convert(context.env(), outputs[i], context.output_dtype(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeWidened(const KernelFactory& factory, const OpContext& op) {
  auto widened = std::make_shared<Widened>();
  Operation& operation = widened->operation = op.operation();
  for (std::vector<Port>* ports : {&operation.inputs, &operation.outputs}) {
    for (Port& port : *ports) {
      if (IsHalf(port)) port.dtype = DType::kFloat32;
    }
  }
  const KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &SerialRunner()};
  std::vector<Tensor> inputs(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i) {
    const Port& port = operation.inputs[i];
    ASSIGN_OR_RETURN(inputs[i], port.arg->is_host ? Convert(env, op.value(i), port.dtype)
                                                  : Tensor::MetadataOnly(port.dtype, op.shape(i)));
  }
  ASSIGN_OR_RETURN(widened->bound, BoundOp::Bind(operation, &factory, Addresses(inputs)));
  return MakeKernel(RunWidened, std::move(widened));
}

}  // namespace

KernelFactory ViaFloat(KernelFactory factory) {
  return [factory = std::move(factory)](const OpContext& op) {
    const Operation& operation = op.operation();
    const bool has_half = std::ranges::any_of(operation.inputs, IsHalf) ||
                          std::ranges::any_of(operation.outputs, IsHalf);
    return has_half ? MakeWidened(factory, op) : factory(op);
  };
}

}  // namespace partita
