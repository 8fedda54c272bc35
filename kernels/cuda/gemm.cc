// Batched GEMMs with cuBLASLt.

#include <numeric>

#include "kernels/cuda/prepared_call.h"

namespace partita::cuda {
namespace {

// What cuBLAS recommends for Hopper, and more than it does for earlier GPUs.
constexpr uint64_t kMaxWorkspaceBytes = 32 << 20;

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

// The library checks the size of `value` against that of the attribute.
template <typename Setter, typename Owner, typename Attribute, typename T>
absl::Status Set(Setter set, const Owner& owner, Attribute attribute, T value) {
  return Check(set(owner.get(), attribute, &value, sizeof(value)), "describing a product");
}

class GemmRoutine final : public CudaPreparedCall {
 public:
  explicit GemmRoutine(const gpu::GemmCall& call) : call_(call) {}

  absl::Status Prepare(const Context& context) {
    const cublasComputeType_t floats =
        context.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    RETURN_IF_ERROR(Create(operation_, "describing a product", cublasLtMatmulDescCreate,
                           call_.is_double ? CUBLAS_COMPUTE_64F : floats, type()));
    RETURN_IF_ERROR(SetTransposed(CUBLASLT_MATMUL_DESC_TRANSA, call_.transposes_a));
    RETURN_IF_ERROR(SetTransposed(CUBLASLT_MATMUL_DESC_TRANSB, call_.transposes_b));
    RETURN_IF_ERROR(Describe(call_.a, a_));
    RETURN_IF_ERROR(Describe(call_.b, b_));
    RETURN_IF_ERROR(Describe(call_.c, c_));
    return ChooseAlgorithm(context);
  }

  size_t workspace_bytes() const override { return choice_.workspaceSize; }

  absl::Status Run(const Context& context, const gpu::Command& command) const override {
    constexpr float kFloats[] = {0, 1};
    constexpr double kDoubles[] = {0, 1};
    const auto factor = [&](int value) -> const void* {
      if (call_.is_double) return &kDoubles[value];
      return &kFloats[value];
    };
    // With a factor of zero, what c holds is not read.
    void* c = Address(command, 2);
    return Check(
        cublasLtMatmul(context.blas, operation_.get(), factor(1), Address(command, 0), a_.get(),
                       Address(command, 1), b_.get(), factor(0), c, c_.get(), c, c_.get(),
                       &choice_.algo, Workspace(command), workspace_bytes(), context.stream),
        "multiplying matrices");
  }

 private:
  cudaDataType_t type() const { return call_.is_double ? CUDA_R_64F : CUDA_R_32F; }

  absl::Status SetTransposed(cublasLtMatmulDescAttributes_t operand, bool is_transposed) {
    return Set(cublasLtMatmulDescSetAttribute, operation_, operand,
               int32_t{is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N});
  }

  absl::Status Describe(const gpu::StoredMatrices& matrices, Layout& layout) const {
    RETURN_IF_ERROR(Create(layout, "describing a matrix", cublasLtMatrixLayoutCreate, type(),
                           matrices.rows, matrices.columns, matrices.column_stride));
    RETURN_IF_ERROR(Set(cublasLtMatrixLayoutSetAttribute, layout,
                        CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t{call_.batch}));
    return Set(cublasLtMatrixLayoutSetAttribute, layout,
               CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{matrices.matrix_stride});
  }

  // The alignment that every matrix of the batch has. The first is at the start of an allocation.
  uint32_t Alignment(const gpu::StoredMatrices& matrices) const {
    const int64_t step = call_.batch == 1 ? 0 : matrices.matrix_stride * (call_.is_double ? 8 : 4);
    return static_cast<uint32_t>(std::gcd(step, int64_t{gpu::Driver::kAlignment}));
  }

  absl::Status ChooseAlgorithm(const Context& context) {
    Preference preference;
    RETURN_IF_ERROR(Create(preference, "describing a product", cublasLtMatmulPreferenceCreate));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      return Set(cublasLtMatmulPreferenceSetAttribute, preference, attribute, value);
    };
    RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes));
    RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, Alignment(call_.a)));
    RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, Alignment(call_.b)));
    RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, Alignment(call_.c)));
    RETURN_IF_ERROR(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, Alignment(call_.c)));
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        context.blas, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(), preference.get(),
        /*requestedAlgoCount=*/1, &choice_, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED)
      RETURN_IF_ERROR(Check(status, "choosing how to multiply"));
    if (found == 0) return absl::UnimplementedError("cuBLASLt has no way to do the product");
    return Check(choice_.state, "choosing how to multiply");
  }

  const gpu::GemmCall call_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Layout a_;
  Layout b_;
  Layout c_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

Prepared Prepare(const Context& context, const gpu::GemmCall& call) {
  auto gemm = std::make_shared<GemmRoutine>(call);
  RETURN_IF_ERROR(gemm->Prepare(context));
  return gemm;
}

}  // namespace partita::cuda
