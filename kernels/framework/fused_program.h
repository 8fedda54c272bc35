#ifndef PARTITA_KERNELS_FRAMEWORK_FUSED_PROGRAM_H_
#define PARTITA_KERNELS_FRAMEWORK_FUSED_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// The body of a Fused op: a list of elementwise ops and reductions that one kernel runs in a single
// pass, a few rows at a time. All the values are viewed as one matrix of `size` elements in rows of
// `columns`, or as something that broadcasts to it. Values are numbered, first the inputs and then
// the instructions' results.
struct FusedProgram {
  // The limit exists because whole rows must fit in the cache.
  static constexpr int64_t kMaxColumns = 4096;

  // Whether a value has one element for each position of the matrix, for each row, for each column,
  // or one in all.
  enum class Granularity : uint8_t { kAll, kPerRow, kPerColumn, kOne };

  // An elementwise op, a softmax over each row, or a reduction of the matrix to a smaller result.
  // Only sums may give kPerColumn or kOne, and no instruction may read such a result.
  struct Instruction {
    std::shared_ptr<const Operation> operation;
    std::vector<int> operands;
    Granularity granularity = Granularity::kAll;
  };

  struct Output {
    int value = 0;
    Shape shape;
    // A bit mask of the inputs whose buffer this output may reuse.
    uint64_t donors = 0;
  };

  int64_t size = 0;
  // This is zero if every value is kAll or kOne, so that rows do not matter.
  int64_t columns = 0;
  std::vector<Granularity> inputs;
  std::vector<Instruction> instructions;
  // Each output is the result of a different instruction.
  std::vector<Output> outputs;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_FUSED_PROGRAM_H_
