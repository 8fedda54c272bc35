// The list of all files of GPU kernels, and the fallback to the CPU.

#include "kernels/gpu/all_kernels.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "kernels/cpu/all_kernels.h"
#include "kernels/framework/bound_op.h"
#include "kernels/gpu/launcher.h"
#include "kernels/ops/all_ops.h"

namespace partita::gpu {

void AddBatchNormKernels(GpuKernels& kernels);
void AddConvKernels(GpuKernels& kernels);
void AddElementwiseKernels(GpuKernels& kernels);
void AddFusedKernels(GpuKernels& kernels);
void AddIndexingKernels(GpuKernels& kernels);
void AddMoveKernels(GpuKernels& kernels);
void AddPoolKernels(GpuKernels& kernels);
void AddGemmKernels(GpuKernels& kernels);
void AddRandomKernels(GpuKernels& kernels);
void AddReductionKernels(GpuKernels& kernels);
void AddSoftmaxKernels(GpuKernels& kernels);
void AddVariableKernels(GpuKernels& kernels);

namespace {

absl::Status RunOnHost(const Operation& operation, KernelContext& context) {
  Launcher& launcher = LauncherOf(context);
  launcher.NoteDeclined();
  std::vector<Tensor> inputs(context.num_inputs());
  std::vector<const Tensor*> addresses;
  for (int i = 0; i < context.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(inputs[i], ToHost(context.input(i), context.allocator()));
    addresses.push_back(&inputs[i]);
  }
  ASSIGN_OR_RETURN(const BoundOp bound,
                   BoundOp::Bind(operation, CpuKernels().Find(operation.def->name), addresses));
  KernelEnv env = context.env();
  env.stream = nullptr;
  std::vector<Tensor> outputs(context.num_outputs());
  RETURN_IF_ERROR(bound.Run(env, addresses, /*donated=*/0, outputs.data()));
  for (int i = 0; i < context.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(context.output(i), launcher.Upload(outputs[i]));
  }
  return absl::OkStatus();
}

KernelFactory OrOnHost(KernelFactory factory) {
  return [factory = std::move(factory)](const OpContext& op) -> absl::StatusOr<Kernel> {
    Kernel on_host = std::bind_front(RunOnHost, std::cref(op.operation()));
    absl::StatusOr<Kernel> on_gpu = factory(op);
    if (absl::IsUnimplemented(on_gpu.status())) return on_host;
    RETURN_IF_ERROR(on_gpu.status());
    return [on_gpu = *std::move(on_gpu), on_host](KernelContext& context) {
      const absl::Status status = on_gpu(context);
      return absl::IsUnimplemented(status) ? on_host(context) : status;
    };
  };
}

}  // namespace

bool GpuKernel::ReadsOnHost(const Port& input) const {
  return input.arg->is_host || input.dtype == DType::kResource ||
         std::ranges::count(host_inputs, input.arg->name) > 0;
}

void GpuKernels::Add(const std::vector<std::string_view>& ops, GpuKernel kernel) {
  kernel.factory = OrOnHost(std::move(kernel.factory));
  for (const std::string_view op : ops) {
    const bool is_new = kernels_.emplace(GetOpDef(op).name, kernel).second;
    ABSL_CHECK(is_new) << op << " has two kernels";
  }
}

const GpuKernel* GpuKernels::Find(const Operation& operation) const {
  const auto found = kernels_.find(operation.def->name);
  if (found == kernels_.end()) return nullptr;
  const GpuKernel& kernel = found->second;
  const auto can_give = [&](const Port& port) { return kernel.dtypes.contains(port.dtype); };
  const auto can_take = [&](const Port& port) {
    return kernel.ReadsOnHost(port) || can_give(port);
  };
  const bool fits = std::ranges::all_of(operation.inputs, can_take) &&
                    std::ranges::all_of(operation.outputs, can_give);
  return fits ? &kernel : nullptr;
}

const GpuKernels& GpuKernels::Get() {
  static const absl::NoDestructor<GpuKernels> kKernels([] {
    GpuKernels kernels;
    AddBatchNormKernels(kernels);
    AddConvKernels(kernels);
    AddElementwiseKernels(kernels);
    AddFusedKernels(kernels);
    AddIndexingKernels(kernels);
    AddMoveKernels(kernels);
    AddPoolKernels(kernels);
    AddGemmKernels(kernels);
    AddRandomKernels(kernels);
    AddReductionKernels(kernels);
    AddSoftmaxKernels(kernels);
    AddVariableKernels(kernels);
    return kernels;
  }());
  return *kKernels;
}

}  // namespace partita::gpu
