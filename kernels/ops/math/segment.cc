// The Segment, UnsortedSegment and SparseSegment reductions, DynamicPartition and DynamicStitch.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Checks that the shape of input `data` starts with that of input `ids`, and returns the rest,
// which is the shape of one row.
absl::StatusOr<Shape> RowShape(const OpContext& op, int data, int ids) {
  if (op.rank(data) < op.rank(ids) || op.shape(data).Sub(0, op.rank(ids)) != op.shape(ids)) {
    return InvalidArgument("the shape of '", op.input_name(data), "', ", op.shape(data),
                           ", must start with that of '", op.input_name(ids), "', ", op.shape(ids));
  }
  return op.shape(data).From(op.rank(ids));
}

absl::Status SortedShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  return RowShape(op, 0, 1).status();
}

// The output is left unset so that the kernel runs, and checks the ids, even if it is empty.
absl::Status UnsortedShape(OpContext& op) {
  RETURN_IF_ERROR(op.IntInput(2).status());
  return RowShape(op, 0, 1).status();
}

absl::Status SparseShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  RETURN_IF_ERROR(op.RequireShape(2, op.shape(1)));
  return op.num_inputs() > 3 ? op.RequireRank(3, 0) : absl::OkStatus();
}

absl::Status PartitionShape(OpContext& op) { return RowShape(op, 0, 1).status(); }

absl::Status StitchShape(OpContext& op) {
  const int count = op.num_inputs() / 2;
  ASSIGN_OR_RETURN(const Shape first, RowShape(op, count, 0));
  for (int i = 1; i < count; ++i) {
    ASSIGN_OR_RETURN(const Shape row, RowShape(op, count + i, i));
    if (row != first)
      return InvalidArgument("rows of shapes ", first, " and ", row, " cannot be stitched");
  }
  return absl::OkStatus();
}

}  // namespace

void AddSegmentOps(OpRegistry& ops) {
  for (const std::string_view kind : {"Sum", "Prod", "Min", "Max", "Mean"}) {
    const std::string attrs = absl::StrCat(kind == "Min" || kind == "Max" ? "T: real" : "T: number",
                                           "; Tindices: int16|index");
    ops.Add(absl::StrCat("Segment", kind), "data: T, segment_ids: Tindices -> output: T", attrs,
            SortedShape);
    if (kind == "Mean") continue;
    // The V2 ops take sorted ids, which the unsorted kernels handle as well.
    for (const std::string& name :
         {absl::StrCat("UnsortedSegment", kind), absl::StrCat("Segment", kind, "V2")}) {
      ops.Add(name, "data: T, segment_ids: Tindices, num_segments: host Tnumsegments -> output: T",
              absl::StrCat(attrs, "; Tnumsegments: index = int32"), UnsortedShape);
    }
  }
  for (const std::string_view kind : {"Sum", "Mean", "SqrtN"}) {
    const std::string name = absl::StrCat("SparseSegment", kind);
    constexpr std::string_view kIds = "indices: Tidx, segment_ids: Tsegmentids";
    constexpr std::string_view kIdTypes = "; Tidx: index = int32; Tsegmentids: index = int32";
    const std::string attrs = absl::StrCat(kind == "Sum" ? "T: real" : "T: floating", kIdTypes,
                                           "; sparse_gradient: bool = false");
    ops.Add(name, absl::StrCat("data: T, ", kIds, " -> output: T"), attrs, SparseShape);
    ops.Add(name + "WithNumSegments",
            absl::StrCat("data: T, ", kIds, ", num_segments: Tnumsegments -> output: T"),
            attrs + "; Tnumsegments: index = int32", SparseShape);
    ops.Add(name + "Grad", absl::StrCat("grad: T, ", kIds, ", output_dim0: int32 -> output: T"),
            absl::StrCat("T: floating", kIdTypes), SparseShape);
    ops.Add(name + "GradV2",
            absl::StrCat("grad: T, ", kIds,
                         ", dense_output_dim0: int32 -> output: T, sorted_unique_indices: Tidx"),
            absl::StrCat("T: floating", kIdTypes), SparseShape);
  }
  ops.Add("DynamicPartition", "data: T, partitions: int32 -> outputs: num_partitions * T",
          "num_partitions: int >= 1; T: type", PartitionShape);
  for (const char* name : {"DynamicStitch", "ParallelDynamicStitch"}) {
    ops.Add(name, "indices: N * int32, data: N * T -> merged: T", "N: int >= 1; T: type",
            StitchShape);
  }
}

}  // namespace partita
