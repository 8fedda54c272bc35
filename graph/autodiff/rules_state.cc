// Gradient rules for variables and lists. A handle's gradient is a dense tensor in the shape of the
// variable's value. A list's gradient is a list, in which an item that was never set is zero.

#include "graph/autodiff/rules.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Exprs GatherFromVariable(const GradContext& ctx) {
  const Expr shape = ShapeOf(ctx.x());
  if (ctx.attrs().Int("batch_dims") == 0)
    return {Op("UnsortedSegmentSum", {ctx.dy(), ctx.x(1), Op("Gather", {shape, Int(shape, 0)})})};
  const Expr size = Op("Prod", {shape, Int(shape, 0)});
  const Expr positions = Reshape(Range(Int(size, 0), size), shape);
  const auto axis = static_cast<int32_t>(ctx.attrs().Int("batch_dims"));
  const Expr sources = ctx.WithSameAttrs("GatherV2", {positions, ctx.x(1), Int(size, axis)});
  return {Reshape(Op("UnsortedSegmentSum", {ctx.dy(), sources, size}), shape)};
}

Expr AnyShape(Expr beside) { return Int(beside, -1); }
Expr RowShape(Expr x) { return SliceFrom(ShapeOf(x), Int(x, 1)); }
Expr Length(Expr list) { return Op("TensorListLength", {list}); }

Expr ZeroListLike(const GradContext& ctx) {
  return ctx.WithSameAttrs("TensorListReserve", {AnyShape(ctx.x()), Length(ctx.x())});
}

Exprs PushBack(const GradContext& ctx) {
  return ctx.builder()
      .Add("TensorListPopBack", Exprs{ctx.dy(), ShapeOf(ctx.x(1))}, ctx.attrs())
      .all();
}

Exprs PopBack(const GradContext& ctx) {
  const Expr rest =
      ctx.has_dy(0) ? ctx.dy(0)
                    : ctx.WithSameAttrs("TensorListReserve", {AnyShape(ctx.x()), Length(ctx.y(0))});
  return {Op("TensorListPushBack", {rest, ctx.dy(1)})};
}

Exprs SetItem(const GradContext& ctx) {
  const Expr item = ctx.x(2);
  Expr rest = Op("TensorListSetItem", {ctx.dy(), ctx.x(1), Zeros(item, item.dtype())});
  if (ctx.attrs().Bool("resize_if_index_out_of_bounds"))
    rest = Op("TensorListResize", {rest, Length(ctx.x())});
  return {rest, {}, ctx.WithSameAttrs("TensorListGetItem", {ctx.dy(), ctx.x(1), ShapeOf(item)})};
}

Exprs Scatter(const GradContext& ctx) {
  return {ctx.WithSameAttrs("TensorListGather", {ctx.dy(), ctx.x(1), RowShape(ctx.x())})};
}

Exprs ScatterInto(const GradContext& ctx) {
  const Expr rows = ctx.x(1);
  const Expr rest =
      Op("TensorListScatterIntoExistingList", {ctx.dy(), Zeros(rows, rows.dtype()), ctx.x(2)});
  return {Op("TensorListResize", {rest, Length(ctx.x())}),
          ctx.WithSameAttrs("TensorListGather", {ctx.dy(), ctx.x(2), RowShape(rows)})};
}

// An index may come twice, so the rows are summed first.
Exprs GatherItems(const GradContext& ctx) {
  const Expr rows = Op("UnsortedSegmentSum", {ctx.dy(), ctx.x(1), Length(ctx.x())});
  return {Op("TensorListFromTensor", {rows, AnyShape(rows)})};
}

void AddListRules(GradientRegistry& rules) {
  rules.Add("TensorListPushBack", PushBack);
  rules.Add("TensorListPopBack", PopBack);
  rules.Add("TensorListSetItem", SetItem);
  rules.Add("TensorListGetItem", [](const GradContext& ctx) {
    return Exprs{Op("TensorListSetItem", {ZeroListLike(ctx), ctx.x(1), ctx.dy()})};
  });
  rules.Add("TensorListFromTensor", [](const GradContext& ctx) {
    return Exprs{ctx.WithSameAttrs("TensorListStack", {ctx.dy(), RowShape(ctx.x())})};
  });
  rules.Add("TensorListStack", [](const GradContext& ctx) {
    return Exprs{Op("TensorListFromTensor", {ctx.dy(), AnyShape(ctx.x())})};
  });
  rules.Add({"TensorListScatter", "TensorListScatterV2"}, Scatter);
  rules.Add("TensorListScatterIntoExistingList", ScatterInto);
  rules.Add("TensorListGather", GatherItems);
  rules.Add("TensorListResize", [](const GradContext& ctx) {
    return Exprs{Op("TensorListResize", {ctx.dy(), Length(ctx.x())})};
  });
  rules.Add({"TensorListConcat", "TensorListConcatV2"}, [](const GradContext& ctx) {
    return Exprs{Op("TensorListSplit", {ctx.dy(), AnyShape(ctx.x()), ctx.y(1)})};
  });
}

}  // namespace

void AddStateRules(GradientRegistry& rules) {
  rules.Add("ReadVariableOp", [](const GradContext& ctx) { return Exprs{ctx.dy()}; });
  rules.Add("ResourceGather", GatherFromVariable);
  rules.Add("ResourceGatherNd", [](const GradContext& ctx) {
    return Exprs{Op("ScatterNd", {ctx.x(1), ctx.dy(), Cast(ShapeOf(ctx.x()), ctx.x(1).dtype())})};
  });
  rules.AddConstant({"LookupTableFindV2"});
  AddListRules(rules);
}

}  // namespace partita::autodiff
