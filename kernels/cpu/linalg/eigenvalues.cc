// Kernels for SelfAdjointEigV2 and Eig, and for MatrixSquareRoot and MatrixLogarithm, which use the
// Schur form. Every dtype is computed in double or in complex double.

#include <cmath>
#include <type_traits>

#include "kernels/cpu/linalg/eigen_core.h"
#include "kernels/cpu/linalg/per_matrix.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

// These must follow eigen_core.h.
#include "Eigen/Eigenvalues"

namespace partita {
namespace {

using ComplexMatrix = Eigen::MatrixXcd;

template <typename Result, typename Solver>
absl::Status StoreEigenpairs(const MatrixTask& task, const Solver& solver) {
  if (solver.info() != Eigen::Success)
    return InvalidArgument("the eigenvalues did not converge; the matrix may not be finite");
  task.Store<Result>(0, solver.eigenvalues());
  if (task.options.wants_vectors) task.Store<Result>(1, solver.eigenvectors());
  return absl::OkStatus();
}

template <typename T>
absl::Status SelfAdjointEigenpairs(const MatrixTask& task) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixX<T>> solver(
      task.Load<Eigen::MatrixX<T>>(0),
      task.options.wants_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  return StoreEigenpairs<T>(task, solver);
}

// The real solver keeps real eigenvalues real, and the others in conjugate pairs.
template <typename T>
absl::Status Eigenpairs(const MatrixTask& task) {
  using Solver = std::conditional_t<kIsComplex<T>, Eigen::ComplexEigenSolver<ComplexMatrix>,
                                    Eigen::EigenSolver<Eigen::MatrixXd>>;
  const Solver solver(task.Load<Eigen::MatrixX<T>>(0), task.options.wants_vectors);
  return StoreEigenpairs<Complex128>(task, solver);
}

ComplexMatrix Product(const ComplexMatrix& a, const ComplexMatrix& b) { return a * b; }

// These two take and give upper triangular matrices.
ComplexMatrix TriangularRoot(const ComplexMatrix& triangle) {
  ComplexMatrix root = triangle;
  for (int64_t column = 0; column < root.cols(); ++column) {
    root(column, column) = std::sqrt(root(column, column));
    for (int64_t row = column - 1; row >= 0; --row) {
      PollInterrupt(4 * row);
      // Two eigenvalues of zero would give 0 / 0.
      if (root(row, column) == 0.0) continue;
      const Complex128 element = root(row, column) /= root(row, row) + root(column, column);
      for (int64_t above = 0; above < row; ++above)
        root(above, column) -= root(above, row) * element;
    }
  }
  return root;
}

// Inverse scaling and squaring: each square root halves the logarithm, until the series of log(1 +
// x) converges quickly.
ComplexMatrix TriangularLogarithm(const ComplexMatrix& triangle) {
  constexpr double kNearIdentity = 0.125;
  constexpr int kTerms = 17;
  // Enough to bring any finite logarithm below one.
  constexpr int kMostRoots = std::numeric_limits<double>::max_exponent;
  const int64_t size = triangle.rows();
  if ((triangle.diagonal().array() == 0.0).any()) return ComplexMatrix::Constant(size, size, NAN);
  const ComplexMatrix identity = ComplexMatrix::Identity(size, size);
  ComplexMatrix root = triangle;
  int roots = 0;
  for (; roots < kMostRoots && (root - identity).norm() > kNearIdentity; ++roots)
    root = TriangularRoot(root);
  const ComplexMatrix x = root - identity;
  ComplexMatrix series = ComplexMatrix::Zero(size, size);
  for (int term = kTerms; term > 0; --term)
    series = Product(x, identity / static_cast<double>(term) - series);
  return series * std::ldexp(1.0, roots);
}

// If the matrix is u t u* with t triangular, a function of it is u f(t) u*.
ComplexMatrix ThroughSchurForm(const ComplexMatrix& matrix,
                               ComplexMatrix (*function)(const ComplexMatrix&)) {
  const Eigen::ComplexSchur<ComplexMatrix> schur(matrix);
  if (schur.info() != Eigen::Success)
    return ComplexMatrix::Constant(matrix.rows(), matrix.cols(), NAN);
  return Product(Product(schur.matrixU(), function(schur.matrixT())), schur.matrixU().adjoint());
}

template <ComplexMatrix (*kFunction)(const ComplexMatrix&)>
absl::Status ComplexFunction(const MatrixTask& task) {
  task.Store<Complex128>(0, ThroughSchurForm(task.Load<ComplexMatrix>(0), kFunction));
  return absl::OkStatus();
}

// A matrix with a negative eigenvalue has no real principal root, and gives NaNs.
absl::Status RealRoot(const MatrixTask& task) {
  const ComplexMatrix root =
      ThroughSchurForm(task.Load<Eigen::MatrixXd>(0).cast<Complex128>(), TriangularRoot);
  // Rounding may move an eigenvalue of zero by epsilon, and so its root by this.
  const double noise = 4 * std::sqrt(task.options.epsilon) * root.norm();
  if (root.imag().norm() <= noise) {
    task.Store<double>(0, root.real());
  } else {
    task.StoreNan<double>(0);
  }
  return absl::OkStatus();
}

}  // namespace

void AddEigenvaluesKernels(KernelRegistry& kernels) {
  kernels.Add("SelfAdjointEigV2", PerMatrix({.float64 = SelfAdjointEigenpairs<double>,
                                             .complex128 = SelfAdjointEigenpairs<Complex128>}));
  kernels.Add("Eig",
              PerMatrix({.float64 = Eigenpairs<double>, .complex128 = Eigenpairs<Complex128>}));
  kernels.Add("MatrixSquareRoot",
              PerMatrix({.float64 = RealRoot, .complex128 = ComplexFunction<TriangularRoot>}));
  kernels.Add("MatrixLogarithm", PerMatrix({.complex128 = ComplexFunction<TriangularLogarithm>}));
}

}  // namespace partita
