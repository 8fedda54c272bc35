// Kernels for BandedTriangularSolve, TridiagonalSolve and TridiagonalMatMul, whose matrices are
// given by a few diagonals.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/cpu/linalg/per_matrix.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

template <typename T, typename Element>
void AddMultiple(T factor, std::span<Element> from, std::span<T> to) {
  PollInterrupt(4 * std::ssize(to));
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

template <typename T>
void Divide(std::span<T> row, T divisor) {
  PollInterrupt(4 * std::ssize(row));
  for (T& element : row) element /= divisor;
}

// Copies the right-hand side to the output, which is then solved in place.
template <typename T>
MatrixView<T> StartSolution(const MatrixTask& task) {
  std::ranges::copy(task.Input<T>(1).Elements(), task.Output<T>(0).data);
  return task.Output<T>(0);
}

// Column i of `bands` holds row i of the matrix, from right to left.
template <typename T>
absl::Status SolveBanded(const MatrixTask& task) {
  const MatrixOptions& options = task.options;
  const MatrixView<const T> bands = task.Input<T>(0);
  const int64_t diagonal = options.lower ? 0 : bands.rows - 1;
  const auto element = [&](int64_t row, int64_t column) {
    return options.adjoint ? Conjugate(bands(diagonal + column - row, column))
                           : bands(diagonal + row - column, row);
  };
  const MatrixView<T> x = StartSolution<T>(task);
  const bool descends = options.lower != options.adjoint;
  for (int64_t solved = 0; solved < x.rows; ++solved) {
    const int64_t row = descends ? solved : x.rows - 1 - solved;
    for (int64_t distance = 1; distance < bands.rows && distance <= solved; ++distance) {
      const int64_t known = descends ? row - distance : row + distance;
      AddMultiple(-element(row, known), x.Row(known), x.Row(row));
    }
    if (element(row, row) == T(0)) return InvalidArgument("the matrix is not invertible");
    Divide(x.Row(row), element(row, row));
  }
  return absl::OkStatus();
}

// A row of an upper triangular matrix, from its diagonal on. The third element is the fill-in from
// exchanging rows.
template <typename T>
using UpperRow = std::array<T, 3>;

// Gaussian elimination of the subdiagonal. The same row operations are applied to `x`.
template <typename T>
std::vector<UpperRow<T>> Eliminate(const MatrixTask& task, const MatrixView<T>& x) {
  const MatrixView<const T> diagonals = task.Input<T>(0);
  const auto right_of = [&](int64_t row) { return row + 1 < x.rows ? diagonals(0, row) : T(0); };
  std::vector<UpperRow<T>> upper(x.rows);
  upper[0] = {diagonals(1, 0), right_of(0), 0};
  for (int64_t row = 1; row < x.rows; ++row) {
    UpperRow<T>& pivot = upper[row - 1];
    UpperRow<T> next = {diagonals(2, row), diagonals(1, row), right_of(row)};
    if (task.options.partial_pivoting && std::abs(next[0]) > std::abs(pivot[0])) {
      std::swap(pivot, next);
      std::ranges::swap_ranges(x.Row(row - 1), x.Row(row));
    }
    const T factor = next[0] == T(0) ? T(0) : next[0] / pivot[0];
    upper[row] = {next[1] - factor * pivot[1], next[2] - factor * pivot[2], 0};
    AddMultiple(-factor, x.Row(row - 1), x.Row(row));
  }
  return upper;
}

template <typename Range>
double LargestMagnitude(const Range& elements) {
  double largest = 0;
  for (const auto element : elements) largest = std::max<double>(largest, std::abs(element));
  return largest;
}

// Moves a pivot away from zero until `row` can be divided by it.
template <typename T>
T Perturb(T pivot, double step, std::span<T> row) {
  using Real = decltype(std::abs(pivot));
  constexpr double kTiny = std::numeric_limits<Real>::min();
  const double least = std::min(LargestMagnitude(row) * kTiny, 1.0);
  step = std::copysign(std::max(step, kTiny), std::real(pivot));
  for (; pivot == T(0) || std::abs(pivot) < least; step *= 2) pivot += static_cast<Real>(step);
  return pivot;
}

// A singular matrix gives NaNs, unless it is to be perturbed.
template <typename T>
absl::Status SolveTridiagonal(const MatrixTask& task) {
  const MatrixView<T> x = StartSolution<T>(task);
  const std::vector<UpperRow<T>> upper = Eliminate(task, x);
  double perturbation = 0;
  if (task.options.perturb_singular) {
    for (const UpperRow<T>& row : upper)
      perturbation = std::max(perturbation, task.options.epsilon * LargestMagnitude(row));
  }
  for (int64_t row = x.rows - 1; row >= 0; --row) {
    for (int64_t k = 1; k <= 2 && row + k < x.rows; ++k)
      AddMultiple(-upper[row][k], x.Row(row + k), x.Row(row));
    T pivot = upper[row][0];
    if (task.options.perturb_singular) pivot = Perturb(pivot, perturbation, x.Row(row));
    if (pivot == T(0)) {
      task.StoreNan<T>(0);
      break;
    }
    Divide(x.Row(row), pivot);
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status MultiplyTridiagonal(const MatrixTask& task) {
  const MatrixView<const T> rhs = task.Input<T>(3);
  const MatrixView<T> product = task.Output<T>(0);
  for (int64_t row = 0; row < rhs.rows; ++row) {
    // The inputs are the diagonals above, on and below the main one.
    for (const int diagonal : {0, 1, 2}) {
      const int64_t column = row + 1 - diagonal;
      if (column < 0 || column >= rhs.rows) continue;
      AddMultiple(task.Input<T>(diagonal)(0, row), rhs.Row(column), product.Row(row));
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddBandedKernels(KernelRegistry& kernels) {
  kernels.Add("BandedTriangularSolve",
              PerMatrix({SolveBanded<float>, SolveBanded<double>, SolveBanded<Complex128>}));
  kernels.Add("TridiagonalSolve", PerMatrix({SolveTridiagonal<float>, SolveTridiagonal<double>,
                                             SolveTridiagonal<Complex128>}));
  kernels.Add("TridiagonalMatMul",
              PerMatrix({MultiplyTridiagonal<float>, MultiplyTridiagonal<double>,
                         MultiplyTridiagonal<Complex128>}));
}

}  // namespace partita
