#ifndef PARTITA_KERNELS_CPU_GEMM_BLOCKED_GEMM_H_
#define PARTITA_KERNELS_CPU_GEMM_BLOCKED_GEMM_H_

#include "kernels/cpu/gemm/micro_kernels.h"
#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"

namespace partita {

// A float32 Contraction, cut into blocks that fit the caches and tasks for the
// threads. The result does not depend on their number. Thread-safe.
class BlockedGemm {
 public:
  // With `is_prepacked`, Run takes what Pack made in the place of b.
  BlockedGemm(Contraction contraction, bool is_prepacked);

  // `packed` has the contraction's PackedShape.
  void Pack(ParallelRunner& runner, const float* b, float* packed) const;
  // `c` overlaps nothing else.
  void Run(ParallelRunner& runner, const float* a, const float* b, float* c,
           const Epilogue& epilogue = {}) const;
  // Some rows of a single matrix, on this thread. `c` is where the first of them goes.
  void RunRowRange(IndexRange rows, const float* a, const float* b, float* c,
                   const Epilogue& epilogue) const;

 private:
  struct Operands;
  struct DepthBlock;

  // The offsets of a product that is one small block, which would take longer to find than to use.
  struct OnlyBlock {
    DepthRuns runs;
    int64_t a_step = 0;
    // Of the rows in a, of the rows in c, and of the runs in a.
    absl::InlinedVector<int64_t, 12> offsets;
  };

  OnlyBlock FindOnlyBlock() const;
  void RunOnlyBlock(const OnlyBlock& only, const Operands& operands) const;
  // Fills `block` with the depth that starts at `first`.
  void FindDepthBlock(int64_t first, DepthBlock& block) const;
  UnpackedBlock ColumnsOf(const float* b, IndexRange columns, const DepthBlock& depth) const;
  void RunAll(ParallelRunner& runner, const Operands& operands) const;
  void RunPart(const Operands& operands, int64_t matrix, IndexRange rows, IndexRange columns) const;
  void RunRows(const Operands& operands, IndexRange rows, IndexRange columns) const;

  Contraction axes_;
  bool is_prepacked_;
  MicroKernels loops_;
  int64_t matrices_;
  int64_t rows_;
  int64_t depth_;
  int64_t multiplications_;
  // The most that a block has.
  DepthRuns block_runs_;
  int64_t block_columns_;
  // Whether b, though not packed, can be read where it is.
  bool is_b_readable_;
  std::optional<OnlyBlock> only_block_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_BLOCKED_GEMM_H_
