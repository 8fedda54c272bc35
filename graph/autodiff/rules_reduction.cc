#include "graph/autodiff/rules.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Expr Spread(Expr x, Expr like) { return Op("BroadcastTo", {x, ShapeOf(like)}); }

// Gives a result of the reduction the axes back that it took, each of size 1.
Expr WithKeptDims(const Site& s, Expr reduced) {
  if (s.attrs().Bool("keep_dims")) return reduced;
  const Expr axes = NormalAxes(s.x(1), s.x());
  const Expr all_axes = Range(Int(axes, 0), RankOf(s.x()));
  const Expr ones = Op("OnesLike", {axes});
  return Reshape(reduced, Op("DynamicStitch", {all_axes, axes, ShapeOf(s.x()), ones}));
}

Exprs Mean(const Site& s) {
  const auto size = [](Expr x) { return Op("Size", {x}, {{"out_type", DType::kInt64}}); };
  const Expr results = size(s.y());
  const Expr count = Op("FloorDiv", {size(s.x()), Op("Maximum", {results, Scalar(results, 1)})});
  return {Spread(WithKeptDims(s, s.dy()) / Cast(count, s.x().dtype()), s.x())};
}

// Ties share alike.
Exprs Extreme(const Site& s) {
  const Expr is_chosen = Cast(Op("Equal", {s.x(), WithKeptDims(s, s.y())}), s.x().dtype());
  return {is_chosen * (WithKeptDims(s, s.dy()) / Sum(is_chosen, s.x(1), true))};
}

// The product of the other elements, found without dividing by a zero.
Exprs ReducedProduct(const Site& s) {
  const Expr x = s.x();
  const Expr is_zero = Op("Equal", {x, Scalar(x, 0)});
  const Expr zeros = Cast(is_zero, DType::kInt32);
  const Expr nonzero = Select(is_zero, Scalar(x, 1), x);
  const Expr others = Op("Prod", {nonzero, s.x(1)}, {{"keep_dims", true}}) / nonzero;
  // A single zero among the others is kept as a factor, for the second derivative.
  const Expr zero = Select(is_zero, x, Scalar(x, 0));
  const Expr other_zeros = Sum(zeros, s.x(1), true) - zeros;
  const auto has_zeros = [&](int32_t count) { return Op("Equal", {other_zeros, Int(x, count)}); };
  const Expr factor = Select(has_zeros(0), Scalar(x, 1),
                             Select(has_zeros(1), Sum(zero, s.x(1), true) - zero, Scalar(x, 0)));
  return {WithKeptDims(s, s.dy()) * Conj(Op("MulNoNan", {others, factor}))};
}

Expr SumBack(const Site& s, Expr x) {
  return Op("Cumsum", {x, s.x(1)},
            {{"exclusive", s.attrs().Bool("exclusive")}, {"reverse", !s.attrs().Bool("reverse")}});
}

// The first zero counts as a one in its own derivative. That of a later zero is zero.
Exprs RunningProduct(const Site& s) {
  const Expr x = s.x();
  const Expr is_zero = Op("Equal", {x, Scalar(x, 0)});
  const Expr zeros_so_far = Op("Cumsum", {Cast(is_zero, DType::kInt32), s.x(1)},
                               {{"reverse", s.attrs().Bool("reverse")}});
  const Expr is_first = Op("LogicalAnd", {is_zero, Op("Equal", {zeros_so_far, Int(x, 1)})});
  const Expr without = OpWith(s.attrs(), "Cumprod", {Select(is_first, Scalar(x, 1), x), s.x(1)});
  return {Select(is_first, SumBack(s, Conj(without) * s.dy()),
                 Op("DivNoNan", {SumBack(s, Conj(s.y()) * s.dy()), Conj(x)}))};
}

Expr Rows(Expr x, Expr indices) { return Op("Gather", {x, indices}); }

// A negative id belongs to no segment, and gets the zeros of one more row.
Expr RowsOrZeros(Expr x, Expr ids) {
  const Expr row_shape = Join({Ints(x, {1}), Tail(ShapeOf(x), Int(x, 1))});
  const Expr padded = Op("ConcatV2", {Op("Fill", {row_shape, Scalar(x, 0)}), x, Int(x, 0)});
  return Rows(padded, Op("Maximum", {ids + 1, Scalar(ids, 0)}));
}

Exprs SegmentExtreme(const Site& s) {
  const Expr ids = s.x(1);
  const Expr is_chosen = Cast(Op("Equal", {s.x(), RowsOrZeros(s.y(), ids)}), s.x().dtype());
  const Expr ties = Op("UnsortedSegmentSum", {is_chosen, ids, DimOf(s.y(), Int(ids, 0))});
  return {is_chosen * RowsOrZeros(Op("DivNoNan", {s.dy(), ties}), ids)};
}

Exprs SparseSegments(const Site& s, std::string_view fused) {
  return {Op(fused, {s.dy(), s.x(1), s.x(2), DimOf(s.x(), Int(s.x(), 0))})};
}

Exprs TopK(const Site& s) {
  const Expr shape = ShapeOf(s.x());
  const Expr size = Op("Size", {s.x()});
  const Expr width = DimOf(s.x(), Int(size, -1));
  const Expr row_starts = Op("Range", {Int(size, 0), size, Op("Maximum", {width, Int(size, 1)})});
  const Expr by_row = Pack({Op("Size", {row_starts}), DimOf(s.y(), Int(size, -1))});
  const Expr sources =
      Reshape(Cast(s.y(1), DType::kInt32), by_row) + Op("ExpandDims", {row_starts, Int(size, 1)});
  return {Reshape(Op("UnsortedSegmentSum", {Reshape(s.dy(), by_row), sources, size}), shape)};
}

}  // namespace

void AddReductionRules(Rules& rules) {
  rules.Add("Sum", [](const Site& s) { return Exprs{Spread(WithKeptDims(s, s.dy()), s.x())}; });
  rules.Add("Mean", Mean);
  rules.Add({"Max", "Min"}, Extreme);
  rules.Add("Prod", ReducedProduct);
  rules.Add("EuclideanNorm",
            [](const Site& s) { return Exprs{s.x() * WithKeptDims(s, s.dy() / s.y())}; });
  rules.Add("L2Loss", [](const Site& s) { return Exprs{s.x() * s.dy()}; });
  rules.Add("Cumsum", [](const Site& s) { return Exprs{SumBack(s, s.dy())}; });
  rules.Add("Cumprod", RunningProduct);
  rules.Add({"TopK", "TopKV2"}, TopK);

  rules.Add("SegmentSum", [](const Site& s) { return Exprs{Rows(s.dy(), s.x(1))}; });
  rules.Add("SegmentMean", [](const Site& s) {
    const Expr counts = Op("SegmentSum", {Op("OnesLike", {s.x()}), s.x(1)});
    return Exprs{Rows(s.dy() / counts, s.x(1))};
  });
  rules.Add("UnsortedSegmentSum", [](const Site& s) { return Exprs{RowsOrZeros(s.dy(), s.x(1))}; });
  rules.Add({"SegmentMax", "SegmentMin", "UnsortedSegmentMax", "UnsortedSegmentMin"},
            SegmentExtreme);
  for (const std::string op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    rules.Add({op, op + "WithNumSegments"},
              [fused = op + "Grad"](const Site& s) { return SparseSegments(s, fused); });
  }
}

}  // namespace partita::autodiff
