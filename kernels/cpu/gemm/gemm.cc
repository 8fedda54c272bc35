#include "kernels/cpu/gemm/gemm.h"

#include <algorithm>
#include <complex>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/try_parallel_for.h"
#include "kernels/cpu/gemm/backend_choice.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// The cost in ParallelFor's units. Floats are multiplied several times faster than memory delivers
// them.
int64_t Cost(DType dtype, const GemmShape& shape) {
  const int64_t speed = kFloatTypes.contains(dtype) ? 32 / DTypeSize(dtype) : 1;
  const int64_t multiplications =
      SaturatingMultiply(SaturatingMultiply(shape.rows, shape.columns), shape.depth);
  const int64_t operands = (shape.rows + shape.columns) * shape.depth;
  return std::min(multiplications, Shape::kMaxElements) / speed + operands;
}

}  // namespace

Contraction DenseContraction(const GemmShape& shape) {
  return {
      .rows = {{.size = shape.rows, .a = shape.transpose_a ? 1 : shape.depth, .c = shape.columns}},
      .depth = {{.size = shape.depth,
                 .a = shape.transpose_a ? shape.rows : 1,
                 .b = shape.transpose_b ? 1 : shape.columns}},
      .columns = {.size = shape.columns, .b = shape.transpose_b ? shape.depth : 1, .c = 1}};
}

absl::StatusOr<Gemm> Gemm::Create(DType dtype, const GemmShape& shape) {
  Gemm gemm;
  gemm.dtype_ = dtype;
  gemm.shape_ = shape;
  GemmShape real = shape;
  if (kComplexTypes.contains(dtype)) {
    dtype = PartDType(dtype);
    real = {.rows = shape.rows, .depth = 2 * shape.depth, .columns = 2 * shape.columns};
  }
  gemm.result_bytes_ = real.rows * real.columns * static_cast<int64_t>(DTypeSize(dtype));
  gemm.cost_ = Cost(dtype, real);
  if (real.rows == 0 || real.depth == 0 || real.columns == 0) return gemm;
  if (PrefersOneDnn(dtype, real)) gemm.onednn_ = DnnGemm::Create(real);
  if (!gemm.onednn_) {
    ASSIGN_OR_RETURN(gemm.ours_, BlockedGemm::ForMatrices(dtype, DenseContraction(real)));
  }
  return gemm;
}

absl::Status Gemm::RunReal(const KernelEnv& env, const Operands& operands) const {
  if (onednn_) {
    PollInterrupt(cost_);
    return onednn_->Run(env, operands.a, operands.b, operands.c);
  }
  ours_->Run(*env.runner, operands.a, operands.b, operands.c);
  return absl::OkStatus();
}

// A complex GEMM is a real one on (real, imaginary) pairs, once each row z of b is expanded into
// the two rows z and i * z. That takes no extra multiplications.
template <typename Real>
absl::Status Gemm::RunComplex(const KernelEnv& env, const Operands& operands) const {
  using Complex = std::complex<Real>;
  const auto [rows, depth, columns, transpose_a, transpose_b, conjugate_a, conjugate_b] = shape_;
  const auto* a = static_cast<const Complex*>(operands.a);
  const auto* b = static_cast<const Complex*>(operands.b);

  Tensor plain_a;
  if (transpose_a || conjugate_a) {
    ASSIGN_OR_RETURN(plain_a, Tensor::Allocate(*env.allocator, dtype_, {rows, depth}));
    Complex* to = plain_a.mutable_data<Complex>();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t k = 0; k < depth; ++k) {
        PollInterrupt();
        const Complex z = a[transpose_a ? k * rows + row : row * depth + k];
        *to++ = conjugate_a ? std::conj(z) : z;
      }
    }
    a = plain_a.data<Complex>();
  }

  ASSIGN_OR_RETURN(Tensor doubled_b,
                   Tensor::Allocate(*env.allocator, dtype_, {2 * depth, columns}));
  for (int64_t k = 0; k < depth; ++k) {
    Complex* to = doubled_b.mutable_data<Complex>() + 2 * k * columns;
    for (int64_t j = 0; j < columns; ++j) {
      PollInterrupt();
      const Complex stored = b[transpose_b ? j * depth + k : k * columns + j];
      const Complex z = conjugate_b ? std::conj(stored) : stored;
      to[j] = z;
      to[columns + j] = Complex(-z.imag(), z.real());
    }
  }
  return RunReal(env, {a, doubled_b.data(), operands.c});
}

absl::Status Gemm::Run(const KernelEnv& env, const Operands& operands) const {
  if (!ours_ && !onednn_) {
    InterruptibleClear(operands.c, result_bytes_);
    return absl::OkStatus();
  }
  if (dtype_ == DType::kComplex64) return RunComplex<float>(env, operands);
  if (dtype_ == DType::kComplex128) return RunComplex<double>(env, operands);
  return RunReal(env, operands);
}

absl::Status Gemm::RunBatch(const KernelEnv& env, int64_t count,
                            absl::FunctionRef<Operands(int64_t)> operands) const {
  // Each thread takes whole GEMMs, unless that would leave some threads idle.
  const int threads = env.runner->num_threads();
  if (cost_ >= kMinParallelCost && count % threads != 0 && count < 4 * threads) {
    for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(Run(env, operands(i)));
    return absl::OkStatus();
  }
  KernelEnv serial = env;
  serial.runner = &SerialRunner();
  constexpr int64_t kCallCost = 100;
  return TryParallelFor(*env.runner, count, cost_ + kCallCost,
                        [&](int64_t i) { return Run(serial, operands(i)); });
}

}  // namespace partita
