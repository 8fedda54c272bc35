#ifndef PARTITA_KERNELS_OPS_LOWERED_EPILOGUE_H_
#define PARTITA_KERNELS_OPS_LOWERED_EPILOGUE_H_

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "kernels/framework/kernel.h"

namespace partita {

// What becomes of a value x. An operand has an element for each channel, unless it is a residual.
enum class EpilogueOp : uint8_t {
  kAdd,
  kSubtract,
  // operand - x
  kSubtractFrom,
  kMultiply,
  kDivide,
  // x * operand + addend, which may be rounded only once.
  kMultiplyAdd,
  // The operand has an element for each of the result's.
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

// What a product does to each sum before it stores it. The steps are the ops that the program has
// there, in its order: to regroup them would change NaNs, signs of zero and cancellation.
using Epilogue = absl::InlinedVector<EpilogueStep, 6>;

// Without vector instructions, for one sum of each channel. They start at `position` in the result.
void RunEpilogue(const Epilogue& epilogue, int64_t position, std::span<float> sums);

// An op's epilogue without its operands, which are the op's last inputs, in the steps' order.
struct EpilogueForm {
  // For OpRegistry::Add.
  static constexpr char kAttrs[] = "N: int; steps: list(int); bounds: list(float)";

  // The prefix sets apart the attributes of an op's second epilogue.
  static EpilogueForm FromAttrs(const Attrs& attrs, const std::string& prefix = "");
  void AddTo(Attrs& attrs, const std::string& prefix = "") const;
  int num_terms() const;
  bool has_residual() const;
  // `later_inputs` of the op come after its operands.
  Epilogue Bind(const KernelContext& context, int later_inputs = 0) const;

  Epilogue steps;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LOWERED_EPILOGUE_H_
