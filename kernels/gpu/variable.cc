// GPU kernels for ReadVariableOp, the Assign ops and the dense ResourceApply optimizers. An update
// reads the old values and writes new tensors, so a rollback only has to drop those.

#include "kernels/cpu/state/variable.h"

#include "absl/strings/str_format.h"
#include "kernels/cpu/all_kernels.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/pointwise.h"
#include "kernels/gpu/source.h"
#include "kernels/resources/variable.h"

namespace partita::gpu {
namespace {

absl::Status Read(KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, variable, context.output_dtype(0)));
  ASSIGN_OR_RETURN(context.output(0),
                   ReadVariableOn(context.resources(), handle, LauncherOf(context)));
  return absl::OkStatus();
}

// Statements that change the op's variables. They call its inputs and its flags by their names.
struct UpdateRule {
  std::string_view op;
  std::string_view statements;
};

constexpr UpdateRule kOptimizers[] = {
    {"ResourceApplyGradientDescent", "var -= delta * alpha;"},
    {"ResourceApplyMomentum",
     "accum = accum * momentum + grad;"
     "var -= use_nesterov ? grad * lr + accum * momentum * lr : accum * lr;"},
    {"ResourceApplyKerasMomentum",
     "accum = accum * momentum - grad * lr;"
     "var += use_nesterov ? accum * momentum - grad * lr : accum;"},
    {"ResourceApplyAdagrad",
     "if (update_slots) accum += grad * grad;"
     "var -= grad * lr / sqrt(accum);"},
    {"ResourceApplyAdagradV2",
     "if (update_slots) accum += grad * grad;"
     "var -= grad * lr / (sqrt(accum) + epsilon);"},
    {"ResourceApplyAdadelta",
     "accum = accum * rho + grad * grad * (1 - rho);"
     "const auto step = sqrt(accum_update + epsilon) / sqrt(accum + epsilon) * grad;"
     "var -= step * lr;"
     "accum_update = accum_update * rho + step * step * (1 - rho);"},
    {"ResourceApplyRMSProp",
     "ms += (grad * grad - ms) * (1 - rho);"
     "mom = mom * momentum + grad * lr / sqrt(ms + epsilon);"
     "var -= mom;"},
    {"ResourceApplyCenteredRMSProp",
     "ms += (grad * grad - ms) * (1 - rho);"
     "mg += (grad - mg) * (1 - rho);"
     "mom = mom * momentum + grad * lr / sqrt(ms - mg * mg + epsilon);"
     "var -= mom;"},
    {"ResourceApplyAdam",
     "m += (grad - m) * (1 - beta1);"
     "v += (grad * grad - v) * (1 - beta2);"
     "const auto direction = use_nesterov ? grad * (1 - beta1) + beta1 * m : m;"
     "var -= direction * (lr * sqrt(1 - beta2_power) / (1 - beta1_power)) / (sqrt(v) + epsilon);"},
    {"ResourceApplyAdamWithAmsgrad",
     "m += (grad - m) * (1 - beta1);"
     "v += (grad * grad - v) * (1 - beta2);"
     "vhat = Larger(vhat, v);"
     "var -= m * (lr * sqrt(1 - beta2_power) / (1 - beta1_power)) / (sqrt(vhat) + epsilon);"},
    {"ResourceApplyAdaMax",
     "m += (grad - m) * (1 - beta1);"
     "v = Larger(beta2 * v, fabs(grad));"
     "var -= lr / (1 - beta1_power) * (m / (v + epsilon));"},
};

struct Update {
  // The number of variables, which are the first inputs. Each must hold a tensor of the dtype and
  // shape of `value`.
  int variables = 0;
  Tensor value;
  Pointwise pointwise;
};

absl::Status RunUpdate(const Update& update, KernelContext& context) {
  ResourceAccess& resources = context.resources();
  Tensors tensors(context.inputs().begin(), context.inputs().end());
  absl::InlinedVector<Tensor, 4> before(update.variables);
  absl::InlinedVector<Tensor, 4> after(update.variables);
  for (int i = 0; i < update.variables; ++i) {
    ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(resources, HandleOf(context, i)));
    if (variable.dtype() != update.value.dtype() || variable.shape() != update.value.shape())
      return Declined();
    for (int earlier = 0; earlier < i; ++earlier) {
      if (HandleOf(context, earlier).name == HandleOf(context, i).name &&
          HandleOf(context, earlier).target == HandleOf(context, i).target)
        return Declined();
    }
    ASSIGN_OR_RETURN(before[i],
                     ReadVariableOn(resources, HandleOf(context, i), LauncherOf(context)));
    ASSIGN_OR_RETURN(after[i], context.Allocate(variable.dtype(), variable.shape()));
    tensors[i] = &before[i];
    tensors.push_back(&after[i]);
  }
  RETURN_IF_ERROR(update.pointwise.Run(LauncherOf(context), tensors));
  for (int i = 0; i < update.variables; ++i)
    RETURN_IF_ERROR(AssignVariable(resources, HandleOf(context, i), std::move(after[i])));
  return absl::OkStatus();
}

// The variables come first. Of the other inputs, all but one are scalars.
absl::StatusOr<Kernel> MakeUpdate(std::string_view statements, const OpContext& op) {
  Update update;
  while (op.dtype(update.variables) == DType::kResource) ++update.variables;
  for (int i = update.variables; i < op.num_inputs(); ++i) {
    if (!update.value.valid() || op.rank(i) > 0)
      update.value = Tensor::MetadataOnly(op.dtype(i), op.shape(i));
  }
  const Operand whole = Operand::Dense(update.value.dtype(), update.value.shape());
  const Operand scalar = {whole.dtype, StridedView::Repeat(whole.view.dims)};

  Operands inputs;
  std::string body;
  for (int i = 0; i < op.num_inputs(); ++i) {
    inputs.push_back(i < update.variables || op.rank(i) > 0 ? whole : scalar);
    absl::StrAppendFormat(&body, "auto %s = x%d;\n", op.input_name(i), i);
  }
  for (const char* flag : {"use_nesterov", "update_slots"}) {
    if (op.attrs().Has(flag))
      absl::StrAppendFormat(&body, "constexpr bool %s = %v;\n", flag, op.attrs().Bool(flag));
  }
  body += statements;
  for (int i = 0; i < update.variables; ++i)
    absl::StrAppendFormat(&body, "y%d = %s;\n", i, op.input_name(i));
  ASSIGN_OR_RETURN(update.pointwise,
                   Pointwise::Create(inputs, Operands(update.variables, whole), body));
  return MakeKernel(RunUpdate, std::move(update));
}

}  // namespace

void AddVariableKernels(GpuKernels& kernels) {
  const auto read = [](const OpContext& /*op*/) -> absl::StatusOr<Kernel> { return Read; };
  kernels.Add({"ReadVariableOp"}, {.factory = read, .dtypes = kPlainTypes});
  // The CPU's kernel serves here, since it only passes its tensor on and never reads the elements.
  kernels.Add({"AssignVariableOp"},
              {.factory = *CpuKernels().Find("AssignVariableOp"), .dtypes = kPlainTypes});

  const auto add = [&](const UpdateRule& rule, DTypeSet dtypes) {
    kernels.Add({rule.op},
                {.factory = std::bind_front(MakeUpdate, rule.statements), .dtypes = dtypes});
  };
  add({"AssignAddVariableOp", "resource += value;"}, kNumbers);
  add({"AssignSubVariableOp", "resource -= value;"}, kNumbers);
  for (const UpdateRule& rule : kOptimizers) add(rule, kFloats);
}

}  // namespace partita::gpu
