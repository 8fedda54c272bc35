// Random ops: stateful ones, and stateless ones that take a seed or a key and a counter.

#include "kernels/ops/families.h"
#include "kernels/ops/op_context.h"
#include "kernels/ops/philox.h"

namespace partita {
namespace {

// Inputs from `first_bound` on are minval and maxval.
absl::Status SampleShape(OpContext& op, int first_bound) {
  for (int i = first_bound; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireRank(i, 0));
  ASSIGN_OR_RETURN(const Shape shape, op.ShapeInput(0));
  return op.SetOutput(0, shape);
}

absl::Status StatefulShape(OpContext& op) { return SampleShape(op, /*first_bound=*/1); }

absl::Status SeededShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, {2}));
  return SampleShape(op, /*first_bound=*/2);
}

absl::Status KeyedShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(3, 0));
  const int64_t algorithm = IntegerAt(op.value(3), 0);
  if (algorithm != Philox::kAlgorithm && algorithm != Philox::kAnyAlgorithm) {
    return InvalidArgument("random algorithm ", algorithm, " is not supported; use Philox (1)");
  }
  RETURN_IF_ERROR(op.RequireShape(1, {1}));
  if (op.rank(2) != 1 || op.shape(2)[0] < 2) return op.RequireShape(2, {2});
  return SampleShape(op, /*first_bound=*/4);
}

absl::Status KeyCounterShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(0, {2}));
  RETURN_IF_ERROR(ScalarOutputs(op));
  RETURN_IF_ERROR(op.SetOutput(0, {1}));
  return op.SetOutput(1, {2});
}

void AddStatefulOps(OpRegistry& ops) {
  for (const char* name : {"RandomUniform", "RandomStandardNormal", "TruncatedNormal"}) {
    ops.Add(name, "shape: host T -> output: dtype",
            "seed: int = 0; seed2: int = 0; dtype: floating; T: index", StatefulShape, kRandom);
  }
  ops.Add("RandomUniformInt", "shape: host T, minval: Tout, maxval: Tout -> output: Tout",
          "seed: int = 0; seed2: int = 0; Tout: index; T: index", StatefulShape, kRandom);
}

void AddSeededOps(OpRegistry& ops) {
  constexpr std::string_view kSignature = "shape: host T, seed: Tseed -> output: dtype";
  for (const char* name :
       {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"}) {
    ops.Add(name, kSignature, "dtype: floating = float32; T: index = int32; Tseed: index = int64",
            SeededShape);
  }
  ops.Add("StatelessRandomUniformInt",
          "shape: host T, seed: Tseed, minval: dtype, maxval: dtype -> output: dtype",
          "dtype: index; T: index; Tseed: index = int64", SeededShape);
  ops.Add("StatelessRandomUniformFullInt", kSignature,
          "dtype: index|uint32|uint64 = uint64; T: index = int32; "
          "Tseed: index|uint32|uint64 = int64",
          SeededShape);
}

void AddKeyedOps(OpRegistry& ops) {
  constexpr std::string_view kSignature =
      "shape: host Tshape, key: uint64, counter: uint64, alg: host int32 -> output: dtype";
  for (const char* name :
       {"StatelessRandomUniformV2", "StatelessRandomNormalV2", "StatelessTruncatedNormalV2"}) {
    ops.Add(name, kSignature, "dtype: floating = float32; Tshape: index = int32", KeyedShape);
  }
  ops.Add("StatelessRandomUniformIntV2",
          "shape: host Tshape, key: uint64, counter: uint64, alg: host int32, minval: dtype, "
          "maxval: dtype -> output: dtype",
          "dtype: index|uint32|uint64; Tshape: index = int32", KeyedShape);
  ops.Add("StatelessRandomUniformFullIntV2", kSignature,
          "dtype: index|uint32|uint64 = uint64; Tshape: index = int32", KeyedShape);

  ops.Add("StatelessRandomGetKeyCounter", "seed: Tseed -> key: uint64, counter: uint64",
          "Tseed: index = int64", KeyCounterShape);
  ops.Add("StatelessRandomGetKeyCounterAlg",
          "seed: Tseed -> key: uint64, counter: uint64, alg: int32", "Tseed: index = int64",
          KeyCounterShape);
  ops.Add("StatelessRandomGetAlg", "-> alg: int32", "", ScalarOutputs);
}

}  // namespace

void AddRandomOps(OpRegistry& ops) {
  AddStatefulOps(ops);
  AddSeededOps(ops);
  AddKeyedOps(ops);
}

}  // namespace partita
