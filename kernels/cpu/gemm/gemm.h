// Dense matrix products, for any kernel that needs them.

#ifndef PARTITA_KERNELS_CPU_GEMM_GEMM_H_
#define PARTITA_KERNELS_CPU_GEMM_GEMM_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/gemm/block_product.h"
#include "kernels/cpu/gemm/blocked_gemm.h"
#include "kernels/cpu/gemm/onednn_ops.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/linalg/matmul.h"

namespace partita {

// A product of one dtype and shape, made in a kernel's factory. Running it is
// thread-safe. The result must not overlap an operand.
class Gemm {
 public:
  struct Operands {
    const void* a;
    const void* b;
    void* c;
  };

  // For every number dtype but the 16-bit floats. Sizes may be zero.
  static absl::StatusOr<Gemm> Create(DType dtype, const ProductShape& shape);

  absl::Status Run(const KernelEnv& env, const Operands& operands) const;
  // Computes `count` independent products. Several threads may call `operands`.
  absl::Status RunBatch(const KernelEnv& env, int64_t count,
                        absl::FunctionRef<Operands(int64_t)> operands) const;

 private:
  absl::Status RunReal(const KernelEnv& env, const Operands& operands) const;
  template <typename Real>
  absl::Status RunComplex(const KernelEnv& env, const Operands& operands) const;

  DType dtype_ = DType::kInvalid;
  ProductShape shape_;
  // The rest describes the real product that does the work.
  int64_t element_size_ = 0;
  int64_t cost_ = 0;
  BlockProduct block_{};
  BlockMultiplier multiply_ = nullptr;
  // A large product of float32 has one of these.
  std::optional<DnnGemm> dnn_;
  std::optional<BlockedGemm> strided_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_GEMM_H_
