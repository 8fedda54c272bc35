// Multinomial, RandomShuffle, their stateless forms, and RandomIndexShuffle.

#include <algorithm>
#include <limits>

#include "kernels/framework/op_registry.h"
#include "kernels/ops/random/random.h"

namespace partita {
namespace {

absl::Status MultinomialShape(OpContext& op) {
  RETURN_IF_ERROR(CheckRandomSource(op));
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  RETURN_IF_ERROR(op.RequireRank(1, 0));
  const int64_t classes = op.shape(0)[1];
  if (classes == 0 || classes > std::numeric_limits<int32_t>::max())
    return InvalidArgument("cannot choose among ", classes, " classes");
  return op.SetOutputDims(0, {op.shape(0)[0], IntegerAt(op.value(1), 0)});
}

absl::Status ShuffleShape(OpContext& op) {
  RETURN_IF_ERROR(CheckRandomSource(op));
  return ShapeOfFirstInput(op);
}

// Each input is either for a single result or has a leading axis with an entry for each result.
absl::Status IndexShuffleShape(OpContext& op) {
  constexpr int64_t kMostRounds = 256;
  const int64_t rounds = op.attrs().Int("rounds");
  if (rounds < 4 || rounds > kMostRounds || rounds % 2 != 0)
    return InvalidArgument("rounds is ", rounds, ", but must be even, from 4 to ", kMostRounds);
  RETURN_IF_ERROR(op.RequireMinRank(1, 1));
  if (op.rank(1) == 1) RETURN_IF_ERROR(op.RequireShape(1, {3}));
  if (op.rank(0) == 0 && op.rank(1) == 1 && op.rank(2) == 0) return op.SetOutput(0, {});
  const int64_t count = op.shape(op.rank(0) > 0 ? 0 : op.rank(2) > 0 ? 2 : 1)[0];
  if (op.rank(0) > 0) RETURN_IF_ERROR(op.RequireShape(0, {count}));
  if (op.rank(2) > 0) RETURN_IF_ERROR(op.RequireShape(2, {count}));
  if (op.rank(1) > 1) {
    ASSIGN_OR_RETURN(const Shape seeds, Shape::Create(Dims{count, 3}));
    RETURN_IF_ERROR(op.RequireShape(1, seeds));
  }
  return op.SetOutput(0, {count});
}

}  // namespace

void AddRandomChoiceOps(OpRegistry& ops) {
  ops.Add("Multinomial", "logits: T, num_samples: host int32 -> output: output_dtype",
          "seed: int = 0; seed2: int = 0; T: real; output_dtype: index = int64", MultinomialShape,
          kRandom);
  ops.Add("StatelessMultinomial",
          "logits: T, num_samples: host int32, seed: Tseed -> output: output_dtype",
          "T: real; Tseed: index = int64; output_dtype: index = int64", MultinomialShape);
  ops.Add("RandomShuffle", "value: T -> output: T", "seed: int = 0; seed2: int = 0; T: type",
          ShuffleShape, kRandom);
  ops.Add("StatelessShuffle",
          "value: T, key: uint64, counter: uint64, alg: host int32 -> output: T", "T: type",
          ShuffleShape);
  ops.Add("RandomIndexShuffle", "index: dtype, seed: Tseed, max_index: dtype -> output: dtype",
          "rounds: int = 4; dtype: index|uint32|uint64; Tseed: index|uint32|uint64",
          IndexShuffleShape);
}

}  // namespace partita
