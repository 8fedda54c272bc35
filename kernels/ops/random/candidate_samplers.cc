// The CandidateSampler ops and ComputeAccidentalHits, which draw the negative classes for sampled
// softmax and noise-contrastive estimation.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status CheckTrueClasses(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 2));
  const int64_t columns = op.attrs().Int("num_true");
  if (op.shape(0)[1] == columns) return absl::OkStatus();
  return InvalidArgument("num_true is ", columns, ", but true_classes has shape ", op.shape(0));
}

absl::Status SamplerShape(OpContext& op) {
  RETURN_IF_ERROR(CheckTrueClasses(op));
  const Attrs& attrs = op.attrs();
  const int64_t count = attrs.Int("num_sampled");
  if (attrs.Has("range_max") && attrs.Bool("unique") && count > attrs.Int("range_max"))
    return InvalidArgument("cannot draw ", count, " unique classes from ", attrs.Int("range_max"));
  RETURN_IF_ERROR(op.SetOutputDims(0, {count}));
  RETURN_IF_ERROR(op.SetOutput(1, op.shape(0)));
  return op.SetOutputDims(2, {count});
}

absl::Status UnigramShape(OpContext& op) {
  // Reserved classes are limited, because they take memory that the budget does not count.
  constexpr int64_t kMostReserved = 1 << 20;
  const Attrs& attrs = op.attrs();
  if (attrs.String("vocab_file").empty() == attrs.Floats("unigrams").empty())
    return InvalidArgument("exactly one of vocab_file and unigrams must be given");
  if (attrs.Int("num_reserved_ids") > kMostReserved)
    return InvalidArgument("num_reserved_ids must be at most ", kMostReserved);
  return SamplerShape(op);
}

absl::Status HitsShape(OpContext& op) {
  RETURN_IF_ERROR(CheckTrueClasses(op));
  return op.RequireRank(1, 1);
}

}  // namespace

void AddCandidateSamplersOps(OpRegistry& ops) {
  const auto add_sampler = [&](std::string_view name, std::string_view attrs, ShapeRule rule) {
    ops.Add(name,
            "true_classes: int64 -> sampled_candidates: int64, true_expected_count: float32, "
            "sampled_expected_count: float32",
            absl::StrCat("num_true: int >= 1; num_sampled: int >= 1; unique: bool; seed: int = 0; "
                         "seed2: int = 0; ",
                         attrs),
            rule, kRandom);
  };
  add_sampler("AllCandidateSampler", "", SamplerShape);
  add_sampler("UniformCandidateSampler", "range_max: int >= 1", SamplerShape);
  add_sampler("LogUniformCandidateSampler", "range_max: int >= 1", SamplerShape);
  add_sampler("FixedUnigramCandidateSampler",
              "range_max: int >= 1; vocab_file: string = ''; distortion: float = 1; "
              "num_reserved_ids: int = 0; num_shards: int >= 1 = 1; shard: int >= 0 = 0; "
              "unigrams: list(float) = []",
              UnigramShape);
  ops.Add("ComputeAccidentalHits",
          "true_classes: int64, sampled_candidates: int64 "
          "-> indices: int32, ids: int64, weights: float32",
          "num_true: int; seed: int = 0; seed2: int = 0", HitsShape);
}

}  // namespace partita
