// SerializeSparse, DeserializeSparse and their Many forms. They turn a sparse tensor into three
// strings or variants, so that a dense tensor can hold several.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/sparse/sparse.h"

namespace partita {
namespace {

absl::Status SerializeShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSparse(op, 0));
  return op.SetOutput(0, {3});
}

absl::Status SerializeManyShape(OpContext& op) { return RequireSparseOfMinRank(op, 0, 2); }

absl::Status DeserializeShape(OpContext& op) {
  if (op.rank(0) > 0 && op.shape(0)[-1] == 3 && op.shape(0).num_elements() > 0)
    return absl::OkStatus();
  return InvalidArgument("the input must hold one or more rows of 3, but has shape ", op.shape(0));
}

}  // namespace

void AddSparseSerialOps(OpRegistry& ops) {
  constexpr std::string_view kSerialize =
      "sparse_indices: int64, sparse_values: T, sparse_shape: int64 -> serialized_sparse: out_type";
  constexpr std::string_view kAttrs = "T: plain|string; out_type: string|variant = string";
  ops.Add("SerializeSparse", kSerialize, kAttrs, SerializeShape);
  ops.Add("SerializeManySparse", kSerialize, kAttrs, SerializeManyShape);
  constexpr std::string_view kSparse =
      " -> sparse_indices: int64, sparse_values: dtype, sparse_shape: int64";
  ops.Add("DeserializeSparse", absl::StrCat("serialized_sparse: Tserialized", kSparse),
          "dtype: plain|string; Tserialized: string|variant = string", DeserializeShape);
  ops.Add("DeserializeManySparse", absl::StrCat("serialized_sparse: string", kSparse),
          "dtype: plain|string", DeserializeShape);
}

}  // namespace partita
