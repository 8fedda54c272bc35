// RandomUniform, RandomStandardNormal, TruncatedNormal and their integer, Stateless and Stateful
// forms. The forms draw from the node's own stream, from a seed, from a key and a counter, or from
// the variable of a tf.random.Generator.

#include "kernels/ops/random/random.h"

#include "kernels/framework/broadcast.h"
#include "kernels/framework/op_registry.h"
#include "kernels/ops/random/philox.h"

namespace partita {
namespace {

absl::Status CheckAlgorithm(const OpContext& op, int input) {
  RETURN_IF_ERROR(op.RequireRank(input, 0));
  return CheckRandomAlgorithm(IntegerAt(op.value(input), 0));
}

absl::Status SampleShape(OpContext& op) {
  if (const std::optional<int> minval = PositionOfInput(op, "minval"))
    RETURN_IF_ERROR(op.RequireScalars({*minval, *minval + 1}));
  ASSIGN_OR_RETURN(const Shape shape, RequestedSampleShape(op));
  return op.SetOutput(0, shape);
}

absl::Status SkipShape(OpContext& op) {
  RETURN_IF_ERROR(CheckRandomSource(op));
  return op.RequireRank(2, 0);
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
            "seed: int = 0; seed2: int = 0; dtype: floating; T: index", SampleShape, kRandom);
  }
  ops.Add("RandomUniformInt", "shape: host T, minval: Tout, maxval: Tout -> output: Tout",
          "seed: int = 0; seed2: int = 0; Tout: index; T: index", SampleShape, kRandom);
  ops.Add("NonDeterministicInts", "shape: host shape_dtype -> output: dtype",
          "dtype: index|uint32|uint64 = int64; shape_dtype: index = int64", SampleShape, kRandom);
}

void AddGeneratorOps(OpRegistry& ops) {
  const auto add = [&](std::string_view name, std::string_view bounds, std::string_view dtypes) {
    ops.Add(name,
            absl::StrCat("resource: resource, algorithm: host int64, shape: host shape_dtype",
                         bounds, " -> output: dtype"),
            absl::StrCat("dtype: ", dtypes, "; shape_dtype: index = int64"), SampleShape,
            kWritesResource);
  };
  for (const char* name :
       {"StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"}) {
    add(name, "", "floating = float32");
  }
  add("StatefulUniformFullInt", "", "index|uint32|uint64 = uint64");
  add("StatefulUniformInt", ", minval: dtype, maxval: dtype", "index|uint32|uint64 = int64");
  ops.Add("RngSkip", "resource: resource, algorithm: host int64, delta: int64 ->", "", SkipShape,
          kWritesResource);
}

void AddSeededOps(OpRegistry& ops) {
  constexpr std::string_view kSignature = "shape: host T, seed: Tseed -> output: dtype";
  for (const char* name :
       {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"}) {
    ops.Add(name, kSignature, "dtype: floating = float32; T: index = int32; Tseed: index = int64",
            SampleShape);
  }
  ops.Add("StatelessRandomUniformInt",
          "shape: host T, seed: Tseed, minval: dtype, maxval: dtype -> output: dtype",
          "dtype: index; T: index; Tseed: index = int64", SampleShape);
  ops.Add("StatelessRandomUniformFullInt", kSignature,
          "dtype: index|uint32|uint64 = uint64; T: index = int32; "
          "Tseed: index|uint32|uint64 = int64",
          SampleShape);
}

void AddKeyedOps(OpRegistry& ops) {
  constexpr std::string_view kSignature =
      "shape: host Tshape, key: uint64, counter: uint64, alg: host int32 -> output: dtype";
  for (const char* name :
       {"StatelessRandomUniformV2", "StatelessRandomNormalV2", "StatelessTruncatedNormalV2"}) {
    ops.Add(name, kSignature, "dtype: floating = float32; Tshape: index = int32", SampleShape);
  }
  ops.Add("StatelessRandomUniformIntV2",
          "shape: host Tshape, key: uint64, counter: uint64, alg: host int32, minval: dtype, "
          "maxval: dtype -> output: dtype",
          "dtype: index|uint32|uint64; Tshape: index = int32", SampleShape);
  ops.Add("StatelessRandomUniformFullIntV2", kSignature,
          "dtype: index|uint32|uint64 = uint64; Tshape: index = int32", SampleShape);

  ops.Add("StatelessRandomGetKeyCounter", "seed: Tseed -> key: uint64, counter: uint64",
          "Tseed: index = int64", KeyCounterShape);
  ops.Add("StatelessRandomGetKeyCounterAlg",
          "seed: Tseed -> key: uint64, counter: uint64, alg: int32", "Tseed: index = int64",
          KeyCounterShape);
  ops.Add("StatelessRandomGetAlg", "-> alg: int32", "", ScalarOutputs);
}

}  // namespace

std::optional<int> PositionOfInput(const OpContext& op, std::string_view name) {
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (op.input_name(i) == name) return i;
  }
  return std::nullopt;
}

absl::Status CheckRandomAlgorithm(int64_t algorithm) {
  if (algorithm == Philox::kAlgorithm || algorithm == Philox::kAnyAlgorithm)
    return absl::OkStatus();
  return InvalidArgument("random algorithm ", algorithm, " is not supported; use Philox (1)");
}

absl::Status CheckRandomSource(const OpContext& op) {
  if (const std::optional<int> seed = PositionOfInput(op, "seed"))
    return op.RequireShape(*seed, {2});
  if (const std::optional<int> key = PositionOfInput(op, "key")) {
    const int counter = *key + 1;
    RETURN_IF_ERROR(CheckAlgorithm(op, counter + 1));
    RETURN_IF_ERROR(op.RequireShape(*key, {1}));
    if (op.rank(counter) != 1 || op.shape(counter)[0] < 2) return op.RequireShape(counter, {2});
  }
  if (const std::optional<int> resource = PositionOfInput(op, "resource")) {
    RETURN_IF_ERROR(op.RequireRank(*resource, 0));
    return CheckAlgorithm(op, *resource + 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> RequestedSampleShape(const OpContext& op) {
  RETURN_IF_ERROR(CheckRandomSource(op));
  return op.ShapeInput(*PositionOfInput(op, "shape"));
}

absl::StatusOr<Shape> ShapeOfParameters(const OpContext& op, int first) {
  Shape shape;
  for (int i = first; i < op.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, op.shape(i)));
  }
  return shape;
}

void AddRandomOps(OpRegistry& ops) {
  AddStatefulOps(ops);
  AddGeneratorOps(ops);
  AddSeededOps(ops);
  AddKeyedOps(ops);
}

}  // namespace partita
