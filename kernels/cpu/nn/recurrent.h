// What the float32 kernels of the fused LSTM and GRU ops share.

#ifndef PARTITA_KERNELS_CPU_NN_RECURRENT_H_
#define PARTITA_KERNELS_CPU_NN_RECURRENT_H_

#include <cstdint>

#include "kernels/cpu/gemm/gemm.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/ops/nn/recurrent.h"

namespace partita {

struct GateFunctions {
  static absl::StatusOr<GateFunctions> Find();

  UnaryLoop sigmoid;
  UnaryLoop tanh;
};

// The derivatives of those functions, in terms of their results.
inline float SigmoidSlope(float y) { return y * (1 - y); }
inline float TanhSlope(float y) { return 1 - y * y; }

// The GEMMs with a cell's matrix of weights. Its rows for `x` and its rows for the state are used
// separately, so that nothing is concatenated and one GEMM serves the `x` of all steps.
class GateGemms {
 public:
  // From `x` and the state to the gates, or from the gates' gradients to theirs.
  enum class Direction : uint8_t { kForward, kBackward };

  static absl::StatusOr<GateGemms> Create(const RecurrentGeometry& cell, int gates,
                                          Direction direction);

  // Multiplies by the weights for `x`, for all steps.
  absl::Status WithFeatures(const KernelEnv& env, const float* values, const float* weights,
                            float* out) const {
    return with_features_.Run(env, {values, weights, out});
  }
  // Multiplies by the weights for the state, for one step.
  absl::Status WithState(const KernelEnv& env, const float* values, const float* weights,
                         float* out) const {
    return with_state_.Run(env, {values, weights + state_offset_, out});
  }

 private:
  Gemm with_features_;
  Gemm with_state_;
  int64_t state_offset_ = 0;
};

// The kernel for an op whose state has no elements.
absl::Status ZeroAllOutputs(KernelContext& context);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_RECURRENT_H_
