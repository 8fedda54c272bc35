// Kernels for Svd and Qr. QR is the first step of the SVD, so it costs little to compile here.
// Eigen's decompositions are slow to compile, so every dtype is computed in double or in complex
// double.

#include "kernels/cpu/linalg/svd.h"

#include <algorithm>
#include <type_traits>

#include "kernels/cpu/linalg/eigen_core.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

// These must follow eigen_core.h.
#include "Eigen/QR"
#include "Eigen/SVD"

namespace partita {
namespace {

template <typename T>
using SvdSolver = std::conditional_t<kIsComplex<T>, Eigen::JacobiSVD<Eigen::MatrixX<T>>,
                                     Eigen::BDCSVD<Eigen::MatrixX<T>>>;

constexpr unsigned kThinVectors = Eigen::ComputeThinU | Eigen::ComputeThinV;
constexpr unsigned kFullVectors = Eigen::ComputeFullU | Eigen::ComputeFullV;

// Decomposes the first input, which is not empty. False if that is not finite.
template <typename T>
bool Decompose(const MatrixTask& task, unsigned vectors, SvdSolver<T>& solver) {
  const auto matrix = task.Load<Eigen::MatrixX<T>>(0);
  if (!matrix.allFinite()) return false;
  // Options given at run time spare an instantiation for each combination.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  solver.compute(matrix, vectors);
#pragma GCC diagnostic pop
  return solver.info() == Eigen::Success;
}

template <typename T>
void StoreIdentity(const MatrixView<T>& to) {
  for (int64_t i = 0; i < std::min(to.rows, to.columns); ++i) to(i, i) = 1;
}

template <typename T>
absl::Status Svd(const MatrixTask& task) {
  const MatrixOptions& options = task.options;
  const unsigned vectors = options.full_matrices ? kFullVectors : kThinVectors;
  SvdSolver<T> solver;
  if (task.Input<T>(0).Elements().empty()) {
    StoreIdentity(task.Output<T>(1));
    StoreIdentity(task.Output<T>(2));
  } else if (Decompose<T>(task, options.wants_vectors ? vectors : 0, solver)) {
    task.Store<T>(0, solver.singularValues());
    if (options.wants_vectors) {
      task.Store<T>(1, solver.matrixU());
      task.Store<T>(2, solver.matrixV());
    }
  } else {
    for (const int output : {0, 1, 2}) task.StoreNan<T>(output);
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status SolveWithLeastNorm(const MatrixTask& task) {
  using Matrix = Eigen::MatrixX<T>;
  if (task.Input<T>(0).Elements().empty()) return absl::OkStatus();
  SvdSolver<T> solver;
  if (!Decompose<T>(task, kThinVectors, solver)) {
    task.StoreNan<T>(0);
    return absl::OkStatus();
  }
  const Eigen::VectorXd& values = solver.singularValues();
  // Singular values below this are rounding noise, and count as zero.
  const double noise = values[0] * task.options.epsilon * static_cast<double>(values.size());
  Matrix projection(values.size(), solver.rows());
  for (int64_t i = 0; i < values.size(); ++i) {
    const double scale = values[i] > noise ? 1 / values[i] : 0;
    for (int64_t k = 0; k < solver.rows(); ++k) {
      PollInterrupt();
      projection(i, k) = scale * Conjugate(solver.matrixU()(k, i));
    }
  }
  const Matrix weights = projection * task.Load<Matrix>(1);
  task.Store<T>(0, Matrix(solver.matrixV() * weights));
  return absl::OkStatus();
}

template <typename T>
absl::Status Qr(const MatrixTask& task) {
  using Matrix = Eigen::MatrixX<T>;
  const MatrixView<T> q = task.Output<T>(0);
  StoreIdentity(q);
  if (task.Input<T>(0).Elements().empty()) return absl::OkStatus();
  const Eigen::HouseholderQR<Matrix> qr(task.Load<Matrix>(0));
  Matrix basis = Matrix::Identity(q.rows, q.columns);
  qr.householderQ().applyThisOnTheLeft(basis);
  task.Store<T>(0, basis);
  const MatrixView<T> r = task.Output<T>(1);
  for (int64_t row = 0; row < r.rows; ++row) {
    for (int64_t column = row; column < r.columns; ++column) {
      PollInterrupt();
      r(row, column) = qr.matrixQR()(row, column);
    }
  }
  return absl::OkStatus();
}

}  // namespace

MatrixFunctions LeastNormSolvers() {
  return {.float64 = SolveWithLeastNorm<double>, .complex128 = SolveWithLeastNorm<Complex128>};
}

void AddSvdKernels(KernelRegistry& kernels) {
  kernels.Add("Svd", PerMatrix({.float64 = Svd<double>, .complex128 = Svd<Complex128>}));
  kernels.Add("Qr", PerMatrix({.float64 = Qr<double>, .complex128 = Qr<Complex128>}));
}

}  // namespace partita
