// Transpose, ConjugateTranspose, BroadcastTo, Reverse, ReverseV2, ReverseSequence, Tile and Roll.

#include "kernels/ops/array/rearrange.h"

#include <algorithm>
#include <bitset>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

absl::Status TileShape(OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, TileView(op));
  Dims dims(op.rank(0));
  for (int axis = 0; axis < op.rank(0); ++axis) {
    dims[axis] = SaturatingMultiply(view.dims[2 * axis], view.dims[2 * axis + 1]);
  }
  return op.SetOutputDims(0, dims);
}

// The axes of input 0 that input 1 lists.
absl::StatusOr<Dims> DistinctAxes(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  Dims axes = Integers(op.value(1));
  std::bitset<Shape::kMaxRank> seen;
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, op.rank(0)));
    if (seen[axis]) return InvalidArgument("'", op.input_name(1), "' lists axis ", axis, " twice");
    seen[axis] = true;
  }
  return axes;
}

absl::Status RollShape(OpContext& op) {
  RETURN_IF_ERROR(RollShifts(op).status());
  return ShapeOfFirstInput(op);
}

absl::Status ReverseSequenceShape(OpContext& op) {
  const int64_t batch_axis = op.attrs().Int("batch_dim");
  const int64_t sequence_axis = op.attrs().Int("seq_dim");
  const auto is_axis = [&](int64_t axis) { return axis >= 0 && axis < op.rank(0); };
  if (!is_axis(batch_axis) || !is_axis(sequence_axis) || batch_axis == sequence_axis) {
    return InvalidArgument("batch_dim ", batch_axis, " and seq_dim ", sequence_axis,
                           " must be two different axes of shape ", op.shape(0));
  }
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[static_cast<int>(batch_axis)]}));
  return ShapeOfFirstInput(op);
}

void ReverseAxis(StridedView& view, int axis) {
  view.Narrow(axis, view.dims[axis] - 1, view.dims[axis], -1);
}

}  // namespace

absl::StatusOr<StridedView> TransposeView(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, {op.rank(0)}));
  ASSIGN_OR_RETURN(const Dims axes, DistinctAxes(op));
  const StridedView input = StridedView::Of(op.shape(0));
  StridedView view;
  for (const int64_t axis : axes) {
    view.dims.push_back(input.dims[axis]);
    view.strides.push_back(input.strides[axis]);
  }
  return view;
}

absl::StatusOr<StridedView> BroadcastToView(const OpContext& op) {
  ASSIGN_OR_RETURN(const Shape target, op.ShapeInput(1));
  return StridedView::Broadcast(op.shape(0), target);
}

absl::StatusOr<StridedView> ReverseView(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, {op.rank(0)}));
  StridedView view = StridedView::Of(op.shape(0));
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (op.value(1).data<bool>()[axis]) ReverseAxis(view, axis);
  }
  return view;
}

absl::StatusOr<StridedView> ReverseV2View(const OpContext& op) {
  StridedView view = StridedView::Of(op.shape(0));
  // TensorFlow does not check the axes of a scalar or of an empty tensor.
  if (op.rank(0) == 0 || op.shape(0).num_elements() == 0) return view;
  ASSIGN_OR_RETURN(const Dims axes, DistinctAxes(op));
  for (const int64_t axis : axes) ReverseAxis(view, static_cast<int>(axis));
  return view;
}

absl::StatusOr<StridedView> TileView(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, {op.rank(0)}));
  const Dims multiples = Integers(op.value(1));
  const StridedView input = StridedView::Of(op.shape(0));
  StridedView view;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (multiples[axis] < 0) {
      return InvalidArgument("multiples must not be negative, but are ", DimsToString(multiples));
    }
    view.dims.push_back(multiples[axis]);
    view.strides.push_back(0);
    view.dims.push_back(input.dims[axis]);
    view.strides.push_back(input.strides[axis]);
  }
  return view;
}

absl::StatusOr<Dims> RollShifts(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireShape(2, op.shape(1)));
  ASSIGN_OR_RETURN(const Dims given, op.IntsInput(1));
  Dims shifts(op.rank(0), 0);
  for (int64_t i = 0; i < std::ssize(given); ++i) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(IntegerAt(op.value(2), i), op.rank(0)));
    const int64_t size = std::max<int64_t>(op.shape(0)[axis], 1);
    shifts[axis] = (shifts[axis] + given[i] % size + size) % size;
  }
  return shifts;
}

void AddRearrangeOps(OpRegistry& ops) {
  for (const char* name : {"Transpose", "ConjugateTranspose"}) {
    ops.Add(name, "x: T, perm: host Tperm -> y: T", "T: type; Tperm: index = int32",
            ShapeOfView<TransposeView>);
  }
  ops.Add("BroadcastTo", "input: T, shape: host Tidx -> output: T", "T: type; Tidx: index = int32",
          ShapeOfView<BroadcastToView>);
  ops.Add("Reverse", "tensor: T, dims: host bool -> output: T", "T: plain|string",
          ShapeOfView<ReverseView>);
  ops.Add("ReverseV2", "tensor: T, axis: host Tidx -> output: T",
          "Tidx: index = int32; T: plain|string", ShapeOfView<ReverseV2View>);
  ops.Add("Tile", "input: T, multiples: host Tmultiples -> output: T",
          "T: type; Tmultiples: index = int32", TileShape);
  ops.Add("Roll", "input: T, shift: host Tshift, axis: host Taxis -> output: T",
          "T: type; Tshift: index; Taxis: index", RollShape);
  ops.Add("ReverseSequence", "input: T, seq_lengths: Tlen -> output: T",
          "seq_dim: int; batch_dim: int = 0; T: type; Tlen: index = int64", ReverseSequenceShape);

  ops.Mark({"Transpose"}, 0, OpRole::kTranspose);
  ops.Mark({"BroadcastTo"}, 0, OpRole::kBroadcast);
  ops.Mark({"Tile"}, 0, OpRole::kTile);
  ops.Mark({"ReverseV2"}, 0, OpRole::kMove);
}

}  // namespace partita
