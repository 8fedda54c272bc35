#include "graph/autodiff/rules.h"
#include "kernels/framework/attr_value.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr ShapeAs(Expr x, Expr indices) { return Cast(ShapeOf(x), indices.dtype()); }
Expr ZerosLike(Expr x) { return Zeros(x, x.dtype()); }

// For an op that only picks elements of its first input, or fills in zeros: runs
// it on their positions to see where each went.
Exprs ByPositionWith(const Site& s, Exprs inputs) {
  const Expr shape = ShapeOf(s.x());
  const Expr size = Op("Prod", {Cast(shape, DType::kInt64), Int(shape, 0)});
  // From one, so that a zero that was filled in ends up in no segment.
  inputs[0] = Reshape(Range(Scalar(size, 1), size + 1), shape);
  const Expr sources = s.builder().Add(s.node().def().name, inputs, s.attrs())[0] + -1;
  return {Reshape(Op("UnsortedSegmentSum", {s.dy(), sources, size}), shape)};
}

Exprs ByPosition(const Site& s) { return ByPositionWith(s, s.inputs()); }

Exprs Passed(const Site& s) {
  Exprs gradients(s.num_inputs());
  for (int i = 0; i < s.num_inputs(); ++i) {
    if (s.has_dy(i)) gradients[i] = s.dy(i);
  }
  return gradients;
}

Exprs Forbidden(const Site& s) {
  s.builder().Fail(InvalidArgument("it forbids a gradient: ", s.attrs().String("message")));
  return {};
}

Exprs SplitAlong(const Site& s, const Exprs& parts, Expr axis) {
  Exprs sizes;
  for (const Expr part : parts) sizes.push_back(DimOf(part, Reshape(axis, Ints(axis, {}))));
  const Exprs inputs = {s.dy(), Pack(sizes), Cast(axis, DType::kInt32)};
  return s.builder().Add("SplitV", inputs, MakeAttrs({{"num_split", std::ssize(parts)}})).all();
}

Exprs Concat(const Site& s) {
  Exprs parts = s.inputs();
  parts.pop_back();
  return SplitAlong(s, parts, s.x(s.num_inputs() - 1));
}

Expr Rejoin(const Site& s, Expr axis) {
  Exprs inputs = s.dys();
  if (inputs.size() == 1) return inputs[0];
  inputs.push_back(axis);
  return s.builder().Add("ConcatV2", inputs)[0];
}

Exprs Unstack(const Site& s) {
  const Attrs attrs = MakeAttrs({{"num", s.attrs().Int("N")}, {"axis", s.attrs().Int("axis")}});
  return s.builder().Add("Unpack", Exprs{s.dy()}, attrs).all();
}

Exprs Slice(const Site& s) {
  const Expr before = Cast(s.x(1), DType::kInt32);
  return {Op("Pad", {s.dy(), Pack({before, ShapeOf(s.x()) - ShapeOf(s.y()) - before}, 1)})};
}

// The last input is a scalar, which stands wherever the first input's elements do not.
Expr OfFiller(const Site& s, Expr of_first) {
  const Expr filler = s.x(s.num_inputs() - 1);
  return SumTo(s.dy(), filler) - SumTo(of_first, filler);
}

Exprs Pad(const Site& s) {
  const Expr paddings = s.x(1);
  const Expr before = Op("GatherV2", {paddings, Int(paddings, 0), Int(paddings, 1)});
  const Expr inside = Op("Slice", {s.dy(), before, ShapeAs(s.x(), paddings)});
  if (s.num_inputs() == 2) return {inside};
  return {inside, {}, OfFiller(s, inside)};
}

// Each axis becomes two, of which the first counts the copies.
Exprs Tile(const Site& s) {
  const Expr shape = ShapeOf(s.x());
  const Expr split = Reshape(Pack({Cast(s.x(1), DType::kInt32), shape}, 1), Ints(shape, {-1}));
  return {Sum(Reshape(s.dy(), split), 2 * Range(Int(shape, 0), RankOf(s.x())))};
}

Exprs GatherRows(const Site& s) {
  return {Op("UnsortedSegmentSum", {s.dy(), s.x(1), DimOf(s.x(), Int(s.x(), 0))})};
}

Exprs Gather(const Site& s) {
  const Tensor* axis = s.x(2).constant();
  const bool picks_rows = axis != nullptr && axis->size() == 1 && IntegerAt(*axis, 0) == 0;
  return picks_rows && s.attrs().Int("batch_dims") == 0 ? GatherRows(s) : ByPosition(s);
}

Expr GatherNd(const Site& s, Expr indices) { return s.Like("GatherNd", {s.dy(), indices}); }

Exprs Stitch(const Site& s) {
  const int count = s.num_inputs() / 2;
  Exprs gradients(count);
  for (int i = 0; i < count; ++i) gradients.push_back(Op("Gather", {s.dy(), s.x(i)}));
  return gradients;
}

void AddShapeRules(Rules& rules) {
  rules.Add({"Identity", "IdentityN", "Snapshot", "DeepCopy", "PlaceholderWithDefault",
             "DebugGradientIdentity", "GuaranteeConst", "EnsureShape"},
            Passed);
  rules.Add("PreventGradient", Forbidden);
  rules.AddConstant({"StopGradient", "ZerosLike", "OnesLike", "OneHot", "Range", "LinSpace"});
  rules.Add({"Reshape", "ExpandDims", "Squeeze"},
            [](const Site& s) { return Exprs{Reshape(s.dy(), ShapeOf(s.x()))}; });
  rules.Add({"Transpose", "ConjugateTranspose"}, [](const Site& s) {
    const Expr back = Op("InvertPermutation", {NormalAxes(s.x(1), s.x())});
    return Exprs{Op(s.node().def().name, {s.dy(), back})};
  });
  rules.Add("BroadcastTo", [](const Site& s) { return Exprs{SumTo(s.dy(), s.x())}; });
  rules.Add("Fill", [](const Site& s) { return Exprs{{}, SumTo(s.dy(), s.x(1))}; });
  rules.Add("Tile", Tile);
  rules.Add({"Pad", "PadV2"}, Pad);
}

void AddPartRules(Rules& rules) {
  rules.Add("ConcatV2", Concat);
  rules.Add("Split", [](const Site& s) { return Exprs{{}, Rejoin(s, s.x(0))}; });
  rules.Add("SplitV", [](const Site& s) { return Exprs{Rejoin(s, s.x(2))}; });
  rules.Add("Pack", Unstack);
  rules.Add("Unpack", [](const Site& s) { return Exprs{Pack(s.dys(), s.attrs().Int("axis"))}; });
  rules.Add("Slice", Slice);
  rules.Add("StridedSlice", [](const Site& s) {
    return Exprs{
        s.Like("StridedSliceGrad", {ShapeAs(s.x(), s.x(1)), s.x(1), s.x(2), s.x(3), s.dy()})};
  });
  rules.Add("StridedSliceGrad", [](const Site& s) {
    return Exprs{{}, {}, {}, {}, s.Like("StridedSlice", {s.dy(), s.x(1), s.x(2), s.x(3)})};
  });
  rules.Add({"DynamicStitch", "ParallelDynamicStitch"}, Stitch);
}

void AddIndexRules(Rules& rules) {
  rules.Add("Gather", GatherRows);
  rules.Add("GatherV2", Gather);
  rules.Add("GatherNd", [](const Site& s) {
    return Exprs{s.Like("ScatterNd", {s.x(1), s.dy(), ShapeAs(s.x(), s.x(1))})};
  });
  rules.Add("ScatterNd", [](const Site& s) { return Exprs{{}, GatherNd(s, s.x(0))}; });
  rules.Add("TensorScatterAdd",
            [](const Site& s) { return Exprs{s.dy(), {}, GatherNd(s, s.x(1))}; });
  rules.Add("TensorScatterSub",
            [](const Site& s) { return Exprs{s.dy(), {}, -GatherNd(s, s.x(1))}; });
  rules.Add("TensorScatterUpdate", [](const Site& s) {
    return Exprs{s.Like("TensorScatterUpdate", {s.dy(), s.x(1), ZerosLike(s.x(2))}),
                 {},
                 GatherNd(s, s.x(1))};
  });
}

// The op undoes itself, or has an inverse with the same other inputs and attributes.
Rule Through(std::string inverse) {
  return [inverse = std::move(inverse)](const Site& s) {
    Exprs inputs = s.inputs();
    inputs[0] = s.dy();
    return Exprs{s.builder().Add(inverse, inputs, s.attrs())[0]};
  };
}

void AddPermutationRules(Rules& rules) {
  for (const char* op : {"Reverse", "ReverseV2", "ReverseSequence", "MatrixBandPart"})
    rules.Add(op, Through(op));
  for (const auto& [one, other] : {std::pair{"SpaceToDepth", "DepthToSpace"},
                                   {"SpaceToBatchND", "BatchToSpaceND"},
                                   {"SpaceToBatch", "BatchToSpace"},
                                   {"Diag", "DiagPart"}}) {
    rules.Add(one, Through(other));
    rules.Add(other, Through(one));
  }
  rules.Add("MirrorPad", Through("MirrorPadGrad"));
  rules.Add("MirrorPadGrad", Through("MirrorPad"));
  rules.Add("Roll", [](const Site& s) { return Exprs{Op("Roll", {s.dy(), -s.x(1), s.x(2)})}; });
  rules.Add({"ExtractImagePatches", "ExtractVolumePatches", "MatrixDiag", "MatrixDiagPart"},
            ByPosition);
  // The last input of these is the value that fills the gaps.
  rules.Add({"MatrixDiagV2", "MatrixDiagV3", "MatrixDiagPartV2", "MatrixDiagPartV3"},
            [](const Site& s) {
              Exprs inputs = s.inputs();
              inputs.back() = Cast(Int(s.x(), 0), DType::kInt64);
              Exprs gradients = ByPositionWith(s, std::move(inputs));
              gradients.resize(s.num_inputs());
              gradients.back() = OfFiller(s, gradients[0]);
              return gradients;
            });
}

}  // namespace

void AddArrayRules(Rules& rules) {
  AddShapeRules(rules);
  AddPartRules(rules);
  AddIndexRules(rules);
  AddPermutationRules(rules);
}

}  // namespace partita::autodiff
