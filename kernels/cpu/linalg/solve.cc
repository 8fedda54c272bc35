// Kernels for MatrixSolve, MatrixInverse, MatrixTriangularSolve, MatrixSolveLs, Lu, Cholesky and
// the determinants. Whether a matrix counts as singular depends on rounding, so float32 is computed
// in float32.

#include <cmath>

#include "kernels/cpu/linalg/eigen_core.h"
#include "kernels/cpu/linalg/per_matrix.h"
#include "kernels/cpu/linalg/svd.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

// These must follow eigen_core.h.
#include "Eigen/Cholesky"
#include "Eigen/LU"

namespace partita {
namespace {

template <typename T>
using Matrix = Eigen::MatrixX<T>;
template <typename T>
using LuFactors = Eigen::PartialPivLU<Matrix<T>>;

// The LU factors of input 0, which must not be empty.
template <typename T>
LuFactors<T> Factorize(const MatrixTask& task) {
  // Eigen's constructor would copy the matrix without polling.
  LuFactors<T> factors;
  factors.compute(task.Load<Matrix<T>>(0, task.options.adjoint));
  return factors;
}

template <typename T>
absl::Status RequireInvertible(const LuFactors<T>& factors) {
  for (int64_t i = 0; i < factors.rows(); ++i) {
    // A NaN after the first pivot gives NaNs and no error, as in TensorFlow.
    const auto pivot = std::abs(factors.matrixLU()(i, i));
    if (pivot == 0 || (i == 0 && std::isnan(pivot)))
      return InvalidArgument("the matrix is not invertible");
  }
  return absl::OkStatus();
}

// Replaces `x` by the solution, given the lower or the upper triangle.
template <typename T>
void Substitute(const Matrix<T>& triangle, bool lower, Matrix<T>& x) {
  if (lower) {
    triangle.template triangularView<Eigen::Lower>().solveInPlace(x);
  } else {
    triangle.template triangularView<Eigen::Upper>().solveInPlace(x);
  }
}

template <typename T>
absl::Status SolveFor(const MatrixTask& task, const Matrix<T>& rhs) {
  const LuFactors<T> factors = Factorize<T>(task);
  RETURN_IF_ERROR(RequireInvertible(factors));
  task.Store<T>(0, Matrix<T>(factors.solve(rhs)));
  return absl::OkStatus();
}

template <typename T>
absl::Status Solve(const MatrixTask& task) {
  return SolveFor<T>(task, task.Load<Matrix<T>>(1));
}

template <typename T>
absl::Status Invert(const MatrixTask& task) {
  const int64_t size = task.Input<T>(0).rows;
  return SolveFor<T>(task, Matrix<T>::Identity(size, size));
}

template <typename T>
absl::Status SolveTriangular(const MatrixTask& task) {
  const MatrixOptions& options = task.options;
  auto x = task.Load<Matrix<T>>(1);
  Substitute(task.Load<Matrix<T>>(0, options.adjoint), options.lower != options.adjoint, x);
  task.Store<T>(0, x);
  return absl::OkStatus();
}

template <typename T>
absl::Status Lu(const MatrixTask& task) {
  const LuFactors<T> factors = Factorize<T>(task);
  RETURN_IF_ERROR(RequireInvertible(factors));
  task.Store<T>(0, factors.matrixLU());
  for (int64_t row = 0; row < factors.rows(); ++row)
    task.Output<int64_t>(1)(factors.permutationP().indices()[row], 0) = row;
  return absl::OkStatus();
}

// The determinant is sign * exp(logarithm), so that no partial product overflows.
template <typename T>
struct LogDeterminant {
  explicit LogDeterminant(const MatrixTask& task) {
    if (task.Input<T>(0).rows == 0) return;
    const LuFactors<T> factors = Factorize<T>(task);
    sign = static_cast<T>(factors.permutationP().determinant());
    for (int64_t i = 0; i < factors.rows(); ++i) {
      const T pivot = factors.matrixLU()(i, i);
      sign *= Eigen::numext::sign(pivot);
      logarithm += std::log(static_cast<double>(std::abs(pivot)));
    }
  }

  T sign = 1;
  double logarithm = 0;
};

template <typename T>
absl::Status Determinant(const MatrixTask& task) {
  const LogDeterminant<T> determinant(task);
  task.Output<T>(0)(0, 0) = determinant.sign * static_cast<T>(std::exp(determinant.logarithm));
  return absl::OkStatus();
}

template <typename T>
absl::Status SignAndLogarithm(const MatrixTask& task) {
  const LogDeterminant<T> determinant(task);
  task.Output<T>(0)(0, 0) = determinant.sign;
  task.Output<T>(1)(0, 0) = static_cast<T>(determinant.logarithm);
  return absl::OkStatus();
}

// A matrix that is not positive definite gives a triangle of NaNs.
template <typename T>
absl::Status Cholesky(const MatrixTask& task) {
  const Eigen::LLT<Matrix<T>> factors(task.Load<Matrix<T>>(0));
  const MatrixView<T> lower = task.Output<T>(0);
  const bool is_definite = factors.info() == Eigen::Success;
  for (int64_t row = 0; row < lower.rows; ++row) {
    for (int64_t column = 0; column <= row; ++column) {
      PollInterrupt();
      lower(row, column) = is_definite ? factors.matrixLLT()(row, column) : T(NAN);
    }
  }
  return absl::OkStatus();
}

// Least squares through the smaller of the two Gram matrices.
template <typename T>
absl::Status SolveNormalEquations(const MatrixTask& task) {
  const auto regularizer = std::real(task.Input<T>(2)(0, 0));
  if (!(regularizer >= 0)) return InvalidArgument("l2_regularizer must not be negative");
  if (task.Input<T>(0).Elements().empty()) return absl::OkStatus();
  const auto matrix = task.Load<Matrix<T>>(0);
  const auto adjoint = task.Load<Matrix<T>>(0, /*adjoint=*/true);
  const bool is_tall = matrix.rows() >= matrix.cols();
  Matrix<T> gram = (is_tall ? adjoint : matrix) * (is_tall ? matrix : adjoint);
  for (int64_t i = 0; i < gram.rows(); ++i) gram(i, i) += regularizer;
  const Eigen::LLT<Matrix<T>> factors(gram);
  if (factors.info() != Eigen::Success) {
    return InvalidArgument(
        "the matrix is too close to a lower rank; raise l2_regularizer, or turn 'fast' off");
  }
  auto x = task.Load<Matrix<T>>(1);
  if (is_tall) x = Matrix<T>(adjoint * x);
  Substitute(factors.matrixLLT(), /*lower=*/true, x);
  Substitute<T>(factors.matrixLLT().adjoint(), /*lower=*/false, x);
  if (!is_tall) x = Matrix<T>(adjoint * x);
  task.Store<T>(0, x);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeLeastSquares(const OpContext& op) {
  if (!op.attrs().Bool("fast")) return PerMatrix(LeastNormSolvers())(op);
  return PerMatrix({SolveNormalEquations<float>, SolveNormalEquations<double>,
                    SolveNormalEquations<Complex128>})(op);
}

}  // namespace

void AddSolveKernels(KernelRegistry& kernels) {
  kernels.Add("MatrixSolve", PerMatrix({Solve<float>, Solve<double>, Solve<Complex128>}));
  kernels.Add("MatrixInverse", PerMatrix({Invert<float>, Invert<double>, Invert<Complex128>}));
  kernels.Add("MatrixTriangularSolve", PerMatrix({SolveTriangular<float>, SolveTriangular<double>,
                                                  SolveTriangular<Complex128>}));
  kernels.Add("MatrixSolveLs", MakeLeastSquares);
  kernels.Add("Lu", PerMatrix({Lu<float>, Lu<double>, Lu<Complex128>}));
  kernels.Add("Cholesky", PerMatrix({Cholesky<float>, Cholesky<double>, Cholesky<Complex128>}));
  kernels.Add("MatrixDeterminant",
              PerMatrix({Determinant<float>, Determinant<double>, Determinant<Complex128>}));
  kernels.Add("LogMatrixDeterminant", PerMatrix({SignAndLogarithm<float>, SignAndLogarithm<double>,
                                                 SignAndLogarithm<Complex128>}));
}

}  // namespace partita
