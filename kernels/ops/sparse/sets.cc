// The SetOperation ops and SetSize, which treat the last axis of a dense or a sparse tensor as a
// set of integers or strings.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/sparse/sparse.h"

namespace partita {
namespace {

// Dense operands come first, and sparse ones take three inputs each.
template <int kNumDense>
absl::Status SetsShape(OpContext& op) {
  for (int input = 0; input < kNumDense; ++input) RETURN_IF_ERROR(op.RequireMinRank(input, 2));
  for (int input = kNumDense; input < op.num_inputs(); input += 3)
    RETURN_IF_ERROR(RequireSparseOfMinRank(op, input, 2));
  return absl::OkStatus();
}

}  // namespace

void AddSetsOps(OpRegistry& ops) {
  constexpr std::string_view kAttrs =
      "validate_indices: bool = true; T: signed|uint8|uint16|string";
  const auto sparse = [](std::string_view name) {
    return absl::StrCat(name, "_indices: int64, ", name, "_values: T, ", name, "_shape: int64");
  };
  const auto add = [&](std::string_view name, std::string_view first, std::string_view second,
                       ShapeRule rule) {
    ops.Add(name, absl::StrCat(first, ", ", second, " -> ", sparse("result")),
            absl::StrCat("set_operation: string; ", kAttrs), rule);
  };
  add("DenseToDenseSetOperation", "set1: T", "set2: T", SetsShape<2>);
  add("DenseToSparseSetOperation", "set1: T", sparse("set2"), SetsShape<1>);
  add("SparseToSparseSetOperation", sparse("set1"), sparse("set2"), SetsShape<0>);
  ops.Add("SetSize", sparse("set") + " -> size: int32", kAttrs, SetsShape<0>);
}

}  // namespace partita
