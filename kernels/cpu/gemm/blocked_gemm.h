#ifndef PARTITA_KERNELS_CPU_GEMM_BLOCKED_GEMM_H_
#define PARTITA_KERNELS_CPU_GEMM_BLOCKED_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/cpu/gemm/micro_kernels.h"
#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"
#include "tensor/parallel.h"

namespace partita {

// Our own GEMM. It cuts a Contraction into tasks for the threads and into blocks that fit the
// caches, packs b where that pays, and hands the blocks to the micro-kernels. The order of each sum
// depends on the shapes alone, so any number of threads gives the same bits.
//
// Running it allocates nothing, polls for interrupts, and is thread-safe. `c` must not overlap an
// operand.
class BlockedGemm {
 public:
  // For the float32 contractions that the compiler makes, which may have an epilogue. With
  // `is_prepacked`, `b` is always what Prepack made. That does not change the result's bits.
  BlockedGemm(Contraction contraction, bool is_prepacked);

  // For a batch of plain matrices, with one axis of rows and one of depth, in any dtype that has
  // micro-kernels. It takes no epilogue, which leaves it free to treat a matrix-vector product as
  // its transpose, and to compute a few rows as dot products.
  static absl::StatusOr<BlockedGemm> ForMatrices(DType dtype, Contraction contraction);

  // `packed` has the contraction's PackedShape.
  void Prepack(ParallelRunner& runner, const float* b, float* packed) const;

  void Run(ParallelRunner& runner, const void* a, const void* b, void* c,
           const Epilogue& epilogue = {}) const;
  // Computes some rows of a contraction that has no batch, on this thread. `c` points at the first
  // of those rows.
  void RunRowRange(IndexRange rows, const float* a, const float* b, float* c,
                   const Epilogue& epilogue) const;
  // Adds a * b to c, on this thread, using only the first `rows` rows and `depth` steps of depth.
  // Only for the result of ForMatrices.
  void Accumulate(int64_t rows, int64_t depth, const void* a, const void* b, void* c) const;

 private:
  struct Operands;
  struct Part;
  struct RowBlock;
  struct DepthBlock;

  BlockedGemm(DType dtype, Contraction contraction, const MicroKernels& kernels);
  void PlanBlocks();

  // Lists the runs of the block of depth that starts at step `first`, in `offsets`.
  DepthBlock FindDepthBlock(int64_t first, int64_t end, std::span<int64_t> offsets) const;
  UnpackedBlock BlockOfB(const std::byte* b, IndexRange columns, const DepthBlock& depth) const;
  Part Whole() const;
  bool ReadsInPlace(int64_t rows) const;
  void RunOnlyBlock(const void* a, const void* b, void* c, const Epilogue& epilogue) const;

  // From the outermost loops to the innermost.
  void RunOnThreads(ParallelRunner& runner, const Operands& operands) const;
  void RunPart(const Operands& operands, const Part& part) const;
  void RunInRowBlocks(const Operands& operands, const Part& part) const;
  void RunRowBlock(const Operands& operands, const Part& part, const RowBlock& rows) const;
  void MultiplyUnpacked(const UnpackedBlock& b, bool reads_in_place, GemmBlock& block) const;
  void PackAndMultiply(const UnpackedBlock& b, GemmBlock& block) const;

  Contraction axes_;
  MicroKernels kernels_;
  int64_t element_size_;
  // The time that a multiplication takes, relative to one in float32.
  int64_t multiplication_cost_;
  int64_t matrices_;
  int64_t rows_;
  int64_t depth_;
  int64_t packed_matrix_size_;
  // The time that the whole takes, in float32 multiplications.
  int64_t work_;

  bool is_prepacked_ = false;
  // Whether `axes_` describe the transposed product, in which a and b have changed places.
  bool is_transposed_ = false;
  bool uses_dots_ = false;
  // Whether b is laid out so that the tile kernels can read it without packing.
  bool is_b_row_major_ = false;
  // Whether its rows are moreover as cache-friendly as packed ones.
  bool is_b_compact_ = false;
  // Whether the whole is one small block.
  bool is_one_block_ = false;

  // The size of a full block.
  DepthRuns block_runs_;
  int64_t block_columns_ = 0;
  // A small GEMM would spend longer on listing its offsets than on using them, so they are listed
  // once. Each vector has the offsets in a, followed by those in the other tensor. These are the
  // offsets in a and c of the first block of rows. They serve every block if the rows are one axis.
  absl::InlinedVector<int64_t, 8> row_offsets_;
  // These are the offsets in a and b of the runs in the first block of depth.
  absl::InlinedVector<int64_t, 2> first_run_offsets_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_BLOCKED_GEMM_H_
