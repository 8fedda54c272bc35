// StringJoin, ReduceJoin, UnsortedSegmentJoin and StringNGrams.

#include <limits>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/ops/math/reduction.h"

namespace partita {
namespace {

// All the inputs that are not scalars must have one shape.
absl::Status JoinShape(OpContext& op) {
  Shape shape;
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (op.rank(i) == 0) continue;
    if (shape.rank() > 0) RETURN_IF_ERROR(op.RequireShape(i, shape));
    shape = op.shape(i);
  }
  return op.SetOutput(0, shape);
}

absl::Status ReduceJoinShape(OpContext& op) {
  AxisSet is_reduced;
  for (const int64_t given : Integers(op.value(1))) {
    const absl::StatusOr<int> axis = NormalizeAxis(given, op.rank(0));
    if (!axis.ok()) return OutOfRange(axis.status().message());
    if (is_reduced[*axis]) return InvalidArgument("axis ", *axis, " is given twice");
    is_reduced[*axis] = true;
  }
  return SetReducedOutput(op, is_reduced);
}

// The output is left unset so that the kernel runs, and checks the ids, even if it is empty.
absl::Status SegmentJoinShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(1, 1));
  RETURN_IF_ERROR(op.RequireMinRank(0, op.rank(1)));
  RETURN_IF_ERROR(op.RequireShape(1, op.shape(0).Sub(0, op.rank(1))));
  return op.RequireRank(2, 0);
}

absl::Status NGramsShape(OpContext& op) {
  constexpr int64_t kWidest = std::numeric_limits<int32_t>::max();
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  for (const int64_t width : op.attrs().Ints("ngram_widths")) {
    if (width <= 0 || width > kWidest)
      return InvalidArgument("an n-gram's width must be from 1 to ", kWidest, ", not ", width);
  }
  if (op.attrs().Int("pad_width") > kWidest)
    return InvalidArgument("the padding may be at most ", kWidest, " wide");
  return absl::OkStatus();
}

}  // namespace

void AddStringJoinOps(OpRegistry& ops) {
  ops.Add("StringJoin", "inputs: N * string -> output: string",
          "N: int >= 0; separator: string = ''", JoinShape);
  ops.Add("ReduceJoin", "inputs: string, reduction_indices: host int32 -> output: string",
          "keep_dims: bool = false; separator: string = ''", ReduceJoinShape);
  ops.Add("UnsortedSegmentJoin",
          "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments -> output: string",
          "separator: string = ''; Tindices: index; Tnumsegments: index = int32", SegmentJoinShape);
  ops.Add("StringNGrams",
          "data: string, data_splits: Tsplits -> ngrams: string, ngrams_splits: Tsplits",
          "separator: string; ngram_widths: list(int); left_pad: string; right_pad: string; "
          "pad_width: int; preserve_short_sequences: bool; Tsplits: index = int64",
          NGramsShape);
}

}  // namespace partita
