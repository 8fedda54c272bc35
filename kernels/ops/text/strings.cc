// StringLength, Substr, StringStrip, StringSplit and StringSplitV2.

#include "kernels/framework/broadcast.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status SubstrShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(2, op.shape(1)));
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(op.shape(0), op.shape(1)));
  return op.SetOutput(0, shape);
}

absl::Status SplitShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  return op.SetOutput(2, {2});
}

}  // namespace

void AddStringsOps(OpRegistry& ops) {
  constexpr std::string_view kUnit = "unit: 'BYTE'|'UTF8_CHAR' = 'BYTE'";
  ops.Add("StringLength", "input: string -> output: int32", kUnit, ShapeOfFirstInput);
  ops.Add("Substr", "input: string, pos: T, len: T -> output: string",
          absl::StrCat("T: index; ", kUnit), SubstrShape);
  ops.Add("StringStrip", "input: string -> output: string", "", ShapeOfFirstInput);
  ops.Add("StringSplit",
          "input: string, delimiter: string -> indices: int64, values: string, shape: int64",
          "skip_empty: bool = true", SplitShape);
  ops.Add("StringSplitV2",
          "input: string, sep: string -> indices: int64, values: string, shape: int64",
          "maxsplit: int = -1", SplitShape);
}

}  // namespace partita
