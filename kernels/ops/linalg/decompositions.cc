// Matrix decompositions (Cholesky, Lu, Qr, Svd and the Eig ops), solvers, inverses, determinants
// and matrix functions. The last two axes of an input are a matrix, and any before them are a
// batch.

#include <algorithm>

#include "kernels/framework/broadcast.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

Shape BatchOf(const OpContext& op, int input) { return op.shape(input).Sub(0, op.rank(input) - 2); }

// Gives the output the batch axes of input 0, followed by `dims`.
absl::Status SetBatchOutput(OpContext& op, int output, const Dims& dims) {
  return op.SetOutputDims(output, Join(BatchOf(op, 0).dims(), dims));
}

// Checks that `input` has the batch axes of input 0, followed by these rows and columns.
absl::Status RequireMatrices(const OpContext& op, int input, int64_t rows, int64_t columns) {
  const Dims wanted = Join(BatchOf(op, 0).dims(), Dims{rows, columns});
  if (op.shape(input).dims() == wanted) return absl::OkStatus();
  return InvalidArgument("input '", op.input_name(input), "' must have shape ",
                         DimsToString(wanted), ", but has shape ", op.shape(input));
}

absl::Status RequireSquare(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  if (op.shape(0)[-2] == op.shape(0)[-1]) return absl::OkStatus();
  return InvalidArgument("the matrices of '", op.input_name(0),
                         "' must be square, but it has shape ", op.shape(0));
}

absl::Status SquareShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSquare(op));
  return ShapeOfFirstInput(op);
}

absl::Status DeterminantShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSquare(op));
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(SetBatchOutput(op, i, {}));
  return absl::OkStatus();
}

absl::Status LuShape(OpContext& op) {
  RETURN_IF_ERROR(SquareShape(op));
  return SetBatchOutput(op, 1, {op.shape(0)[-1]});
}

absl::Status EigenShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSquare(op));
  RETURN_IF_ERROR(SetBatchOutput(op, 0, {op.shape(0)[-1]}));
  return op.SetOutput(1, op.attrs().Bool("compute_v") ? op.shape(0) : Shape());
}

absl::Status ComplexEigenShape(OpContext& op) {
  const bool is_double = op.dtype(0) == DType::kFloat64 || op.dtype(0) == DType::kComplex128;
  if (is_double != (op.output_dtype(0) == DType::kComplex128)) {
    return InvalidArgument("the eigenvalues of a ", op.dtype(0), " matrix are not ",
                           op.output_dtype(0));
  }
  return EigenShape(op);
}

absl::Status QrShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  const int64_t rows = op.shape(0)[-2];
  const int64_t columns = op.shape(0)[-1];
  const int64_t inner = op.attrs().Bool("full_matrices") ? rows : std::min(rows, columns);
  RETURN_IF_ERROR(SetBatchOutput(op, 0, {rows, inner}));
  return SetBatchOutput(op, 1, {inner, columns});
}

absl::Status SvdShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  const int64_t rows = op.shape(0)[-2];
  const int64_t columns = op.shape(0)[-1];
  const int64_t values = std::min(rows, columns);
  RETURN_IF_ERROR(SetBatchOutput(op, 0, {values}));
  if (!op.attrs().Bool("compute_uv")) {
    RETURN_IF_ERROR(op.SetOutput(1, Shape()));
    return op.SetOutput(2, Shape());
  }
  const bool full = op.attrs().Bool("full_matrices");
  RETURN_IF_ERROR(SetBatchOutput(op, 1, {rows, full ? rows : values}));
  return SetBatchOutput(op, 2, {columns, full ? columns : values});
}

absl::Status LeastSquaresShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  RETURN_IF_ERROR(op.RequireMinRank(1, 2));
  if (op.num_inputs() > 2) RETURN_IF_ERROR(op.RequireRank(2, 0));
  RETURN_IF_ERROR(RequireMatrices(op, 1, op.shape(0)[-2], op.shape(1)[-1]));
  return SetBatchOutput(op, 0, {op.shape(0)[-1], op.shape(1)[-1]});
}

absl::Status SolveShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSquare(op));
  return LeastSquaresShape(op);
}

// The first input has a column for each equation, and the batches broadcast.
absl::Status BroadcastSolveShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(1, 2));
  if (op.shape(1)[-2] != op.shape(0)[-1]) {
    return InvalidArgument("'rhs' must have ", op.shape(0)[-1], " rows, but has shape ",
                           op.shape(1));
  }
  ASSIGN_OR_RETURN(const Shape batch, BroadcastShapes(BatchOf(op, 0), BatchOf(op, 1)));
  return op.SetOutputDims(0, Join(batch.dims(), op.shape(1).From(op.rank(1) - 2).dims()));
}

absl::Status TriangularSolveShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSquare(op));
  return BroadcastSolveShape(op);
}

absl::Status BandedSolveShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  if (op.shape(0)[-2] == 0) return InvalidArgument("'matrix' must hold at least one band");
  return BroadcastSolveShape(op);
}

absl::Status TridiagonalSolveShape(OpContext& op) {
  if (op.attrs().Bool("perturb_singular") && !op.attrs().Bool("partial_pivoting"))
    return InvalidArgument("perturb_singular needs partial_pivoting");
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  RETURN_IF_ERROR(op.RequireMinRank(1, 2));
  RETURN_IF_ERROR(RequireMatrices(op, 0, 3, op.shape(0)[-1]));
  RETURN_IF_ERROR(RequireMatrices(op, 1, op.shape(0)[-1], op.shape(1)[-1]));
  return op.SetOutput(0, op.shape(1));
}

absl::Status TridiagonalProductShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  RETURN_IF_ERROR(op.RequireMinRank(3, 2));
  const int64_t rows = op.shape(3)[-2];
  for (const int diagonal : {0, 1, 2}) RETURN_IF_ERROR(RequireMatrices(op, diagonal, 1, rows));
  RETURN_IF_ERROR(RequireMatrices(op, 3, rows, op.shape(3)[-1]));
  return op.SetOutput(0, op.shape(3));
}

}  // namespace

void AddDecompositionsOps(OpRegistry& ops) {
  const auto add = [&](std::string_view name, std::string_view signature, std::string_view attrs,
                       ShapeRule rule) {
    ops.Add(name, signature, absl::StrCat("T: floating|complex", attrs.empty() ? "" : "; ", attrs),
            rule);
  };
  constexpr std::string_view kFunction = "input: T -> output: T";
  add("Cholesky", kFunction, "", SquareShape);
  add("MatrixInverse", kFunction, "adjoint: bool = false", SquareShape);
  add("MatrixSquareRoot", kFunction, "", SquareShape);
  ops.Add("MatrixLogarithm", kFunction, "T: complex", SquareShape);
  add("MatrixDeterminant", kFunction, "", DeterminantShape);
  add("LogMatrixDeterminant", "input: T -> sign: T, log_abs_determinant: T", "", DeterminantShape);

  add("Lu", "input: T -> lu: T, p: output_idx_type", "output_idx_type: index = int32", LuShape);
  add("Qr", "input: T -> q: T, r: T", "full_matrices: bool = false", QrShape);
  add("Svd", "input: T -> s: T, u: T, v: T", "compute_uv: bool = true; full_matrices: bool = false",
      SvdShape);
  add("SelfAdjointEigV2", "input: T -> e: T, v: T", "compute_v: bool = true", EigenShape);
  add("Eig", "input: T -> e: Tout, v: Tout", "compute_v: bool = true; Tout: complex",
      ComplexEigenShape);

  constexpr std::string_view kSolve = "matrix: T, rhs: T -> output: T";
  constexpr std::string_view kTriangle = "lower: bool = true; adjoint: bool = false";
  add("MatrixSolve", kSolve, "adjoint: bool = false", SolveShape);
  add("MatrixTriangularSolve", kSolve, kTriangle, TriangularSolveShape);
  add("BandedTriangularSolve", kSolve, kTriangle, BandedSolveShape);
  add("MatrixSolveLs", "matrix: T, rhs: T, l2_regularizer: float64 -> output: T",
      "fast: bool = true", LeastSquaresShape);
  add("TridiagonalSolve", "diagonals: T, rhs: T -> output: T",
      "partial_pivoting: bool = true; perturb_singular: bool = false", TridiagonalSolveShape);
  add("TridiagonalMatMul", "superdiag: T, maindiag: T, subdiag: T, rhs: T -> output: T", "",
      TridiagonalProductShape);
}

}  // namespace partita
