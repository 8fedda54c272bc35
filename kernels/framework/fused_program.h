#ifndef PARTITA_KERNELS_FRAMEWORK_FUSED_PROGRAM_H_
#define PARTITA_KERNELS_FRAMEWORK_FUSED_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// Elementwise ops and reductions over one matrix of positions, which a kernel
// runs in one pass, a few rows at a time. Values are numbered: first the
// inputs, then the instructions' results.
struct FusedProgram {
  // Whole rows must fit in the cache.
  static constexpr int64_t kMaxColumns = 4096;

  // Which positions have an element of their own.
  enum class Extent : uint8_t { kAll, kPerRow, kPerColumn, kOne };

  // An elementwise op, a softmax of rows, or a reduction of all positions to
  // its extent. Only sums give kPerColumn or kOne, and no instruction reads those.
  struct Instruction {
    std::shared_ptr<const Operation> operation;
    std::vector<int> operands;
    Extent extent = Extent::kAll;
  };

  struct Output {
    int value = 0;
    Shape shape;
    // The inputs that it may overwrite, as a mask.
    uint64_t donors = 0;
  };

  int64_t size = 0;
  // Zero if every extent is kAll or kOne.
  int64_t columns = 0;
  std::vector<Extent> inputs;
  std::vector<Instruction> instructions;
  // Each is the result of a different instruction.
  std::vector<Output> outputs;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_FUSED_PROGRAM_H_
