// Resource variables, and the reference variables that become them. A variable's
// shape is known only when an op runs, so kernels do the checks that involve it.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

absl::Status OneHandle(OpContext& op) {
  return op.shape(0).num_elements() == 1 ? absl::OkStatus() : op.RequireRank(0, 0);
}

absl::Status OneHandleAndScalarOutputs(OpContext& op) {
  RETURN_IF_ERROR(OneHandle(op));
  return ScalarOutputs(op);
}

void AddResourceOps(OpRegistry& ops) {
  ops.Add("VarHandleOp", "-> resource: resource",
          "container: string = ''; shared_name: string = ''; debug_name: string = ''; dtype: type; "
          "shape: shape; allowed_devices: list(string) = []",
          ScalarOutputs, kNamesResource);
  ops.Add("ReadVariableOp", "resource: resource -> value: dtype", "dtype: type", OneHandle,
          kReadsWholeVariable);
  ops.Add("VarIsInitializedOp", "resource: resource -> is_initialized: bool", "",
          OneHandleAndScalarOutputs, kReadsResource);
  ops.Add("VariableShape", "input: resource -> output: out_type", "out_type: index = int32",
          OneHandle, kReadsResource);
  ops.Add("AssignVariableOp", "resource: resource, value: dtype ->",
          "dtype: type; validate_shape: bool = false", OneHandle, kReplacesResource);
  for (const char* name : {"AssignAddVariableOp", "AssignSubVariableOp"}) {
    ops.Add(name, "resource: resource, value: dtype ->", "dtype: type", OneHandle, kWritesResource);
  }
  ops.Add("DestroyResourceOp", "resource: resource ->", "ignore_lookup_error: bool = true",
          OneHandle, kReplacesResource);
  ops.Add("RngReadAndSkip", "resource: resource, alg: int32, delta: uint64 -> value: int64", "",
          ScalarInputs, kWritesResource);
  ops.Add("ResourceCountUpTo", "resource: resource -> output: T", "limit: int; T: index", OneHandle,
          kWritesResource);
  ops.Add("ResourceGatherNd", "resource: resource, indices: Tindices -> output: dtype",
          "dtype: type; Tindices: index", OneHandle, kReadsResource);
  // Reading a variable never copies it, so this op has nothing to do.
  ops.Add("DisableCopyOnRead", "resource: resource ->", "", DependsOnData, kNoOp);
  ops.Add("ResourceGather", "resource: resource, indices: Tindices -> output: dtype",
          "batch_dims: int = 0; validate_indices: bool = true; dtype: type; Tindices: index",
          OneHandle, kReadsResource);
}

// Calls are serializable and run their ops one by one, so a critical section needs no lock.
void AddMutexOps(OpRegistry& ops) {
  ops.Add("MutexV2", "-> resource: resource", "container: string = ''; shared_name: string = ''",
          ScalarOutputs, kNamesResource);
  ops.Add("MutexLock", "mutex: resource -> mutex_lock: variant", "", OneHandleAndScalarOutputs);
  ops.Add("ConsumeMutexLock", "mutex_lock: variant ->", "", DependsOnData, kNoOp);
}

void AddReferenceOp(OpRegistry& ops, std::string_view name, std::string_view signature,
                    std::string_view attrs, std::string_view resource_form) {
  ops.Add(name, signature, attrs, DependsOnData, ops.Get(resource_form).traits).resource_form =
      resource_form;
}

void AddReferenceOps(OpRegistry& ops) {
  for (const char* name : {"Variable", "VariableV2"}) {
    AddReferenceOp(ops, name, "-> ref: ref dtype",
                   "shape: shape; dtype: type; container: string = ''; shared_name: string = ''",
                   "VarHandleOp");
  }
  constexpr std::string_view kUpdate = "ref: ref T, value: T -> output_ref: ref T";
  AddReferenceOp(ops, "Assign", kUpdate,
                 "T: type; validate_shape: bool = true; use_locking: bool = true",
                 "AssignVariableOp");
  AddReferenceOp(ops, "AssignAdd", kUpdate, "T: number; use_locking: bool = false",
                 "AssignAddVariableOp");
  AddReferenceOp(ops, "AssignSub", kUpdate, "T: number; use_locking: bool = false",
                 "AssignSubVariableOp");
  AddReferenceOp(ops, "IsVariableInitialized", "ref: ref dtype -> is_initialized: bool",
                 "dtype: type", "VarIsInitializedOp");
  AddReferenceOp(ops, "CountUpTo", "ref: ref T -> output: T", "limit: int; T: index",
                 "ResourceCountUpTo");
  AddReferenceOp(ops, "RefIdentity", "input: ref T -> output: ref T", "T: type", "Identity");
}

void AddScatterOps(OpRegistry& ops) {
  for (const std::string_view kind : {"Update", "Add", "Sub", "Mul", "Div", "Min", "Max"}) {
    const std::string name = absl::StrCat("ResourceScatter", kind);
    const bool replaces = kind == "Update";
    ops.Add(name, "resource: resource, indices: Tindices, updates: dtype ->",
            replaces ? "dtype: type; Tindices: index" : "dtype: number; Tindices: index", OneHandle,
            kWritesResource);
    AddReferenceOp(ops, absl::StrCat("Scatter", kind),
                   "ref: ref T, indices: Tindices, updates: T -> output_ref: ref T",
                   replaces ? "T: type; Tindices: index; use_locking: bool = true"
                            : "T: number; Tindices: index; use_locking: bool = false",
                   name);
  }
}

}  // namespace

void AddVariableOps(OpRegistry& ops) {
  AddResourceOps(ops);
  AddReferenceOps(ops);
  AddScatterOps(ops);
  AddMutexOps(ops);

  ops.Mark({"AssignAddVariableOp"}, 0, OpRole::kAddToVariable);
  ops.Mark({"AssignSubVariableOp"}, 0, OpRole::kSubtractFromVariable);
  ops.Mark({"ResourceGather"}, 0, OpRole::kGatherFromVariable);
}

}  // namespace partita
