#ifndef PARTITA_KERNELS_OPS_LOWERED_EPILOGUE_H_
#define PARTITA_KERNELS_OPS_LOWERED_EPILOGUE_H_

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "kernels/framework/kernel.h"

namespace partita {

// What a step of an epilogue does to a value x. Its operand has one element for each channel
// (column of the result), unless it is a residual.
enum class EpilogueOp : uint8_t {
  kAdd,
  kSubtract,
  // operand - x
  kSubtractFrom,
  kMultiply,
  kDivide,
  // x * operand + addend, which may be rounded only once.
  kMultiplyAdd,
  // x + operand, where the operand has the shape of the whole result.
  kAddResidual,
  // x <= low ? low : x > high ? high : x, where low <= high and low is not -0. So a NaN passes,
  // and a lower bound of zero turns -0 into +0, as Relu does.
  kClamp,
};

struct EpilogueStep {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  int num_operands() const {
    if (op == EpilogueOp::kClamp) return 0;
    return op == EpilogueOp::kMultiplyAdd ? 2 : 1;
  }

  EpilogueOp op = EpilogueOp::kClamp;
  const float* operand = nullptr;
  const float* addend = nullptr;
  float low = -kInfinity;
  float high = kInfinity;
};

// The elementwise steps that a GEMM or a convolution applies to each sum before it stores it. They
// keep the order of the graph's ops, since regrouping would change NaNs, signs of zero and
// cancellation.
using Epilogue = absl::InlinedVector<EpilogueStep, 6>;

// Applies the epilogue, in scalar code, to one row of sums that starts at `position` in the result.
void RunEpilogue(const Epilogue& epilogue, int64_t position, std::span<float> sums);

// An epilogue as a lowered op's attributes describe it. Its operands, or terms, are the op's last
// inputs, in the order of the steps.
struct EpilogueForm {
  // For OpRegistry::Add.
  static constexpr char kAttrs[] = "N: int; steps: list(int); bounds: list(float)";

  // The prefix sets apart the attributes of an op's second epilogue.
  static EpilogueForm FromAttrs(const Attrs& attrs, const std::string& prefix = "");
  void AddTo(Attrs& attrs, const std::string& prefix = "") const;
  int num_terms() const;
  bool has_residual() const;
  // Points the steps at their operands, which are followed by `later_inputs` other inputs of the
  // op.
  Epilogue Bind(const KernelContext& context, int later_inputs = 0) const;

  Epilogue steps;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LOWERED_EPILOGUE_H_
