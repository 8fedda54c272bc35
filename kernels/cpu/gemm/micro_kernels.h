// The inner loops of float32 products. They run on the calling thread.
#ifndef PARTITA_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
#define PARTITA_KERNELS_CPU_GEMM_MICRO_KERNELS_H_

#include <cstdint>
#include <span>

#include "kernels/ops/lowered/contraction.h"
#include "kernels/ops/lowered/epilogue.h"

namespace partita {

// The depth of a block, as runs of equal length in which an operand has one stride.
struct DepthRuns {
  int64_t count = 0;
  int64_t length = 0;
};

// Some rows of a times some columns of b. Offsets and strides are in elements.
struct GemmBlock {
  static constexpr int64_t kMaxDepth = Contraction::kMaxSeparateRun;

  int64_t rows = 0;
  int64_t columns = 0;
  DepthRuns runs;

  const float* a = nullptr;
  const int64_t* a_rows = nullptr;
  const int64_t* a_runs = nullptr;
  int64_t a_step = 0;

  // In panels of Contraction::kPanelColumns, which must be readable to their end.
  const float* b = nullptr;
  int64_t b_step = 0;
  int64_t b_panel_stride = 0;
  // How far beyond `b` the next block lies. It is fetched while this one is multiplied.
  int64_t b_ahead = 0;

  float* c = nullptr;
  const int64_t* c_rows = nullptr;
  // Whether c holds the sums over earlier depth.
  bool accumulates = false;
  // Empty unless this is the last of the depth.
  std::span<const EpilogueStep> epilogue;
  // Where `c` points in the whole result, and so in the epilogue's operands.
  int64_t first_column = 0;
  int64_t first_position = 0;
};

// Some columns of b, wherever they lie.
struct UnpackedBlock {
  int64_t columns = 0;
  DepthRuns runs;
  const float* b = nullptr;
  const int64_t* b_runs = nullptr;
  int64_t depth_stride = 0;
  int64_t column_stride = 0;
};

struct MicroKernels {
  static MicroKernels Find();

  void (*multiply)(const GemmBlock& block);
  // Copies the columns to panels, and fills the last one up with zeros.
  void (*pack)(const UnpackedBlock& block, float* panels, int64_t panel_stride);
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
