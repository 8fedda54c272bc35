// Ops that find, rank and bin elements.

#include <algorithm>
#include <limits>

#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"

namespace partita {
namespace {

absl::Status UniqueShape(OpContext& op) {
  if (op.num_inputs() == 1 || op.shape(1).num_elements() == 0) return op.RequireRank(0, 1);
  return op.AxisInput(1, op.rank(0)).status();
}

absl::Status TopKShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  const int64_t k = IntegerAt(op.value(1), 0);
  const int64_t length = op.shape(0)[-1];
  if (k < 0 || k > length) return InvalidArgument("k is ", k, ", but must be from 0 to ", length);
  const int index_bits = static_cast<int>(8 * DTypeSize(op.output_dtype(1))) - 1;
  if (length > 0 && (length - 1) >> index_bits != 0)
    return InvalidArgument(op.output_dtype(1), " cannot index ", length, " elements");
  Dims dims = op.shape(0).dims();
  dims.back() = k;
  RETURN_IF_ERROR(op.SetOutputDims(0, dims));
  return op.SetOutputDims(1, dims);
}

absl::Status InTopKShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[0]}));
  RETURN_IF_ERROR(op.RequireRank(2, 0));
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
  ops.Add("TopKV2", "input: T, k: host Tk -> values: T, indices: index_type",
          "sorted: bool = true; T: real; Tk: int16|index = int32; index_type: int16|index = int32",
          TopKShape);
  ops.Add("InTopKV2", "predictions: float32, targets: T, k: T -> precision: bool",
          "T: index = int32", InTopKShape);
  ops.Add("Bucketize", "input: T -> output: int32",
          "T: index|float32|float64; boundaries: list(float)", BucketizeShape);
  for (const char* name : {"Cumsum", "Cumprod"}) {
    ops.Add(name, "x: T, axis: host Tidx -> out: T",
            "exclusive: bool = false; reverse: bool = false; T: number; Tidx: index = int32",
            ScanShape);
  }
}

}  // namespace partita
