// Slice, StridedSlice, StridedSliceGrad and TensorStridedSliceUpdate.

#include "kernels/ops/array/slice.h"

#include <algorithm>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/array/rearrange.h"

namespace partita {
namespace {

// Each mask is an int64_t with one bit for each entry.
constexpr int64_t kMostSliceEntries = 64;

absl::Status StridedSliceGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, StridedSliceGradView(op));
  RETURN_IF_ERROR(op.RequireShape(4, Shape(view.dims)));
  return op.SetOutputDims(0, Integers(op.value(0)));
}

absl::Status SliceUpdateShape(OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, StridedSliceView(op));
  RETURN_IF_ERROR(AssignedView(op.shape(4), view).status());
  return ShapeOfFirstInput(op);
}

}  // namespace

absl::StatusOr<SliceSpec> SliceSpec::Of(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  RETURN_IF_ERROR(op.RequireShape(2, op.shape(1)));
  RETURN_IF_ERROR(op.RequireShape(3, op.shape(1)));
  const int64_t count = op.shape(1)[0];
  if (count > kMostSliceEntries) {
    return InvalidArgument("a slice has ", count, " entries, above the limit of ",
                           kMostSliceEntries);
  }
  const int64_t open_begins = op.attrs().Int("begin_mask");
  const int64_t open_ends = op.attrs().Int("end_mask");
  const int64_t ellipses = op.attrs().Int("ellipsis_mask");
  const int64_t new_axes = op.attrs().Int("new_axis_mask");
  const int64_t indices = op.attrs().Int("shrink_axis_mask");

  SliceSpec spec;
  bool has_ellipsis = false;
  for (int i = 0; i < count; ++i) {
    const auto is_in = [i](int64_t mask) { return ((mask >> i) & 1) != 0; };
    Entry& entry = spec.entries_.emplace_back();
    if (is_in(ellipses)) {
      if (has_ellipsis) return InvalidArgument("a slice has more than one ellipsis");
      has_ellipsis = true;
      entry.kind = Kind::kEllipsis;
    } else if (is_in(new_axes)) {
      entry.kind = Kind::kNewAxis;
    } else {
      entry.kind = is_in(indices) ? Kind::kIndex : Kind::kRange;
      if (is_in(indices) || !is_in(open_begins)) entry.begin = IntegerAt(op.value(1), i);
      if (!is_in(open_ends)) entry.end = IntegerAt(op.value(2), i);
      entry.step = IntegerAt(op.value(3), i);
      if (entry.step == 0 || (entry.step < 0 && is_in(indices))) {
        return InvalidArgument("entry ", i, " of the slice cannot have a stride of ", entry.step);
      }
    }
  }
  return spec;
}

absl::Status SliceSpec::Apply(const Entry& entry, int axis, StridedView& view) {
  const int64_t size = view.dims[axis];
  const auto from_start = [size](int64_t index) { return index < 0 ? index + size : index; };
  if (entry.kind == Kind::kIndex) {
    const int64_t index = from_start(*entry.begin);
    if (index < 0 || index >= size) {
      return InvalidArgument("slice index ", *entry.begin, " is out of bounds for an axis of size ",
                             size);
    }
    view.offset += index * view.strides[axis];
    view.dims.erase(view.dims.begin() + axis);
    view.strides.erase(view.strides.begin() + axis);
    return absl::OkStatus();
  }
  const bool is_forward = entry.step > 0;
  const int64_t low = is_forward ? 0 : -1;
  const int64_t high = is_forward ? size : size - 1;
  const auto place = [&](std::optional<int64_t> index, int64_t edge) {
    return index ? std::clamp(from_start(*index), low, high) : edge;
  };
  const int64_t first = place(entry.begin, is_forward ? low : high);
  const int64_t distance = place(entry.end, is_forward ? high : low) - first;
  const bool is_empty = is_forward ? distance <= 0 : distance >= 0;
  const int64_t count = is_empty ? 0 : distance / entry.step + (distance % entry.step != 0 ? 1 : 0);
  view.Narrow(axis, first, count, entry.step);
  return absl::OkStatus();
}

absl::StatusOr<StridedView> SliceSpec::Resolve(const Shape& shape) const {
  const auto named = static_cast<int>(std::ranges::count_if(entries_, [](const Entry& entry) {
    return entry.kind == Kind::kRange || entry.kind == Kind::kIndex;
  }));
  if (named > shape.rank()) {
    return InvalidArgument("the slice indexes ", named, " axes, but the shape is ", shape);
  }
  StridedView view = StridedView::Of(shape);
  int axis = 0;
  for (const Entry& entry : entries_) {
    if (entry.kind == Kind::kEllipsis) {
      axis += shape.rank() - named;
    } else if (entry.kind == Kind::kNewAxis) {
      view.dims.insert(view.dims.begin() + axis, 1);
      view.strides.insert(view.strides.begin() + axis, 0);
      ++axis;
    } else {
      RETURN_IF_ERROR(Apply(entry, axis, view));
      if (entry.kind == Kind::kRange) ++axis;
    }
  }
  RETURN_IF_ERROR(Shape::Create(view.dims).status());
  return view;
}

absl::StatusOr<StridedView> AssignedView(const Shape& value, const StridedView& slice) {
  const Shape target(slice.dims);
  // TensorFlow takes any value for an empty slice.
  if (target.num_elements() == 0) return StridedView::Repeat(slice.dims);
  int dropped = 0;
  while (value.rank() - dropped > target.rank() && value[dropped] == 1) ++dropped;
  return StridedView::Broadcast(value.From(dropped), target);
}

absl::StatusOr<StridedView> SliceView(const OpContext& op) {
  const Shape& shape = op.shape(0);
  RETURN_IF_ERROR(op.RequireShape(1, {shape.rank()}));
  RETURN_IF_ERROR(op.RequireShape(2, {shape.rank()}));
  const Dims begins = Integers(op.value(1));
  const Dims sizes = Integers(op.value(2));
  StridedView view = StridedView::Of(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t begin = begins[axis];
    const int64_t size = sizes[axis];
    if (begin < 0 || begin > shape[axis] || size < -1 || size > shape[axis] - begin) {
      return InvalidArgument("a slice of size ", DimsToString(sizes), " at ", DimsToString(begins),
                             " does not fit in shape ", shape);
    }
    view.Narrow(axis, begin, size == -1 ? shape[axis] - begin : size);
  }
  return view;
}

absl::StatusOr<StridedView> StridedSliceView(const OpContext& op) {
  ASSIGN_OR_RETURN(const SliceSpec spec, SliceSpec::Of(op));
  return spec.Resolve(op.shape(0));
}

absl::StatusOr<StridedView> StridedSliceGradView(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  ASSIGN_OR_RETURN(const Shape shape, op.ShapeInput(0));
  ASSIGN_OR_RETURN(const SliceSpec spec, SliceSpec::Of(op));
  return spec.Resolve(shape);
}

void AddSliceOps(OpRegistry& ops) {
  ops.Add("Slice", "input: T, begin: host Index, size: host Index -> output: T",
          "T: type; Index: index", ShapeOfView<SliceView>);
  ops.Add("StridedSlice",
          "input: T, begin: host Index, end: host Index, strides: host Index -> output: T",
          absl::StrCat("T: type; Index: int16|index; ", kSliceMaskAttrs),
          ShapeOfView<StridedSliceView>);
  const std::string attrs = absl::StrCat("T: type; Index: index; ", kSliceMaskAttrs);
  ops.Add("StridedSliceGrad",
          "shape: host Index, begin: host Index, end: host Index, strides: host Index, dy: T "
          "-> output: T",
          attrs, StridedSliceGradShape);
  ops.Add("TensorStridedSliceUpdate",
          "input: T, begin: host Index, end: host Index, strides: host Index, value: T "
          "-> output: T",
          attrs, SliceUpdateShape);

  ops.Mark({"Slice", "StridedSlice"}, 0, OpRole::kMove);
}

}  // namespace partita
