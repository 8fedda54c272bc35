// The common driver of the linear algebra kernels. It handles batching, broadcasting, dtypes and
// threads, so that a kernel is a function of single matrices.

#ifndef PARTITA_KERNELS_CPU_LINALG_PER_MATRIX_H_
#define PARTITA_KERNELS_CPU_LINALG_PER_MATRIX_H_

#include <algorithm>
#include <complex>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {

// A dense, row-major matrix. A vector has one column, and a scalar one element.
template <typename T>
struct MatrixView {
  T& operator()(int64_t row, int64_t column) const { return data[row * columns + column]; }
  std::span<T> Row(int64_t row) const { return {&(*this)(row, 0), static_cast<size_t>(columns)}; }
  std::span<T> Elements() const { return {data, static_cast<size_t>(rows * columns)}; }

  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
};

// Unlike std::conj, this keeps a real number real.
template <typename T>
T Conjugate(T value) {
  if constexpr (kIsComplex<T>) return std::conj(value);
  return value;
}

// The attributes of the op. Those that it lacks are false.
struct MatrixOptions {
  bool adjoint = false;
  bool lower = false;
  bool full_matrices = false;
  bool wants_vectors = false;
  bool partial_pivoting = false;
  bool perturb_singular = false;
  // The machine epsilon of the op's own dtype, which may be narrower than the one computed in.
  double epsilon = 0;
};

// The matrices at one position of the batch. Inputs and outputs have the dtype
// that the function computes in, except that an output of integers is int64 and
// a complex one complex128. Outputs start as zero.
class MatrixTask {
 public:
  static constexpr int kMaxOperands = 4;
  template <typename Void>
  struct Operand {
    Void* data = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
  };

  template <typename T>
  MatrixView<const T> Input(int i) const {
    return {static_cast<const T*>(inputs[i].data), inputs[i].rows, inputs[i].columns};
  }
  template <typename T>
  MatrixView<T> Output(int i) const {
    return {static_cast<T*>(outputs[i].data), outputs[i].rows, outputs[i].columns};
  }

  // Copies an input, or its adjoint, to an Eigen matrix. These plain loops
  // compile much faster than Eigen's expressions.
  template <typename Matrix>
  Matrix Load(int i, bool adjoint = false) const {
    const auto from = Input<typename Matrix::Scalar>(i);
    Matrix matrix(adjoint ? from.columns : from.rows, adjoint ? from.rows : from.columns);
    for (int64_t row = 0; row < from.rows && from.columns > 0; ++row) {
      PollInterrupt(16 * from.columns);
      for (int64_t column = 0; column < from.columns; ++column) {
        if (adjoint) {
          matrix(column, row) = Conjugate(from(row, column));
        } else {
          matrix(row, column) = from(row, column);
        }
      }
    }
    return matrix;
  }

  // Fills an output from the top left corner of an Eigen matrix.
  template <typename T, typename Matrix>
  void Store(int i, const Matrix& matrix) const {
    const MatrixView<T> to = Output<T>(i);
    for (int64_t row = 0; row < to.rows && to.columns > 0; ++row) {
      PollInterrupt(16 * to.columns);
      for (int64_t column = 0; column < to.columns; ++column) to(row, column) = matrix(row, column);
    }
  }

  template <typename T>
  void StoreNan(int i) const {
    std::ranges::fill(Output<T>(i).Elements(), T(std::numeric_limits<float>::quiet_NaN()));
  }

  // The cost that each view of this thread's matrices reports to PollInterrupt; see eigen_core.h.
  static constinit inline thread_local int64_t step_cost = 0;

  MatrixOptions options;
  Operand<const void> inputs[kMaxOperands];
  Operand<void> outputs[kMaxOperands];
};

// Computes the outputs for one position of the batch. It must poll for an interrupt, may throw
// std::bad_alloc, and may use several times the memory of its operands. Its inputs may be empty,
// but it is not called if all of its outputs are.
using MatrixFunction = absl::Status (*)(const MatrixTask& task);

// One function for each dtype to compute in. Each op uses the first that can
// hold its elements, and the last is required.
struct MatrixFunctions {
  MatrixFunction float32 = nullptr;
  MatrixFunction float64 = nullptr;
  MatrixFunction complex128 = nullptr;
};

// The inputs' batches broadcast, and so does an input that is a scalar.
KernelFactory PerMatrix(const MatrixFunctions& functions);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LINALG_PER_MATRIX_H_
