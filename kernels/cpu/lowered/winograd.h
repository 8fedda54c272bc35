// The types that winograd.cc shares between the instruction sets that it is compiled for.
#ifndef PARTITA_KERNELS_CPU_LOWERED_WINOGRAD_H_
#define PARTITA_KERNELS_CPU_LOWERED_WINOGRAD_H_

#include <array>
#include <cstdint>

#include "kernels/framework/window.h"
#include "kernels/ops/lowered/epilogue.h"

namespace partita {

// A square of pixels in channels-last images, which may reach beyond their edges.
struct WinogradTile {
  bool Has(int y, int x) const {
    return y >= rows.begin && y < rows.end && x >= columns.begin && x < columns.end;
  }
  int64_t At(int y, int x) const { return origin + y * row_stride + x * channels; }

  int64_t origin;
  int64_t row_stride;
  int64_t channels;
  // The image's rows and columns, counted from the tile's corner.
  IndexRange rows;
  IndexRange columns;
};

struct WinogradLoops {
  // Computes one point of a transformed filter, as the weighted sum of the nine taps' matrices.
  void (*filter)(const std::array<float, 9>& weights, const float* taps, int64_t size, float* sums);
  void (*input)(const WinogradTile& tile, const float* images, float* transformed);
  // Returns false if a sum was not finite. The transforms may then have spread that over the tile.
  bool (*output)(const WinogradTile& tile, const float* transformed, const Epilogue& epilogue,
                 float* images);
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LOWERED_WINOGRAD_H_
