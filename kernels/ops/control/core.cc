// Const, Placeholder, Identity and its relatives, Assert, and the ops that call functions:
// PartitionedCall, If, Case, While, For and SymbolicGradient.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status UnfedPlaceholder(OpContext& op) {
  return InvalidArgument("this placeholder must be fed a tensor of dtype ", op.output_dtype(0),
                         " and shape ", op.attrs().ShapeAttr("shape"));
}

absl::Status EnsureShape(OpContext& op) {
  const PartialShape& wanted = op.attrs().ShapeAttr("shape");
  if (!wanted.Accepts(op.shape(0))) {
    return InvalidArgument("the tensor has shape ", op.shape(0), ", which does not fit ", wanted);
  }
  return ShapeOfFirstInput(op);
}

absl::Status AssertShape(OpContext& op) {
  return op.shape(0).num_elements() == 1 ? absl::OkStatus() : op.RequireRank(0, 0);
}

// Declares the stateless and the stateful form of an op. The client chooses between them by whether
// the functions have side effects.
void AddFunctionOp(OpRegistry& ops, std::string_view pure_name, std::string_view stateful_name,
                   std::string_view signature, std::string_view attrs, OpTrait kind) {
  ops.Add(pure_name, signature, attrs, DependsOnData, kind);
  ops.Add(stateful_name, signature, attrs, DependsOnData, kind | kHasEffect);
}

void AddFunctionOps(OpRegistry& ops) {
  AddFunctionOp(ops, "PartitionedCall", "StatefulPartitionedCall", "args: Tin -> output: Tout",
                "Tin: list(type); Tout: list(type); f: func; config: string = ''; "
                "config_proto: string = ''; executor_type: string = ''",
                kCall);
  AddFunctionOp(ops, "StatelessIf", "If", "cond: Tcond, input: Tin -> output: Tout",
                "Tcond: type; Tin: list(type); Tout: list(type); then_branch: func; "
                "else_branch: func; output_shapes: list(shape) = []",
                kIf);
  AddFunctionOp(ops, "StatelessCase", "Case", "branch_index: int32, input: Tin -> output: Tout",
                "Tin: list(type); Tout: list(type); branches: list(func) >= 1; "
                "output_shapes: list(shape) = []",
                kCase);
  AddFunctionOp(ops, "StatelessWhile", "While", "input: T -> output: T",
                "T: list(type); cond: func; body: func; output_shapes: list(shape) = []; "
                "parallel_iterations: int = 10",
                kWhile);
  // Linking makes the functions that these two call.
  ops.Add("For", "start: int32, limit: int32, delta: int32, input: T -> output: T",
          "T: list(type); body: func", DependsOnData, kCall);
  ops.Add("SymbolicGradient", "input: Tin -> output: Tout",
          "Tin: list(type) >= 1; Tout: list(type) >= 1; f: func", DependsOnData, kCall);
}

}  // namespace

void AddCoreOps(OpRegistry& ops) {
  ops.Add("NoOp", "->", "", DependsOnData, kNoOp);
  ops.Add("Const", "-> output: dtype", "value: tensor; dtype: type", DependsOnData, kConstant);
  ops.Add("Placeholder", "-> output: dtype", "dtype: type; shape: shape = ?", UnfedPlaceholder,
          kPlaceholder);

  ops.Add("PlaceholderWithDefault", "input: dtype -> output: dtype", "dtype: type; shape: shape",
          DependsOnData, kIdentity);
  for (const char* name :
       {"Identity", "StopGradient", "Snapshot", "GuaranteeConst", "DebugGradientIdentity"}) {
    ops.Add(name, "input: T -> output: T", "T: type", DependsOnData, kIdentity);
  }
  ops.Add("DeepCopy", "x: T -> y: T", "T: type", DependsOnData, kIdentity);
  ops.Add("IdentityN", "input: T -> output: T", "T: list(type) >= 1", DependsOnData, kIdentity);
  ops.Add("PreventGradient", "input: T -> output: T", "T: type; message: string = ''",
          DependsOnData, kIdentity);
  ops.Add("EnsureShape", "input: T -> output: T", "shape: shape; T: type", EnsureShape,
          kReshapesInput);
  ops.Add("Assert", "condition: bool, data: T ->", "T: list(type) >= 1; summarize: int = 3",
          AssertShape, kHasEffect);
  ops.Add("ToBool", "input: T -> output: bool", "T: type", ScalarOutputs);
  ops.Add("Timestamp", "-> ts: float64", "", ScalarOutputs, kStateful);
  AddFunctionOps(ops);
}

}  // namespace partita
