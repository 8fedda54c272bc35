// The innermost part of our GEMM: the micro-kernels, each of which keeps a tile of c in registers,
// and the routine that packs b for them. They run on the calling thread and never poll.
#ifndef PARTITA_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
#define PARTITA_KERNELS_CPU_GEMM_MICRO_KERNELS_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"
#include "tensor/dtype.h"

namespace partita {

// A block's depth consists of `count` runs of `length` steps. An operand has a constant stride
// within a run, but each run may start anywhere. That is how a convolution reads its window
// without an im2col copy.
struct DepthRuns {
  int64_t size() const { return count * length; }

  int64_t count = 0;
  int64_t length = 0;
};

// One cache block of a GEMM: some rows of a times some columns of b, over part of the depth.
// Offsets and strides are in elements. The fields have no defaults, since zeroing them would take
// as long as a tiny GEMM does.
struct GemmBlock {
  static constexpr int64_t kMaxDepth = Contraction::kMaxSeparateRun;
  // The height of the tallest tile.
  static constexpr int kTileRows = 6;

  int64_t rows;
  int64_t columns;
  DepthRuns runs;

  // Step k of a run is at a[a_rows[row] + a_runs[run] + k * a_step].
  const void* a;
  const int64_t* a_rows;
  const int64_t* a_runs;
  int64_t a_step;

  // b is read in panels of Contraction::kPanelColumns adjacent columns, whose rows are `b_step`
  // apart. For the dot-product kernel, each column is a panel of its own.
  const void* b;
  int64_t b_step;
  int64_t b_panel_stride;
  // The offset of the next block of b, which is prefetched while this one is multiplied.
  int64_t b_ahead;
  // Whether the last panel may be read beyond the last column.
  bool is_b_padded;

  // Whether to add to c rather than replace it.
  bool accumulates;
  void* c;
  const int64_t* c_rows;
  // Only the last block along the depth has an epilogue, and only in float32.
  std::span<const EpilogueStep> epilogue;
  // The column and the offset of `c` in the whole result, which index the epilogue's operands.
  int64_t first_column;
  int64_t first_position;
};

// A block of b as the caller stores it.
struct UnpackedBlock {
  int64_t columns = 0;
  DepthRuns runs;
  const void* b = nullptr;
  const int64_t* b_runs = nullptr;
  int64_t depth_stride = 0;
  int64_t column_stride = 0;
};

// The entry points for one dtype, in the best instruction set that this CPU has.
struct MicroKernels {
  // For float32, float64 and the integers.
  static absl::StatusOr<MicroKernels> For(DType dtype);

  // Multiplies a block tile by tile, with vectors along the columns. Each sum is added up in the
  // order of the depth, so it does not depend on the tile that it falls in.
  void (*multiply)(const GemmBlock& block);
  // The same with vectors along the depth, which must be one contiguous run in both operands. It
  // rounds differently and applies no epilogue.
  void (*multiply_by_dots)(const GemmBlock& block);
  // Copies the block into panels, and pads the last one with zeros.
  void (*pack)(const UnpackedBlock& block, void* panels, int64_t panel_stride);
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
