// The arithmetic of the optimizers. One rule serves the dense and the sparse form.

#ifndef PARTITA_KERNELS_CPU_STATE_OPTIMIZER_RULES_H_
#define PARTITA_KERNELS_CPU_STATE_OPTIMIZER_RULES_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace partita {

// Some consecutive elements to update in place. All pointers are to one dtype,
// and no two ranges overlap.
struct UpdateRun {
  static constexpr int kMostVariables = 4;
  static constexpr int kMostScalars = 6;

  // The variables and the scalars are in the order of the op's inputs.
  std::array<void*, kMostVariables> variables{};
  const void* scalars = nullptr;
  const void* gradient = nullptr;
  int64_t count = 0;
  // The attribute `use_nesterov`, `update_slots` or `multiply_linear_by_lr`.
  bool option = false;
};

struct UpdateRule {
  using Function = void (*)(const UpdateRun& run);

  // The op's name after "Apply".
  std::string_view name;
  Function for_float32;
  Function for_float64;
  // Null if the op takes no complex numbers.
  Function for_complex128;
};

std::span<const UpdateRule> UpdateRules();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_STATE_OPTIMIZER_RULES_H_
