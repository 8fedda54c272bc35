// Iteration over the windows of a pooling op on channels-last images, and SIMD loops for one
// window.

#ifndef PARTITA_KERNELS_CPU_NN_POOL_WINDOWS_H_
#define PARTITA_KERNELS_CPU_NN_POOL_WINDOWS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/nn/pool.h"
#include "tensor/interrupt.h"

namespace partita {

// The part of one pooling window that lies inside its image. `output` and `first` are the offsets,
// in their whole tensors, of the first channel of the output pixel and of the first input pixel.
struct PoolRegion {
  int64_t size() const { return planes * rows * columns; }

  // Only a tall window polls, since that would slow a small one.
  void PollAtRow(int64_t y) const {
    constexpr int64_t kRowsPerPoll = 64;
    if (y % kRowsPerPoll == kRowsPerPoll - 1) [[unlikely]]
      PollInterrupt(kRowsPerPoll * columns * column_step);
  }

  template <typename Visitor>
  void ForEachPixel(const Visitor& visit) const {
    for (int64_t z = 0; z < planes; ++z) {
      for (int64_t y = 0; y < rows; ++y) {
        PollAtRow(z * rows + y);
        const int64_t row = first + z * plane_step + y * row_step;
        for (int64_t x = 0; x < columns; ++x) visit(row + x * column_step);
      }
    }
  }

  int64_t output;
  int64_t first;
  int64_t planes;
  int64_t rows;
  int64_t columns;
  int64_t plane_step;
  int64_t row_step;
  int64_t column_step;
};

using RegionVisitor = absl::FunctionRef<void(const PoolRegion&)>;

// How the work is split among threads. Windows overlap, so a visitor that adds to the input's
// pixels must get whole images.
enum class ParallelOver : uint8_t { kRows, kImages };

void ForEachRegion(const PoolGeometry& pool, const KernelContext& context, ParallelOver split,
                   RegionVisitor visit);

// A RegionReducer reduces one float32 window to its output pixel, with SIMD. As in TensorFlow, a
// maximum ignores NaNs and is at least the lowest finite number.
enum class PoolKind : uint8_t { kMax, kMean };
using RegionReducer = void (*)(const PoolRegion& region, const float* input, float* output);
RegionReducer FindRegionReducer(PoolKind kind);

// Adds the gradient of a window's output pixel to `sums`, at each channel's first maximum.
using MaxGradFunction = void (*)(const PoolRegion& region, const float* input,
                                 const float* gradient, float* sums);
MaxGradFunction FindMaxGradFunction();

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_POOL_WINDOWS_H_
