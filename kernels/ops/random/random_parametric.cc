// The gamma, Poisson, binomial and parameterized truncated normal ops. The parameters of a
// distribution are tensors, and are the op's last inputs.

#include "kernels/framework/op_registry.h"
#include "kernels/ops/random/random.h"

namespace partita {
namespace {

// For ops whose input `shape` says how many samples to draw for each value of the parameter.
absl::Status SamplesOfEachShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  ASSIGN_OR_RETURN(const Shape samples, RequestedSampleShape(op));
  return op.SetOutputDims(0, Join(samples.dims(), op.shape(1).dims()));
}

// For ops whose input `shape` is that of the whole result.
template <int kParameters>
absl::Status WholeShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape shape, RequestedSampleShape(op));
  ASSIGN_OR_RETURN(const Shape parameters, ShapeOfParameters(op, op.num_inputs() - kParameters));
  if (shape.rank() < parameters.rank() ||
      shape.From(shape.rank() - parameters.rank()) != parameters) {
    return InvalidArgument("the shape ", shape, " must end with that of the parameters, ",
                           parameters);
  }
  return op.SetOutput(0, shape);
}

// Each parameter has one value for all samples, or one for each index of the first axis.
absl::Status BatchedShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  ASSIGN_OR_RETURN(const Shape shape, RequestedSampleShape(op));
  if (shape.rank() == 0) return InvalidArgument("the shape must have at least one axis");
  for (int i = 1; i < op.num_inputs(); ++i) {
    if (op.rank(i) > 1 || op.shape(i).num_elements() != 1)
      RETURN_IF_ERROR(op.RequireShape(i, {shape[0]}));
  }
  return op.SetOutput(0, shape);
}

absl::Status GradientShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfParameters(op, 0));
  return op.SetOutput(0, shape);
}

void AddGammaOps(OpRegistry& ops) {
  ops.Add("RandomGamma", "shape: host S, alpha: T -> output: T",
          "seed: int = 0; seed2: int = 0; S: index; T: floating", SamplesOfEachShape, kRandom);
  ops.Add("StatelessRandomGammaV2", "shape: host T, seed: Tseed, alpha: dtype -> output: dtype",
          "dtype: floating; T: index; Tseed: index = int64", WholeShape<1>);
  ops.Add("StatelessRandomGammaV3",
          "shape: host shape_dtype, key: uint64, counter: uint64, alg: host int32, alpha: dtype "
          "-> output: dtype",
          "dtype: floating; shape_dtype: index = int32", WholeShape<1>);
  ops.Add("RandomGammaGrad", "alpha: T, sample: T -> output: T", "T: float32|float64",
          GradientShape);
}

void AddCountOps(OpRegistry& ops) {
  ops.Add("RandomPoissonV2", "shape: host S, rate: R -> output: dtype",
          "seed: int = 0; seed2: int = 0; S: index; R: floating|index = float64; "
          "dtype: floating|index = int64",
          SamplesOfEachShape, kRandom);
  ops.Add("StatelessRandomPoisson", "shape: host T, seed: Tseed, lam: Rtype -> output: dtype",
          "Rtype: floating|index; dtype: floating|index; T: index; Tseed: index = int64",
          WholeShape<1>);
  constexpr std::string_view kBinomial =
      "S: index; T: floating|index = float64; dtype: floating|index = int64";
  ops.Add("StatelessRandomBinomial",
          "shape: host S, seed: Tseed, counts: T, probs: T -> output: dtype",
          absl::StrCat(kBinomial, "; Tseed: index = int64"), WholeShape<2>);
  ops.Add("StatefulRandomBinomial",
          "resource: resource, algorithm: host int64, shape: host S, counts: T, probs: T "
          "-> output: dtype",
          kBinomial, WholeShape<2>, kWritesResource);
}

}  // namespace

void AddRandomParametricOps(OpRegistry& ops) {
  AddGammaOps(ops);
  AddCountOps(ops);
  ops.Add("ParameterizedTruncatedNormal",
          "shape: host T, means: dtype, stdevs: dtype, minvals: dtype, maxvals: dtype "
          "-> output: dtype",
          "seed: int = 0; seed2: int = 0; dtype: floating; T: index", BatchedShape, kRandom);
  ops.Add("StatelessParameterizedTruncatedNormal",
          "shape: host S, seed: Tseed, means: dtype, stddevs: dtype, minvals: dtype, "
          "maxvals: dtype -> output: dtype",
          "S: index; Tseed: index = int64; dtype: floating", WholeShape<4>);
}

}  // namespace partita
