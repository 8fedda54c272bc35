#include "graph/autodiff/rules.h"
#include "kernels/framework/attr_value.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr ShapeAs(Expr x, Expr indices) { return Cast(ShapeOf(x), indices.dtype()); }
Expr ZerosLike(Expr x) { return Zeros(x, x.dtype()); }

// The gradient of an op that only selects elements of its first input, or fills in zeros. It runs
// the op on the elements' positions to see where each one went.
Exprs ByPositionWith(const GradContext& ctx, Exprs inputs) {
  const Expr shape = ShapeOf(ctx.x());
  const Expr size = Op("Prod", {Cast(shape, DType::kInt64), Int(shape, 0)});
  // Positions start at one, so that a zero which the op fills in belongs to no segment.
  inputs[0] = Reshape(Range(Scalar(size, 1), size + 1), shape);
  const Expr sources = ctx.builder().Add(ctx.node().def().name, inputs, ctx.attrs())[0] + -1;
  return {Reshape(Op("UnsortedSegmentSum", {ctx.dy(), sources, size}), shape)};
}

Exprs ByPosition(const GradContext& ctx) { return ByPositionWith(ctx, ctx.inputs()); }

Exprs PassOn(const GradContext& ctx) {
  Exprs gradients(ctx.num_inputs());
  for (int i = 0; i < ctx.num_inputs(); ++i) {
    if (ctx.has_dy(i)) gradients[i] = ctx.dy(i);
  }
  return gradients;
}

Exprs Forbidden(const GradContext& ctx) {
  ctx.builder().Fail(InvalidArgument("it forbids a gradient: ", ctx.attrs().String("message")));
  return {};
}

Exprs SplitAlong(const GradContext& ctx, const Exprs& parts, Expr axis) {
  Exprs sizes;
  for (const Expr part : parts) sizes.push_back(DimOf(part, Reshape(axis, Ints(axis, {}))));
  const Exprs inputs = {ctx.dy(), Pack(sizes), Cast(axis, DType::kInt32)};
  return ctx.builder().Add("SplitV", inputs, MakeAttrs({{"num_split", std::ssize(parts)}})).all();
}

Exprs Concat(const GradContext& ctx) {
  Exprs parts = ctx.inputs();
  parts.pop_back();
  return SplitAlong(ctx, parts, ctx.x(ctx.num_inputs() - 1));
}

Expr Rejoin(const GradContext& ctx, Expr axis) {
  Exprs inputs = ctx.dys();
  if (inputs.size() == 1) return inputs[0];
  inputs.push_back(axis);
  return ctx.builder().Add("ConcatV2", inputs)[0];
}

Exprs Unstack(const GradContext& ctx) {
  const Attrs attrs = MakeAttrs({{"num", ctx.attrs().Int("N")}, {"axis", ctx.attrs().Int("axis")}});
  return ctx.builder().Add("Unpack", Exprs{ctx.dy()}, attrs).all();
}

Exprs Slice(const GradContext& ctx) {
  const Expr before = Cast(ctx.x(1), DType::kInt32);
  return {Op("Pad", {ctx.dy(), Pack({before, ShapeOf(ctx.x()) - ShapeOf(ctx.y()) - before}, 1)})};
}

// Returns the gradient of the last input, a scalar that fills every position of the output which
// the first input does not.
Expr PaddingValueGradient(const GradContext& ctx, Expr of_first) {
  const Expr filler = ctx.x(ctx.num_inputs() - 1);
  return SumTo(ctx.dy(), filler) - SumTo(of_first, filler);
}

Exprs Pad(const GradContext& ctx) {
  const Expr paddings = ctx.x(1);
  const Expr before = Op("GatherV2", {paddings, Int(paddings, 0), Int(paddings, 1)});
  const Expr inside = Op("Slice", {ctx.dy(), before, ShapeAs(ctx.x(), paddings)});
  if (ctx.num_inputs() == 2) return {inside};
  return {inside, {}, PaddingValueGradient(ctx, inside)};
}

// Splits each axis in two, of which the first counts the copies, and sums over those.
Exprs Tile(const GradContext& ctx) {
  const Expr shape = ShapeOf(ctx.x());
  const Expr split = Reshape(Pack({Cast(ctx.x(1), DType::kInt32), shape}, 1), Ints(shape, {-1}));
  return {Sum(Reshape(ctx.dy(), split), 2 * Range(Int(shape, 0), RankOf(ctx.x())))};
}

Exprs GatherRows(const GradContext& ctx) {
  return {Op("UnsortedSegmentSum", {ctx.dy(), ctx.x(1), DimOf(ctx.x(), Int(ctx.x(), 0))})};
}

Exprs Gather(const GradContext& ctx) {
  const Tensor* axis = ctx.x(2).constant();
  const bool picks_rows = axis != nullptr && axis->size() == 1 && IntegerAt(*axis, 0) == 0;
  return picks_rows && ctx.attrs().Int("batch_dims") == 0 ? GatherRows(ctx) : ByPosition(ctx);
}

Expr GatherNd(const GradContext& ctx, Expr indices) {
  return ctx.WithSameAttrs("GatherNd", {ctx.dy(), indices});
}

Exprs Stitch(const GradContext& ctx) {
  const int count = ctx.num_inputs() / 2;
  Exprs gradients(count);
  for (int i = 0; i < count; ++i) gradients.push_back(Op("Gather", {ctx.dy(), ctx.x(i)}));
  return gradients;
}

void AddShapeRules(GradientRegistry& rules) {
  rules.Add({"Identity", "IdentityN", "Snapshot", "DeepCopy", "PlaceholderWithDefault",
             "DebugGradientIdentity", "GuaranteeConst", "EnsureShape"},
            PassOn);
  rules.Add("PreventGradient", Forbidden);
  rules.AddConstant({"StopGradient", "ZerosLike", "OnesLike", "OneHot", "Range", "LinSpace"});
  rules.Add({"Reshape", "ExpandDims", "Squeeze"},
            [](const GradContext& ctx) { return Exprs{Reshape(ctx.dy(), ShapeOf(ctx.x()))}; });
  rules.Add({"Transpose", "ConjugateTranspose"}, [](const GradContext& ctx) {
    const Expr back = Op("InvertPermutation", {NormalAxes(ctx.x(1), ctx.x())});
    return Exprs{Op(ctx.node().def().name, {ctx.dy(), back})};
  });
  rules.Add("BroadcastTo", [](const GradContext& ctx) { return Exprs{SumTo(ctx.dy(), ctx.x())}; });
  rules.Add("Fill", [](const GradContext& ctx) { return Exprs{{}, SumTo(ctx.dy(), ctx.x(1))}; });
  rules.Add("Tile", Tile);
  rules.Add({"Pad", "PadV2"}, Pad);
}

void AddPartRules(GradientRegistry& rules) {
  rules.Add("ConcatV2", Concat);
  rules.Add("Split", [](const GradContext& ctx) { return Exprs{{}, Rejoin(ctx, ctx.x(0))}; });
  rules.Add("SplitV", [](const GradContext& ctx) { return Exprs{Rejoin(ctx, ctx.x(2))}; });
  rules.Add("Pack", Unstack);
  rules.Add("Unpack",
            [](const GradContext& ctx) { return Exprs{Pack(ctx.dys(), ctx.attrs().Int("axis"))}; });
  rules.Add("Slice", Slice);
  rules.Add("StridedSlice", [](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs(
        "StridedSliceGrad", {ShapeAs(ctx.x(), ctx.x(1)), ctx.x(1), ctx.x(2), ctx.x(3), ctx.dy()})};
  });
  rules.Add("StridedSliceGrad", [](const GradContext& ctx) {
    return Exprs{{},
                 {},
                 {},
                 {},
                 ctx.WithSameAttrs("StridedSlice", {ctx.dy(), ctx.x(1), ctx.x(2), ctx.x(3)})};
  });
  rules.Add({"DynamicStitch", "ParallelDynamicStitch"}, Stitch);
}

void AddIndexRules(GradientRegistry& rules) {
  rules.Add("Gather", GatherRows);
  rules.Add("GatherV2", Gather);
  rules.Add("GatherNd", [](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs("ScatterNd", {ctx.x(1), ctx.dy(), ShapeAs(ctx.x(), ctx.x(1))})};
  });
  rules.Add("ScatterNd", [](const GradContext& ctx) { return Exprs{{}, GatherNd(ctx, ctx.x(0))}; });
  rules.Add("TensorScatterAdd",
            [](const GradContext& ctx) { return Exprs{ctx.dy(), {}, GatherNd(ctx, ctx.x(1))}; });
  rules.Add("TensorScatterSub",
            [](const GradContext& ctx) { return Exprs{ctx.dy(), {}, -GatherNd(ctx, ctx.x(1))}; });
  rules.Add("TensorScatterUpdate", [](const GradContext& ctx) {
    return Exprs{
        ctx.WithSameAttrs("TensorScatterUpdate", {ctx.dy(), ctx.x(1), ZerosLike(ctx.x(2))}),
        {},
        GatherNd(ctx, ctx.x(1))};
  });
}

// The rule for an op whose gradient is the op `inverse` with the same other inputs and attributes.
GradientRule ByInverse(std::string inverse) {
  return [inverse = std::move(inverse)](const GradContext& ctx) {
    Exprs inputs = ctx.inputs();
    inputs[0] = ctx.dy();
    return Exprs{ctx.builder().Add(inverse, inputs, ctx.attrs())[0]};
  };
}

void AddPermutationRules(GradientRegistry& rules) {
  for (const char* op : {"Reverse", "ReverseV2", "ReverseSequence", "MatrixBandPart"})
    rules.Add(op, ByInverse(op));
  for (const auto& [one, other] : {std::pair{"SpaceToDepth", "DepthToSpace"},
                                   {"SpaceToBatchND", "BatchToSpaceND"},
                                   {"SpaceToBatch", "BatchToSpace"},
                                   {"Diag", "DiagPart"}}) {
    rules.Add(one, ByInverse(other));
    rules.Add(other, ByInverse(one));
  }
  rules.Add("MirrorPad", ByInverse("MirrorPadGrad"));
  rules.Add("MirrorPadGrad", ByInverse("MirrorPad"));
  rules.Add("Roll", [](const GradContext& ctx) {
    return Exprs{Op("Roll", {ctx.dy(), -ctx.x(1), ctx.x(2)})};
  });
  rules.Add({"ExtractImagePatches", "ExtractVolumePatches", "MatrixDiag", "MatrixDiagPart"},
            ByPosition);
  // The last input of these is the value that fills the gaps.
  rules.Add({"MatrixDiagV2", "MatrixDiagV3", "MatrixDiagPartV2", "MatrixDiagPartV3"},
            [](const GradContext& ctx) {
              Exprs inputs = ctx.inputs();
              inputs.back() = Cast(Int(ctx.x(), 0), DType::kInt64);
              Exprs gradients = ByPositionWith(ctx, std::move(inputs));
              gradients.resize(ctx.num_inputs());
              gradients.back() = PaddingValueGradient(ctx, gradients[0]);
              return gradients;
            });
}

}  // namespace

void AddArrayRules(GradientRegistry& rules) {
  AddShapeRules(rules);
  AddPartRules(rules);
  AddIndexRules(rules);
  AddPermutationRules(rules);
}

}  // namespace partita::autodiff
