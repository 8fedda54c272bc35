// Eigen's decompositions are slow to compile, so there are only two: every dtype
// is computed in double or in complex double.

#include "Eigen/SVD"

#include <algorithm>
#include <atomic>
#include <limits>
#include <new>

#include "kernels/cpu/convert.h"
#include "kernels/cpu/families.h"

namespace partita {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

struct SvdSizes {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t values;
  // Zero if the vectors are not wanted.
  int64_t u_columns;
  int64_t v_columns;
  unsigned options;
};

template <typename T>
void StoreRowMajor(const Matrix<T>& matrix, T* to) {
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t column = 0; column < matrix.cols(); ++column) *to++ = matrix(row, column);
  }
}

template <typename T>
void StoreIdentity(int64_t rows, int64_t columns, T* to) {
  for (int64_t row = 0; row < rows && columns > 0; ++row) {
    for (int64_t column = 0; column < columns; ++column) *to++ = row == column ? 1 : 0;
  }
}

template <typename Solver, typename T>
void Decompose(const SvdSizes& sizes, const T* input, T* s, T* u, T* v) {
  if (sizes.values == 0) {
    StoreIdentity(sizes.rows, sizes.u_columns, u);
    StoreIdentity(sizes.columns, sizes.v_columns, v);
    return;
  }
  Matrix<T> matrix(sizes.rows, sizes.columns);
  for (int64_t row = 0; row < sizes.rows; ++row) {
    for (int64_t column = 0; column < sizes.columns; ++column) matrix(row, column) = *input++;
  }
  if (matrix.allFinite()) {
    // Options given at run time spare an instantiation for each combination.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const Solver solver(matrix, sizes.options);
#pragma GCC diagnostic pop
    if (solver.info() == Eigen::Success) {
      std::copy_n(solver.singularValues().data(), sizes.values, s);
      if (solver.computeU()) StoreRowMajor(solver.matrixU(), u);
      if (solver.computeV()) StoreRowMajor(solver.matrixV(), v);
      return;
    }
  }
  const T nan = std::numeric_limits<double>::quiet_NaN();
  std::fill_n(s, sizes.values, nan);
  std::fill_n(u, sizes.rows * sizes.u_columns, nan);
  std::fill_n(v, sizes.columns * sizes.v_columns, nan);
}

template <typename Solver>
absl::Status Svd(const SvdSizes& sizes, KernelContext& context) {
  using T = typename Solver::Scalar;
  ASSIGN_OR_RETURN(const Tensor input, Convert(context.env(), context.input(0), kDTypeOf<T>));
  Tensor results[3];
  for (int i = 0; i < 3; ++i) {
    ASSIGN_OR_RETURN(results[i],
                     Tensor::Zeros(context.allocator(), kDTypeOf<T>, context.output(i).shape()));
  }
  const int64_t input_size = sizes.rows * sizes.columns;
  const int64_t u_size = sizes.rows * sizes.u_columns;
  const int64_t v_size = sizes.columns * sizes.v_columns;
  // Eigen works on several copies of each matrix.
  constexpr int64_t kCopies = 8;
  const int64_t threads = std::clamp<int64_t>(sizes.count, 1, context.runner().num_threads());
  RETURN_IF_ERROR(
      context.RequireMemory(input_size + u_size + v_size, threads * kCopies * sizeof(T)));

  std::atomic<bool> out_of_memory = false;
  const int64_t cost = SaturatingMultiply(input_size, 100 * sizes.values);
  context.ParallelFor(sizes.count, cost, [&](int64_t begin, int64_t end) {
    try {
      for (int64_t i = begin; i < end; ++i) {
        Decompose<Solver>(sizes, input.data<T>() + i * input_size,
                          results[0].mutable_data<T>() + i * sizes.values,
                          results[1].mutable_data<T>() + i * u_size,
                          results[2].mutable_data<T>() + i * v_size);
      }
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  });
  if (out_of_memory) return ResourceExhausted("no memory to decompose shape ", input.shape());
  for (int i = 0; i < 3; ++i) {
    ASSIGN_OR_RETURN(context.output(i),
                     Convert(context.env(), results[i], context.output_dtype(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeSvd(const OpContext& op) {
  const Shape& shape = op.shape(0);
  SvdSizes sizes{.count = shape.Product(0, shape.rank() - 2),
                 .rows = shape[-2],
                 .columns = shape[-1],
                 .values = op.output_shape(0)[-1]};
  if (op.attrs().Bool("compute_uv")) {
    sizes.u_columns = op.output_shape(1)[-1];
    sizes.v_columns = op.output_shape(2)[-1];
    sizes.options = op.attrs().Bool("full_matrices") ? Eigen::ComputeFullU | Eigen::ComputeFullV
                                                     : Eigen::ComputeThinU | Eigen::ComputeThinV;
  } else if (sizes.values == 0) {
    sizes.count = 0;  // An empty tensor may hold any number of matrices.
  }
  if (kComplexTypes.contains(op.dtype(0))) {
    return MakeKernel(Svd<Eigen::JacobiSVD<Matrix<Complex128>>>, sizes);
  }
  return MakeKernel(Svd<Eigen::BDCSVD<Matrix<double>>>, sizes);
}

}  // namespace

void AddSvdKernels(KernelRegistry& kernels) { kernels.Add("Svd", MakeSvd); }

}  // namespace partita
