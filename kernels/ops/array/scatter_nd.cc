// ScatterNd, the TensorScatter and ResourceScatterNd ops, and StridedSliceAssign. They write parts
// of a tensor or a variable, which tuples of indices or a strided slice select.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/ops/array/slice.h"

namespace partita {
namespace {

// The kernels check the updates against their target, since a variable's shape is known only then.
absl::Status IntoZerosShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(2, 1));
  return op.ShapeInput(2).status();
}

absl::Status IntoVariableShape(OpContext& op) { return op.RequireRank(0, 0); }

void AddVariableForms(OpRegistry& ops, std::string_view name, std::string_view inputs,
                      std::string_view resource_attrs, std::string_view reference_attrs) {
  const std::string resource_form = absl::StrCat("Resource", name);
  ops.Add(resource_form, absl::StrCat("ref: resource, ", inputs, " ->"), resource_attrs,
          IntoVariableShape, kWritesResource);
  ops.Add(name, absl::StrCat("ref: ref T, ", inputs, " -> output_ref: ref T"), reference_attrs,
          DependsOnData, kWritesResource)
      .resource_form = resource_form;
}

}  // namespace

void AddScatterNdOps(OpRegistry& ops) {
  constexpr std::string_view kAttrs =
      "T: type; Tindices: int16|uint16|index; bad_indices_policy: string = ''";
  ops.Add("ScatterNd", "indices: Tindices, updates: T, shape: host Tindices -> output: T", kAttrs,
          IntoZerosShape);
  ops.Add("ScatterNdNonAliasingAdd", "input: T, indices: Tindices, updates: T -> output: T", kAttrs,
          DependsOnData);
  for (const std::string_view kind : {"Update", "Add", "Sub", "Min", "Max"}) {
    ops.Add(absl::StrCat("TensorScatter", kind),
            "tensor: T, indices: Tindices, updates: T -> output: T", kAttrs, DependsOnData);
    AddVariableForms(
        ops, absl::StrCat("ScatterNd", kind), "indices: Tindices, updates: T",
        absl::StrCat(kAttrs, "; use_locking: bool = true"),
        absl::StrCat(kAttrs, "; use_locking: bool = ", kind == "Update" ? "true" : "false"));
  }
  const std::string slice_attrs = absl::StrCat("T: type; Index: index; ", kSliceMaskAttrs);
  AddVariableForms(ops, "StridedSliceAssign",
                   "begin: host Index, end: host Index, strides: host Index, value: T", slice_attrs,
                   slice_attrs);
}

}  // namespace partita
