#ifndef PARTITA_KERNELS_CPU_GEMM_GEMM_H_
#define PARTITA_KERNELS_CPU_GEMM_GEMM_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/gemm/blocked_gemm.h"
#include "kernels/cpu/gemm/onednn_ops.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/linalg/matmul.h"

namespace partita {

// The axes of a dense GEMM, for BlockedGemm::ForMatrices.
Contraction DenseContraction(const GemmShape& shape);

// A dense matrix multiplication of one dtype and shape, which a kernel's factory creates. It runs
// on BlockedGemm or on oneDNN, as backend_choice.h decides. Running it is thread-safe. The result
// must not overlap an operand.
class Gemm {
 public:
  struct Operands {
    const void* a;
    const void* b;
    void* c;
  };

  // For every number dtype but the 16-bit floats. Sizes may be zero.
  static absl::StatusOr<Gemm> Create(DType dtype, const GemmShape& shape);

  absl::Status Run(const KernelEnv& env, const Operands& operands) const;
  // Computes `count` independent GEMMs. Several threads may call `operands`.
  absl::Status RunBatch(const KernelEnv& env, int64_t count,
                        absl::FunctionRef<Operands(int64_t)> operands) const;

 private:
  absl::Status RunReal(const KernelEnv& env, const Operands& operands) const;
  template <typename Real>
  absl::Status RunComplex(const KernelEnv& env, const Operands& operands) const;

  DType dtype_ = DType::kInvalid;
  GemmShape shape_;
  // The rest describes the real GEMM that does the work, which for complex numbers is larger.
  int64_t result_bytes_ = 0;
  int64_t cost_ = 0;
  // One of these is set, unless a size is zero.
  std::optional<BlockedGemm> ours_;
  std::optional<DnnGemm> onednn_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_GEMM_H_
