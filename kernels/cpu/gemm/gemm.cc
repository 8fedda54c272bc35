#include "kernels/cpu/gemm/gemm.h"

#include <algorithm>
#include <complex>
#include <mutex>

#include "kernels/cpu/common/interruptible_copy.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Threads split a product at multiples of these, so that they get whole tiles.
constexpr int64_t kRowMultiple = 6;
constexpr int64_t kColumnMultiple = 64;

int64_t Multiplications(const ProductShape& shape) {
  return SaturatingMultiply(SaturatingMultiply(shape.rows, shape.columns), shape.depth);
}

// oneDNN takes microseconds to start. It makes up for that on large products, and
// sooner where b has to be transposed, but never on a vector.
bool SuitsDnn(const ProductShape& shape) {
  const int64_t least_work = shape.transpose_b ? 1 << 19 : 1 << 22;
  return shape.rows > 1 && shape.columns > 1 && Multiplications(shape) >= least_work;
}

// In ParallelFor's units. A product of floats multiplies several times faster
// than memory delivers its operands.
int64_t Cost(DType dtype, const ProductShape& shape) {
  const int64_t speed = kFloatTypes.contains(dtype) ? 32 / DTypeSize(dtype) : 1;
  const int64_t operands = (shape.rows + shape.columns) * shape.depth;
  return std::min(Multiplications(shape), Shape::kMaxElements) / speed + operands;
}

BlockProduct DenseBlock(const ProductShape& shape) {
  return {.rows = shape.rows,
          .depth = shape.depth,
          .columns = shape.columns,
          .a_row_stride = shape.transpose_a ? 1 : shape.depth,
          .a_depth_stride = shape.transpose_a ? shape.rows : 1,
          .b_depth_stride = shape.transpose_b ? 1 : shape.columns,
          .b_column_stride = shape.transpose_b ? shape.depth : 1,
          .c_row_stride = shape.columns,
          .accumulate = false};
}

Contraction AsContraction(const BlockProduct& block) {
  return {.rows = {{.size = block.rows, .a = block.a_row_stride, .c = block.c_row_stride}},
          .depth = {{.size = block.depth, .a = block.a_depth_stride, .b = block.b_depth_stride}},
          .columns = {.size = block.columns, .b = block.b_column_stride, .c = 1}};
}

const std::byte* Advance(const void* data, int64_t bytes) {
  return static_cast<const std::byte*>(data) + bytes;
}
std::byte* Advance(void* data, int64_t bytes) { return static_cast<std::byte*>(data) + bytes; }

}  // namespace

absl::StatusOr<Gemm> Gemm::Create(DType dtype, const ProductShape& shape) {
  Gemm gemm;
  gemm.dtype_ = dtype;
  gemm.shape_ = shape;
  ProductShape real = shape;
  if (kComplexTypes.contains(dtype)) {
    dtype = dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
    real = {.rows = shape.rows, .depth = 2 * shape.depth, .columns = 2 * shape.columns};
  }
  gemm.element_size_ = static_cast<int64_t>(DTypeSize(dtype));
  gemm.cost_ = Cost(dtype, real);
  gemm.block_ = DenseBlock(real);
  ASSIGN_OR_RETURN(gemm.multiply_, FindBlockMultiplier(dtype));
  if (dtype == DType::kFloat32 && SuitsDnn(real)) {
    gemm.dnn_ = DnnGemm::Create(real);
    if (!gemm.dnn_) gemm.strided_.emplace(AsContraction(gemm.block_), /*is_prepacked=*/false);
  }
  return gemm;
}

absl::Status Gemm::RunReal(const KernelEnv& env, const Operands& operands) const {
  if (dnn_) {
    PollInterrupt(cost_);
    return dnn_->Run(env, operands.a, operands.b, operands.c);
  }
  if (strided_) {
    strided_->Run(*env.runner, static_cast<const float*>(operands.a),
                  static_cast<const float*>(operands.b), static_cast<float*>(operands.c));
    return absl::OkStatus();
  }
  if (cost_ < kMinParallelCost) {
    multiply_(block_, operands.a, operands.b, operands.c);
    return absl::OkStatus();
  }
  // Every thread reads all of one operand, so the other should be the larger.
  const bool splits_rows = block_.rows >= block_.columns || block_.columns < 2 * kColumnMultiple;
  const int64_t length = splits_rows ? block_.rows : block_.columns;
  const int64_t grain = splits_rows ? kRowMultiple : kColumnMultiple;
  const int64_t pieces = CeilDiv(length, grain);
  ParallelForUncut(*env.runner, pieces, cost_ / pieces, [&](int64_t begin, int64_t end) {
    BlockProduct part = block_;
    (splits_rows ? part.rows : part.columns) = std::min(end * grain, length) - begin * grain;
    const int64_t skipped = begin * grain * element_size_;
    if (splits_rows) {
      multiply_(part, Advance(operands.a, skipped * part.a_row_stride), operands.b,
                Advance(operands.c, skipped * part.c_row_stride));
    } else {
      multiply_(part, operands.a, Advance(operands.b, skipped * part.b_column_stride),
                Advance(operands.c, skipped));
    }
  });
  return absl::OkStatus();
}

// Read as pairs of reals, c is a times the matrix in which each element z of b
// has become the two rows z and i * z. That takes no extra multiplications.
template <typename Real>
absl::Status Gemm::RunComplex(const KernelEnv& env, const Operands& operands) const {
  using Complex = std::complex<Real>;
  const BlockProduct given = DenseBlock(shape_);
  const auto* a = static_cast<const Complex*>(operands.a);
  const auto* b = static_cast<const Complex*>(operands.b);

  Tensor plain_a;
  if (shape_.transpose_a || shape_.conjugate_a) {
    ASSIGN_OR_RETURN(plain_a, Tensor::Allocate(*env.allocator, dtype_, {given.rows, given.depth}));
    Complex* to = plain_a.mutable_data<Complex>();
    for (int64_t row = 0; row < given.rows; ++row) {
      for (int64_t k = 0; k < given.depth; ++k) {
        PollInterrupt();
        const Complex z = a[row * given.a_row_stride + k * given.a_depth_stride];
        *to++ = shape_.conjugate_a ? std::conj(z) : z;
      }
    }
    a = plain_a.data<Complex>();
  }

  ASSIGN_OR_RETURN(Tensor doubled_b,
                   Tensor::Allocate(*env.allocator, dtype_, {2 * given.depth, given.columns}));
  for (int64_t k = 0; k < given.depth; ++k) {
    Complex* to = doubled_b.mutable_data<Complex>() + 2 * k * given.columns;
    for (int64_t j = 0; j < given.columns; ++j) {
      PollInterrupt();
      const Complex stored = b[k * given.b_depth_stride + j * given.b_column_stride];
      const Complex z = shape_.conjugate_b ? std::conj(stored) : stored;
      to[j] = z;
      to[given.columns + j] = Complex(-z.imag(), z.real());
    }
  }
  return RunReal(env, {a, doubled_b.data(), operands.c});
}

absl::Status Gemm::Run(const KernelEnv& env, const Operands& operands) const {
  if (block_.rows == 0 || block_.columns == 0) return absl::OkStatus();
  if (block_.depth == 0) {
    ZeroInPieces(operands.c, block_.rows * block_.columns * element_size_);
    return absl::OkStatus();
  }
  if (dtype_ == DType::kComplex64) return RunComplex<float>(env, operands);
  if (dtype_ == DType::kComplex128) return RunComplex<double>(env, operands);
  return RunReal(env, operands);
}

absl::Status Gemm::RunBatch(const KernelEnv& env, int64_t count,
                            absl::FunctionRef<Operands(int64_t)> operands) const {
  // Whole products go to each thread unless that would leave some of them idle.
  const int threads = env.runner->num_threads();
  if (cost_ >= kMinParallelCost && count % threads != 0 && count < 4 * threads) {
    for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(Run(env, operands(i)));
    return absl::OkStatus();
  }
  KernelEnv serial = env;
  serial.runner = &SerialRunner();
  std::mutex mutex;
  absl::Status failure;
  constexpr int64_t kCallCost = 100;
  ParallelFor(*env.runner, count, cost_ + kCallCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (const absl::Status status = Run(serial, operands(i)); !status.ok()) {
        const std::lock_guard lock(mutex);
        failure.Update(status);
        return;
      }
    }
  });
  return failure;
}

}  // namespace partita
