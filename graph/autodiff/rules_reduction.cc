#include "graph/autodiff/rules.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr Spread(Expr x, Expr like) { return Op("BroadcastTo", {x, ShapeOf(like)}); }

// Restores the reduced axes, each with size 1, to a tensor in the shape of the reduction's result.
Expr WithKeptDims(const GradContext& ctx, Expr reduced) {
  if (ctx.attrs().Bool("keep_dims")) return reduced;
  const Expr axes = NormalAxes(ctx.x(1), ctx.x());
  const Expr all_axes = Range(Int(axes, 0), RankOf(ctx.x()));
  const Expr ones = Op("OnesLike", {axes});
  return Reshape(reduced, Op("DynamicStitch", {all_axes, axes, ShapeOf(ctx.x()), ones}));
}

Exprs Mean(const GradContext& ctx) {
  const auto size = [](Expr x) { return Op("Size", {x}, {{"out_type", DType::kInt64}}); };
  const Expr results = size(ctx.y());
  const Expr count = Op("FloorDiv", {size(ctx.x()), Op("Maximum", {results, Scalar(results, 1)})});
  return {Spread(WithKeptDims(ctx, ctx.dy()) / Cast(count, ctx.x().dtype()), ctx.x())};
}

// Elements that tie for the maximum or minimum share the gradient equally.
Exprs Extreme(const GradContext& ctx) {
  const Expr is_chosen = Cast(Op("Equal", {ctx.x(), WithKeptDims(ctx, ctx.y())}), ctx.x().dtype());
  return {is_chosen * (WithKeptDims(ctx, ctx.dy()) / Sum(is_chosen, ctx.x(1), true))};
}

// An element's derivative is the product of the other elements, computed without dividing by zero.
Exprs ReducedProduct(const GradContext& ctx) {
  const Expr x = ctx.x();
  const Expr is_zero = Op("Equal", {x, Scalar(x, 0)});
  const Expr zeros = Cast(is_zero, DType::kInt32);
  const Expr nonzero = Select(is_zero, Scalar(x, 1), x);
  const Expr others = Op("Prod", {nonzero, ctx.x(1)}, {{"keep_dims", true}}) / nonzero;
  // A single zero among the others is kept as a factor, for the second derivative.
  const Expr zero = Select(is_zero, x, Scalar(x, 0));
  const Expr other_zeros = Sum(zeros, ctx.x(1), true) - zeros;
  const auto has_zeros = [&](int32_t count) { return Op("Equal", {other_zeros, Int(x, count)}); };
  const Expr factor = Select(has_zeros(0), Scalar(x, 1),
                             Select(has_zeros(1), Sum(zero, ctx.x(1), true) - zero, Scalar(x, 0)));
  return {WithKeptDims(ctx, ctx.dy()) * Conj(Op("MulNoNan", {others, factor}))};
}

Expr SumBack(const GradContext& ctx, Expr x) {
  return Op(
      "Cumsum", {x, ctx.x(1)},
      {{"exclusive", ctx.attrs().Bool("exclusive")}, {"reverse", !ctx.attrs().Bool("reverse")}});
}

// The first zero counts as a one in its own derivative. That of a later zero is zero.
Exprs RunningProduct(const GradContext& ctx) {
  const Expr x = ctx.x();
  const Expr is_zero = Op("Equal", {x, Scalar(x, 0)});
  const Expr zeros_so_far = Op("Cumsum", {Cast(is_zero, DType::kInt32), ctx.x(1)},
                               {{"reverse", ctx.attrs().Bool("reverse")}});
  const Expr is_first = Op("LogicalAnd", {is_zero, Op("Equal", {zeros_so_far, Int(x, 1)})});
  const Expr without =
      OpWith(ctx.attrs(), "Cumprod", {Select(is_first, Scalar(x, 1), x), ctx.x(1)});
  return {Select(is_first, SumBack(ctx, Conj(without) * ctx.dy()),
                 Op("DivNoNan", {SumBack(ctx, Conj(ctx.y()) * ctx.dy()), Conj(x)}))};
}

Expr Rows(Expr x, Expr indices) { return Op("Gather", {x, indices}); }

// A negative id belongs to no segment, so it selects an added row of zeros.
Expr RowsOrZeros(Expr x, Expr ids) {
  const Expr row_shape = Join({Ints(x, {1}), SliceFrom(ShapeOf(x), Int(x, 1))});
  const Expr padded = Op("ConcatV2", {Op("Fill", {row_shape, Scalar(x, 0)}), x, Int(x, 0)});
  return Rows(padded, Op("Maximum", {ids + 1, Scalar(ids, 0)}));
}

Exprs SegmentExtreme(const GradContext& ctx) {
  const Expr ids = ctx.x(1);
  const Expr is_chosen = Cast(Op("Equal", {ctx.x(), RowsOrZeros(ctx.y(), ids)}), ctx.x().dtype());
  const Expr ties = Op("UnsortedSegmentSum", {is_chosen, ids, DimOf(ctx.y(), Int(ids, 0))});
  return {is_chosen * RowsOrZeros(Op("DivNoNan", {ctx.dy(), ties}), ids)};
}

Exprs SparseSegments(const GradContext& ctx, std::string_view fused) {
  return {Op(fused, {ctx.dy(), ctx.x(1), ctx.x(2), DimOf(ctx.x(), Int(ctx.x(), 0))})};
}

Exprs TopK(const GradContext& ctx) {
  const Expr shape = ShapeOf(ctx.x());
  const Expr size = Op("Size", {ctx.x()});
  const Expr width = DimOf(ctx.x(), Int(size, -1));
  const Expr row_starts = Op("Range", {Int(size, 0), size, Op("Maximum", {width, Int(size, 1)})});
  const Expr by_row = Pack({Op("Size", {row_starts}), DimOf(ctx.y(), Int(size, -1))});
  const Expr sources =
      Reshape(Cast(ctx.y(1), DType::kInt32), by_row) + Op("ExpandDims", {row_starts, Int(size, 1)});
  return {Reshape(Op("UnsortedSegmentSum", {Reshape(ctx.dy(), by_row), sources, size}), shape)};
}

}  // namespace

void AddReductionRules(GradientRegistry& rules) {
  rules.Add("Sum", [](const GradContext& ctx) {
    return Exprs{Spread(WithKeptDims(ctx, ctx.dy()), ctx.x())};
  });
  rules.Add("Mean", Mean);
  rules.Add({"Max", "Min"}, Extreme);
  rules.Add("Prod", ReducedProduct);
  rules.Add("EuclideanNorm", [](const GradContext& ctx) {
    return Exprs{ctx.x() * WithKeptDims(ctx, ctx.dy() / ctx.y())};
  });
  rules.Add("L2Loss", [](const GradContext& ctx) { return Exprs{ctx.x() * ctx.dy()}; });
  rules.Add("Cumsum", [](const GradContext& ctx) { return Exprs{SumBack(ctx, ctx.dy())}; });
  rules.Add("Cumprod", RunningProduct);
  rules.Add({"TopK", "TopKV2"}, TopK);

  rules.Add("SegmentSum", [](const GradContext& ctx) { return Exprs{Rows(ctx.dy(), ctx.x(1))}; });
  rules.Add("SegmentMean", [](const GradContext& ctx) {
    const Expr counts = Op("SegmentSum", {Op("OnesLike", {ctx.x()}), ctx.x(1)});
    return Exprs{Rows(ctx.dy() / counts, ctx.x(1))};
  });
  rules.Add("UnsortedSegmentSum",
            [](const GradContext& ctx) { return Exprs{RowsOrZeros(ctx.dy(), ctx.x(1))}; });
  rules.Add({"SegmentMax", "SegmentMin", "UnsortedSegmentMax", "UnsortedSegmentMin"},
            SegmentExtreme);
  for (const std::string op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    rules.Add({op, op + "WithNumSegments"},
              [fused = op + "Grad"](const GradContext& ctx) { return SparseSegments(ctx, fused); });
  }
}

}  // namespace partita::autodiff
