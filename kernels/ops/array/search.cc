// Where, the Unique ops, ListDiff, LowerBound, UpperBound, Bucketize, and the scans Cumsum, Cumprod
// and CumulativeLogsumexp.

#include <algorithm>
#include <limits>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status UniqueShape(OpContext& op) {
  if (op.num_inputs() == 1 || op.shape(1).num_elements() == 0) return op.RequireRank(0, 1);
  return op.AxisInput(1, op.rank(0)).status();
}

absl::Status ListDiffShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  return op.RequireRank(1, 1);
}

absl::Status BoundShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireRank(1, 2));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[0], op.shape(1)[1]}));
  if (op.output_dtype(0) == DType::kInt32 && op.shape(0)[1] > std::numeric_limits<int32_t>::max())
    return InvalidArgument("int32 cannot index ", op.shape(0)[1], " elements");
  return op.SetOutput(0, op.shape(1));
}

absl::Status BucketizeShape(OpContext& op) {
  if (!std::ranges::is_sorted(op.attrs().Floats("boundaries")))
    return InvalidArgument("the boundaries must be ascending");
  return ShapeOfFirstInput(op);
}

absl::Status ScanShape(OpContext& op) {
  RETURN_IF_ERROR(op.AxisInput(1, op.rank(0)).status());
  return ShapeOfFirstInput(op);
}

}  // namespace

void AddSearchOps(OpRegistry& ops) {
  ops.Add("Where", "input: T -> index: int64", "T: plain = bool", DependsOnData);
  constexpr std::string_view kUnique = "T: plain|string; out_idx: index = int32";
  const std::string along_axis = absl::StrCat(kUnique, "; Taxis: index = int64");
  ops.Add("Unique", "x: T -> y: T, idx: out_idx", kUnique, UniqueShape);
  ops.Add("UniqueV2", "x: T, axis: host Taxis -> y: T, idx: out_idx", along_axis, UniqueShape);
  ops.Add("UniqueWithCounts", "x: T -> y: T, idx: out_idx, count: out_idx", kUnique, UniqueShape);
  ops.Add("UniqueWithCountsV2", "x: T, axis: host Taxis -> y: T, idx: out_idx, count: out_idx",
          along_axis, UniqueShape);
  ops.Add("ListDiff", "x: T, y: T -> out: T, idx: out_idx", kUnique, ListDiffShape);
  for (const char* name : {"LowerBound", "UpperBound"}) {
    ops.Add(name, "sorted_inputs: T, values: T -> output: out_type",
            "T: real; out_type: index = int32", BoundShape);
  }
  ops.Add("Bucketize", "input: T -> output: int32",
          "T: index|float32|float64; boundaries: list(float)", BucketizeShape);
  constexpr std::string_view kScan = "x: T, axis: host Tidx -> out: T";
  constexpr std::string_view kOrder =
      "exclusive: bool = false; reverse: bool = false; Tidx: index = int32";
  for (const char* name : {"Cumsum", "Cumprod"})
    ops.Add(name, kScan, absl::StrCat(kOrder, "; T: number"), ScanShape);
  ops.Add("CumulativeLogsumexp", kScan, absl::StrCat(kOrder, "; T: floating"), ScanShape);
}

}  // namespace partita
