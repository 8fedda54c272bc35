#ifndef PARTITA_KERNELS_OPS_EPILOGUE_H_
#define PARTITA_KERNELS_OPS_EPILOGUE_H_

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/ops/kernel.h"

namespace partita {

// What a product does to each sum before it stores it:
// clamp(sum * scale + shift + residual, low, high). A NaN passes the clamp.
struct Epilogue {
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  bool clamps() const { return low != -kInfinity || high != kInfinity; }

  // For the result's element at `position`.
  float Apply(float sum, int64_t channel, int64_t position) const {
    if (scale != nullptr) sum *= scale[channel];
    if (shift != nullptr) sum += shift[channel];
    if (residual != nullptr) sum += residual[position];
    return std::clamp(sum, low, high);
  }

  // Each may be null. The first two have an element for each channel, and the
  // third for each of the result's.
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* residual = nullptr;
  float low = -kInfinity;
  float high = kInfinity;
};

// Which of those an op has. Its tensors are the op's last inputs, in that order.
struct EpilogueForm {
  // For OpRegistry::Add.
  static constexpr char kAttrs[] =
      "N: int; has_scale: bool; has_shift: bool; has_residual: bool; low: float; high: float";

  // The prefix sets apart the attributes of an op's second epilogue.
  static EpilogueForm FromAttrs(const Attrs& attrs, const std::string& prefix = "");
  void AddTo(Attrs& attrs, const std::string& prefix = "") const;
  int num_terms() const { return int{has_scale} + int{has_shift} + int{has_residual}; }
  // `later_inputs` of the op come after its tensors.
  Epilogue Bind(const KernelContext& context, int later_inputs = 0) const;

  bool has_scale = false;
  bool has_shift = false;
  bool has_residual = false;
  float low = -Epilogue::kInfinity;
  float high = Epilogue::kInfinity;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_EPILOGUE_H_
