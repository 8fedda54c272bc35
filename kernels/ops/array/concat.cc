// Pack, Concat, ConcatV2, ParallelConcat, Unpack, Split and SplitV.

#include "kernels/ops/array/concat.h"

#include <algorithm>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

absl::StatusOr<Pieces> JoinedPieces(const OpContext& op, int first_input, int axis_input) {
  RETURN_IF_ERROR(op.RequireMinRank(first_input, 1));
  const Shape& first = op.shape(first_input);
  Pieces pieces = {.first_input = first_input};
  ASSIGN_OR_RETURN(pieces.axis, op.AxisInput(axis_input, first.rank()));
  for (int i = 0; i < op.num_inputs() - 1; ++i) {
    const Shape& shape = op.shape(first_input + i);
    bool fits = shape.rank() == first.rank();
    for (int axis = 0; fits && axis < first.rank(); ++axis) {
      fits = axis == pieces.axis || shape[axis] == first[axis];
    }
    if (!fits) {
      return InvalidArgument("values 0 and ", i, " have shapes ", first, " and ", shape,
                             ", which may differ only on axis ", pieces.axis);
    }
    pieces.sizes.push_back(shape[pieces.axis]);
  }
  return pieces;
}

absl::Status PackShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, PackPieces(op));
  Dims dims = op.shape(0).dims();
  dims.insert(dims.begin() + pieces.axis, op.num_inputs());
  return op.SetOutputDims(0, dims);
}

absl::Status UnpackShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, UnpackPieces(op));
  Dims dims = op.shape(0).dims();
  dims.erase(dims.begin() + pieces.axis);
  const Shape shape(dims);
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(op.SetOutput(i, shape));
  return absl::OkStatus();
}

template <FindPieces Find>
absl::Status ConcatShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, Find(op));
  Dims dims = op.shape(pieces.first_input).dims();
  dims[pieces.axis] = 0;
  for (const int64_t size : pieces.sizes)
    dims[pieces.axis] = SaturatingAdd(dims[pieces.axis], size);
  return op.SetOutputDims(0, dims);
}

template <FindPieces Find>
absl::Status SplitShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, Find(op));
  Dims dims = op.shape(pieces.first_input).dims();
  for (int i = 0; i < op.num_outputs(); ++i) {
    dims[pieces.axis] = pieces.sizes[i];
    RETURN_IF_ERROR(op.SetOutputDims(i, dims));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<StridedView> Pieces::ViewsIn(const Shape& whole) const {
  const int64_t inner = whole.Product(axis + 1, whole.rank());
  StridedView view = {.dims = {whole.Product(0, axis), 0}, .strides = {whole[axis] * inner, 1}};
  std::vector<StridedView> views;
  views.reserve(sizes.size());
  for (const int64_t size : sizes) {
    view.dims[1] = size * inner;
    views.push_back(view);
    view.offset += size * inner;
  }
  return views;
}

absl::StatusOr<Pieces> PackPieces(const OpContext& op) {
  for (int i = 1; i < op.num_inputs(); ++i) {
    if (op.shape(i) != op.shape(0)) {
      return InvalidArgument("values 0 and ", i, " must have one shape, but have ", op.shape(0),
                             " and ", op.shape(i));
    }
  }
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.attrs().Int("axis"), op.rank(0) + 1));
  return Pieces{.axis = axis, .sizes = Dims(op.num_inputs(), 1)};
}

absl::StatusOr<Pieces> ConcatPieces(const OpContext& op) {
  return JoinedPieces(op, /*first_input=*/1, /*axis_input=*/0);
}

absl::StatusOr<Pieces> ConcatV2Pieces(const OpContext& op) {
  return JoinedPieces(op, /*first_input=*/0, /*axis_input=*/op.num_inputs() - 1);
}

absl::StatusOr<Pieces> ParallelConcatPieces(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  Dims dims = op.shape(0).dims();
  dims[0] = 1;
  ASSIGN_OR_RETURN(const Shape row, Shape::Create(dims));
  for (int i = 0; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireShape(i, row));
  dims[0] = op.num_inputs();
  ASSIGN_OR_RETURN(const Shape whole, Shape::Create(dims));
  const PartialShape& declared = op.attrs().ShapeAttr("shape");
  if (!declared.Accepts(whole))
    return InvalidArgument("the values make up shape ", whole, ", and not ", declared);
  return Pieces{.axis = 0, .sizes = Dims(op.num_inputs(), 1)};
}

absl::StatusOr<Pieces> UnpackPieces(const OpContext& op) {
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.attrs().Int("axis"), op.rank(0)));
  if (op.shape(0)[axis] != op.num_outputs()) {
    return InvalidArgument("cannot unpack axis ", axis, " of shape ", op.shape(0), " into ",
                           op.num_outputs(), " tensors");
  }
  return Pieces{.axis = axis, .sizes = Dims(op.num_outputs(), 1)};
}

absl::StatusOr<Pieces> SplitPieces(const OpContext& op) {
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(0, op.rank(1)));
  const int64_t total = op.shape(1)[axis];
  const int count = op.num_outputs();
  if (total % count != 0) {
    return InvalidArgument("cannot split axis ", axis, " of shape ", op.shape(1), " into ", count,
                           " equal parts");
  }
  return Pieces{.first_input = 1, .axis = axis, .sizes = Dims(count, total / count)};
}

absl::StatusOr<Pieces> SplitVPieces(const OpContext& op) {
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(2, op.rank(0)));
  RETURN_IF_ERROR(op.RequireShape(1, {op.num_outputs()}));
  Dims sizes = Integers(op.value(1));
  const auto open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) *open = 0;
  int64_t left = op.shape(0)[axis];
  bool fits = true;
  for (const int64_t size : sizes) {
    fits = fits && size >= 0 && size <= left;
    if (fits) left -= size;
  }
  if (!fits || (open == sizes.end() && left != 0)) {
    return InvalidArgument("cannot split axis ", axis, " of shape ", op.shape(0), " into sizes ",
                           DimsToString(Integers(op.value(1))));
  }
  if (open != sizes.end()) *open = left;
  return Pieces{.axis = axis, .sizes = sizes};
}

void AddConcatOps(OpRegistry& ops) {
  ops.Add("Pack", "values: N * T -> output: T", "N: int >= 1; T: type; axis: int = 0", PackShape);
  ops.Add("Concat", "concat_dim: host int32, values: N * T -> output: T", "N: int >= 2; T: type",
          ConcatShape<ConcatPieces>);
  ops.Add("ConcatV2", "values: N * T, axis: host Tidx -> output: T",
          "N: int >= 2; T: type; Tidx: index = int32", ConcatShape<ConcatV2Pieces>);
  ops.Add("ParallelConcat", "values: N * T -> output: T", "N: int >= 1; T: type; shape: shape",
          ConcatShape<ParallelConcatPieces>);
  ops.Add("Unpack", "value: T -> output: num * T", "num: int >= 0; T: type; axis: int = 0",
          UnpackShape);
  ops.Add("Split", "split_dim: host int32, value: T -> output: num_split * T",
          "num_split: int >= 1; T: type", SplitShape<SplitPieces>);
  ops.Add("SplitV",
          "value: T, size_splits: host Tlen, split_dim: host int32 -> output: num_split * T",
          "num_split: int >= 1; T: type; Tlen: int8|index = int64", SplitShape<SplitVPieces>);

  ops.Mark({"Concat", "ConcatV2"}, kNoAliasing, OpRole::kMove);
  ops.Mark({"Pack", "Unpack", "Split", "SplitV"}, 0, OpRole::kMove);
}

}  // namespace partita
