// Diag, DiagPart, MatrixBandPart, and all versions of MatrixDiag, MatrixDiagPart and MatrixSetDiag.

#include "kernels/ops/array/diagonal.h"

#include <algorithm>

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// The length of the longest of the diagonals from `lower` to `upper`.
int64_t LongestAmong(const Band& band, int64_t lower, int64_t upper) {
  const int64_t rows = band.rows + std::min<int64_t>(upper, 0);
  const int64_t columns = band.columns - std::max<int64_t>(lower, 0);
  return std::max<int64_t>(std::min(rows, columns), 0);
}

// Reads the alignment and the input `k`, which an op's first version lacks.
absl::StatusOr<Band> ReadDiagonals(const OpContext& op, int k_input) {
  Band band;
  if (op.num_inputs() <= k_input) return band;
  ASSIGN_OR_RETURN(const Dims k, op.IntsInput(k_input));
  if (k.empty() || k.size() > 2 || k.front() > k.back()) {
    return InvalidArgument("k must be one diagonal, or a lower and an upper one, but is ",
                           DimsToString(k));
  }
  band.lower = k.front();
  band.upper = k.back();
  if (op.attrs().Has("align")) {
    band.right_aligns_upper = op.attrs().String("align").starts_with("RIGHT");
    band.right_aligns_lower = op.attrs().String("align").ends_with("RIGHT");
  }
  return band;
}

absl::StatusOr<Band> BandOfFirstInput(const OpContext& op, int k_input) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  const Shape& shape = op.shape(0);
  ASSIGN_OR_RETURN(Band band, ReadDiagonals(op, k_input));
  band.batches = shape.Product(0, shape.rank() - 2);
  band.rows = shape[-2];
  band.columns = shape[-1];
  for (const int64_t diagonal : {band.lower, band.upper}) {
    if (diagonal != 0 && (diagonal <= -band.rows || diagonal >= band.columns)) {
      return InvalidArgument("matrices of shape ", shape, " have no diagonal ", diagonal);
    }
  }
  return band;
}

// A single diagonal is packed without the axis that counts them.
int PackedRank(const Band& band) { return band.count() == 1 ? 1 : 2; }

absl::StatusOr<Shape> PackedShape(const Band& band, const Shape& matrices) {
  Dims dims = matrices.Sub(0, matrices.rank() - 2).dims();
  if (PackedRank(band) == 2) dims.push_back(band.count());
  dims.push_back(band.longest());
  return Shape::Create(dims);
}

absl::Status MatrixDiagShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Band band, MatrixDiagBand(op));
  const Shape batch = op.shape(0).Sub(0, op.rank(0) - PackedRank(band));
  return op.SetOutputDims(0, Join(batch.dims(), Dims{band.rows, band.columns}));
}

absl::Status MatrixDiagPartShape(OpContext& op) {
  if (op.num_inputs() > 2) RETURN_IF_ERROR(op.RequireRank(2, 0));
  ASSIGN_OR_RETURN(const Band band, MatrixDiagPartBand(op));
  ASSIGN_OR_RETURN(const Shape packed, PackedShape(band, op.shape(0)));
  return op.SetOutput(0, packed);
}

absl::Status MatrixSetDiagShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Band band, MatrixSetDiagBand(op));
  ASSIGN_OR_RETURN(const Shape packed, PackedShape(band, op.shape(0)));
  RETURN_IF_ERROR(op.RequireShape(1, packed));
  return ShapeOfFirstInput(op);
}

absl::Status DiagShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  return op.SetOutputDims(0, Join(op.shape(0).dims(), op.shape(0).dims()));
}

absl::Status DiagPartShape(OpContext& op) {
  const Shape half = op.shape(0).Sub(0, op.rank(0) / 2);
  if (op.rank(0) == 0 || half != op.shape(0).From(half.rank())) {
    return InvalidArgument("shape ", op.shape(0), " does not consist of two equal halves");
  }
  return op.SetOutput(0, half);
}

absl::Status MatrixBandPartShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  RETURN_IF_ERROR(op.RequireScalars({1, 2}));
  for (const int input : {1, 2}) {
    const int64_t count = IntegerAt(op.value(input), 0);
    if (count > op.shape(0)[input == 1 ? -2 : -1]) {
      return InvalidArgument(op.input_name(input), " is ", count, ", too many for shape ",
                             op.shape(0));
    }
  }
  return ShapeOfFirstInput(op);
}

// Version 2 takes more inputs, and version 3 an alignment as well.
void AddVersions(OpRegistry& ops, std::string_view name, std::string_view first_signature,
                 std::string_view later_signature, ShapeRule shape_rule) {
  ops.Add(name, first_signature, "T: type", shape_rule);
  ops.Add(absl::StrCat(name, "V2"), later_signature, "T: type", shape_rule);
  ops.Add(absl::StrCat(name, "V3"), later_signature,
          "T: type; align: 'LEFT_RIGHT'|'RIGHT_LEFT'|'LEFT_LEFT'|'RIGHT_RIGHT' = 'RIGHT_LEFT'",
          shape_rule);
}

}  // namespace

int64_t Band::longest() const { return LongestAmong(*this, lower, upper); }

StridedView Band::InMatrices(int64_t diagonal) const {
  return {.dims = {batches, LongestAmong(*this, diagonal, diagonal)},
          .strides = {rows * columns, columns + 1},
          .offset = diagonal >= 0 ? diagonal : -diagonal * columns};
}

StridedView Band::InPacked(int64_t diagonal) const {
  const int64_t length = LongestAmong(*this, diagonal, diagonal);
  const bool is_right = diagonal > 0 ? right_aligns_upper : right_aligns_lower;
  return {.dims = {batches, length},
          .strides = {count() * longest(), 1},
          .offset = (upper - diagonal) * longest() + (is_right ? longest() - length : 0)};
}

absl::StatusOr<Band> MatrixDiagBand(const OpContext& op) {
  ASSIGN_OR_RETURN(Band band, ReadDiagonals(op, /*k_input=*/1));
  RETURN_IF_ERROR(op.RequireMinRank(0, PackedRank(band)));
  const Shape& packed = op.shape(0);
  if (band.count() > 1 && packed[-2] != band.count()) {
    return InvalidArgument("k names ", band.count(), " diagonals, but they have shape ", packed);
  }
  band.batches = packed.Product(0, packed.rank() - PackedRank(band));

  constexpr int64_t kInferred = -1;
  int64_t rows = kInferred;
  int64_t columns = kInferred;
  if (op.num_inputs() > 1) {
    RETURN_IF_ERROR(op.RequireScalars({2, 3, 4}));
    rows = IntegerAt(op.value(2), 0);
    columns = IntegerAt(op.value(3), 0);
  }
  const int64_t least_rows = packed[-1] - std::min<int64_t>(band.upper, 0);
  const int64_t least_columns = packed[-1] + std::max<int64_t>(band.lower, 0);
  if (rows == kInferred && columns == kInferred) {
    band.rows = band.columns = std::max(least_rows, least_columns);
  } else {
    band.rows = rows == kInferred ? least_rows : rows;
    band.columns = columns == kInferred ? least_columns : columns;
  }
  if (band.rows < least_rows || band.columns < least_columns || band.longest() != packed[-1]) {
    return InvalidArgument("diagonals ", band.lower, " to ", band.upper, " of length ", packed[-1],
                           " do not fit a matrix of shape [", band.rows, ",", band.columns, "]");
  }
  return band;
}

absl::StatusOr<Band> MatrixDiagPartBand(const OpContext& op) {
  return BandOfFirstInput(op, /*k_input=*/1);
}

absl::StatusOr<Band> MatrixSetDiagBand(const OpContext& op) {
  return BandOfFirstInput(op, /*k_input=*/2);
}

absl::StatusOr<Band> DiagBand(const OpContext& op) {
  const int64_t size = op.shape(0).num_elements();
  return Band{.rows = size, .columns = size};
}

absl::StatusOr<Band> DiagPartBand(const OpContext& op) {
  const int64_t size = op.shape(0).Product(0, op.rank(0) / 2);
  return Band{.rows = size, .columns = size};
}

void AddDiagonalOps(OpRegistry& ops) {
  AddVersions(ops, "MatrixDiag", "diagonal: T -> output: T",
              "diagonal: T, k: host int32, num_rows: host int32, num_cols: host int32, "
              "padding_value: T -> output: T",
              MatrixDiagShape);
  AddVersions(ops, "MatrixDiagPart", "input: T -> diagonal: T",
              "input: T, k: host int32, padding_value: T -> diagonal: T", MatrixDiagPartShape);
  AddVersions(ops, "MatrixSetDiag", "input: T, diagonal: T -> output: T",
              "input: T, diagonal: T, k: host int32 -> output: T", MatrixSetDiagShape);
  ops.Add("Diag", "diagonal: T -> output: T", "T: floating|complex|index", DiagShape);
  ops.Add("DiagPart", "input: T -> diagonal: T", "T: floating|complex|index", DiagPartShape);
  ops.Add("MatrixBandPart", "input: T, num_lower: host Tindex, num_upper: host Tindex -> band: T",
          "T: type; Tindex: index = int64", MatrixBandPartShape, kInPlace);
}

}  // namespace partita
