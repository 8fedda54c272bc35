// Variables and lists. A handle's gradient is a dense tensor like the variable's
// value, and a list's is a list, in which an item that was never set is zero.

#include "graph/autodiff/rules.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

Exprs GatherFromVariable(const Site& s) {
  const Expr shape = ShapeOf(s.x());
  if (s.attrs().Int("batch_dims") == 0)
    return {Op("UnsortedSegmentSum", {s.dy(), s.x(1), Op("Gather", {shape, Int(shape, 0)})})};
  const Expr size = Op("Prod", {shape, Int(shape, 0)});
  const Expr positions = Reshape(Range(Int(size, 0), size), shape);
  const auto axis = static_cast<int32_t>(s.attrs().Int("batch_dims"));
  const Expr sources = s.Like("GatherV2", {positions, s.x(1), Int(size, axis)});
  return {Reshape(Op("UnsortedSegmentSum", {s.dy(), sources, size}), shape)};
}

Expr AnyShape(Expr beside) { return Int(beside, -1); }
Expr RowShape(Expr x) { return Tail(ShapeOf(x), Int(x, 1)); }
Expr Length(Expr list) { return Op("TensorListLength", {list}); }

Expr ZeroListLike(const Site& s) {
  return s.Like("TensorListReserve", {AnyShape(s.x()), Length(s.x())});
}

Exprs PushBack(const Site& s) {
  return s.builder().Add("TensorListPopBack", Exprs{s.dy(), ShapeOf(s.x(1))}, s.attrs()).all();
}

Exprs PopBack(const Site& s) {
  const Expr rest =
      s.has_dy(0) ? s.dy(0) : s.Like("TensorListReserve", {AnyShape(s.x()), Length(s.y(0))});
  return {Op("TensorListPushBack", {rest, s.dy(1)})};
}

Exprs SetItem(const Site& s) {
  const Expr item = s.x(2);
  Expr rest = Op("TensorListSetItem", {s.dy(), s.x(1), Zeros(item, item.dtype())});
  if (s.attrs().Bool("resize_if_index_out_of_bounds"))
    rest = Op("TensorListResize", {rest, Length(s.x())});
  return {rest, {}, s.Like("TensorListGetItem", {s.dy(), s.x(1), ShapeOf(item)})};
}

Exprs Scatter(const Site& s) {
  return {s.Like("TensorListGather", {s.dy(), s.x(1), RowShape(s.x())})};
}

Exprs ScatterInto(const Site& s) {
  const Expr rows = s.x(1);
  const Expr rest =
      Op("TensorListScatterIntoExistingList", {s.dy(), Zeros(rows, rows.dtype()), s.x(2)});
  return {Op("TensorListResize", {rest, Length(s.x())}),
          s.Like("TensorListGather", {s.dy(), s.x(2), RowShape(rows)})};
}

// An index may come twice, so the rows are summed first.
Exprs GatherItems(const Site& s) {
  const Expr rows = Op("UnsortedSegmentSum", {s.dy(), s.x(1), Length(s.x())});
  return {Op("TensorListFromTensor", {rows, AnyShape(rows)})};
}

void AddListRules(Rules& rules) {
  rules.Add("TensorListPushBack", PushBack);
  rules.Add("TensorListPopBack", PopBack);
  rules.Add("TensorListSetItem", SetItem);
  rules.Add("TensorListGetItem", [](const Site& s) {
    return Exprs{Op("TensorListSetItem", {ZeroListLike(s), s.x(1), s.dy()})};
  });
  rules.Add("TensorListFromTensor", [](const Site& s) {
    return Exprs{s.Like("TensorListStack", {s.dy(), RowShape(s.x())})};
  });
  rules.Add("TensorListStack", [](const Site& s) {
    return Exprs{Op("TensorListFromTensor", {s.dy(), AnyShape(s.x())})};
  });
  rules.Add({"TensorListScatter", "TensorListScatterV2"}, Scatter);
  rules.Add("TensorListScatterIntoExistingList", ScatterInto);
  rules.Add("TensorListGather", GatherItems);
  rules.Add("TensorListResize",
            [](const Site& s) { return Exprs{Op("TensorListResize", {s.dy(), Length(s.x())})}; });
  rules.Add({"TensorListConcat", "TensorListConcatV2"}, [](const Site& s) {
    return Exprs{Op("TensorListSplit", {s.dy(), AnyShape(s.x()), s.y(1)})};
  });
}

}  // namespace

void AddStateRules(Rules& rules) {
  rules.Add("ReadVariableOp", [](const Site& s) { return Exprs{s.dy()}; });
  rules.Add("ResourceGather", GatherFromVariable);
  rules.Add("ResourceGatherNd", [](const Site& s) {
    return Exprs{Op("ScatterNd", {s.x(1), s.dy(), Cast(ShapeOf(s.x()), s.x(1).dtype())})};
  });
  rules.AddConstant({"LookupTableFindV2"});
  AddListRules(rules);
}

}  // namespace partita::autodiff
