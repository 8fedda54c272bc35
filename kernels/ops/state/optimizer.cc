// The optimizers' ResourceApply and ResourceSparseApply ops.

#include "kernels/ops/state/optimizer.h"

#include <string>

#include "absl/strings/str_replace.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// The variables' shapes are known only when the op runs.
absl::Status OptimizerShape(OpContext& op) {
  const OptimizerInputs inputs(op);
  for (int i = 0; i < inputs.num_variables; ++i) {
    if (op.shape(i).num_elements() != 1) return op.RequireRank(i, 0);
  }
  for (const int i : inputs.scalars) RETURN_IF_ERROR(op.RequireRank(i, 0));
  if (!inputs.is_sparse) return absl::OkStatus();
  RETURN_IF_ERROR(op.RequireMinRank(inputs.gradient, 1));
  return op.RequireShape(inputs.indices(), {op.shape(inputs.gradient)[0]});
}

// The forms that an optimizer has besides the dense one on resources.
enum Forms : uint8_t { kDenseOnly = 0, kSparse = 1, kReference = 2, kAll = kSparse | kReference };

struct Optimizer {
  std::string_view name;
  uint8_t forms;
  // The inputs of the dense form on resource variables.
  std::string_view inputs;
  std::string_view attrs;
};

constexpr std::string_view kReal = "T: floating";
constexpr std::string_view kAny = "T: floating|complex";
constexpr std::string_view kNesterov = "T: floating|complex; use_nesterov: bool = false";
constexpr std::string_view kAdagrad = "T: floating|complex; update_slots: bool = true";
constexpr std::string_view kFtrl = "T: floating; multiply_linear_by_lr: bool = false";
constexpr std::string_view kMomentumInputs =
    "var: resource, accum: resource, lr: T, grad: T, momentum: T";

constexpr Optimizer kOptimizers[] = {
    {"GradientDescent", kReference, "var: resource, alpha: T, delta: T", kAny},
    {"ProximalGradientDescent", kAll, "var: resource, alpha: T, l1: T, l2: T, delta: T", kReal},
    {"Momentum", kAll, kMomentumInputs, kNesterov},
    {"KerasMomentum", kSparse, kMomentumInputs, kNesterov},
    {"Adagrad", kAll, "var: resource, accum: resource, lr: T, grad: T", kAdagrad},
    {"AdagradV2", kAll, "var: resource, accum: resource, lr: T, epsilon: T, grad: T", kAdagrad},
    {"ProximalAdagrad", kAll, "var: resource, accum: resource, lr: T, l1: T, l2: T, grad: T",
     kReal},
    {"AdagradDA", kAll,
     "var: resource, gradient_accumulator: resource, gradient_squared_accumulator: resource, "
     "grad: T, lr: T, l1: T, l2: T, global_step: int64",
     kReal},
    {"Adadelta", kAll,
     "var: resource, accum: resource, accum_update: resource, lr: T, rho: T, epsilon: T, grad: T",
     kAny},
    {"Ftrl", kAll,
     "var: resource, accum: resource, linear: resource, grad: T, lr: T, l1: T, l2: T, lr_power: T",
     kFtrl},
    {"FtrlV2", kAll,
     "var: resource, accum: resource, linear: resource, grad: T, lr: T, l1: T, l2: T, "
     "l2_shrinkage: T, lr_power: T",
     kFtrl},
    {"RMSProp", kAll,
     "var: resource, ms: resource, mom: resource, lr: T, rho: T, momentum: T, epsilon: T, grad: T",
     kAny},
    {"CenteredRMSProp", kAll,
     "var: resource, mg: resource, ms: resource, mom: resource, lr: T, rho: T, momentum: T, "
     "epsilon: T, grad: T",
     kAny},
    {"Adam", kReference,
     "var: resource, m: resource, v: resource, beta1_power: T, beta2_power: T, lr: T, beta1: T, "
     "beta2: T, epsilon: T, grad: T",
     kNesterov},
    {"AdamWithAmsgrad", kDenseOnly,
     "var: resource, m: resource, v: resource, vhat: resource, beta1_power: T, beta2_power: T, "
     "lr: T, beta1: T, beta2: T, epsilon: T, grad: T",
     kReal},
    {"AdaMax", kReference,
     "var: resource, m: resource, v: resource, beta1_power: T, lr: T, beta1: T, beta2: T, "
     "epsilon: T, grad: T",
     kReal},
    {"AddSign", kReference,
     "var: resource, m: resource, lr: T, alpha: T, sign_decay: T, beta: T, grad: T", kReal},
    {"PowerSign", kReference,
     "var: resource, m: resource, lr: T, logbase: T, sign_decay: T, beta: T, grad: T", kReal},
};

void AddForms(OpRegistry& ops, const Optimizer& optimizer, std::string_view prefix,
              std::string_view inputs, std::string_view attrs) {
  const std::string name = absl::StrCat(prefix, optimizer.name);
  const std::string on_resources = absl::StrCat("Resource", name);
  ops.Add(on_resources, absl::StrCat(inputs, " ->"), attrs, OptimizerShape, kWritesResource);
  if ((optimizer.forms & kReference) == 0) return;
  const std::string references = absl::StrReplaceAll(inputs, {{"resource", "ref T"}});
  ops.Add(name, absl::StrCat(references, " -> out: ref T"), attrs, DependsOnData, kWritesResource)
      .resource_form = on_resources;
}

}  // namespace

OptimizerInputs::OptimizerInputs(const OpContext& op) {
  for (int i = 0; i < op.num_inputs(); ++i) {
    const std::string& name = op.input_name(i);
    if (op.dtype(i) == DType::kResource) {
      ++num_variables;
    } else if (name == "grad" || name == "delta") {
      gradient = i;
    } else if (name == "indices") {
      is_sparse = true;
    } else {
      scalars.push_back(i);
    }
  }
}

void AddOptimizerOps(OpRegistry& ops) {
  constexpr std::string_view kRows = "grad: T, indices: Tindices";
  for (const Optimizer& optimizer : kOptimizers) {
    const std::string attrs = absl::StrCat(optimizer.attrs, "; use_locking: bool = false");
    AddForms(ops, optimizer, "Apply", optimizer.inputs, attrs);
    if ((optimizer.forms & kSparse) == 0) continue;
    AddForms(ops, optimizer, "SparseApply",
             absl::StrReplaceAll(optimizer.inputs, {{"grad: T", kRows}, {"delta: T", kRows}}),
             absl::StrCat(attrs, "; Tindices: index"));
  }
}

}  // namespace partita
