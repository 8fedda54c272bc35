#include "kernels/cpu/gemm/micro_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/simd/simd_targets.h"
#include "kernels/ops/lowered/contraction.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gemm/micro_kernels.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"
#include "kernels/cpu/gemm/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

constexpr int64_t kPanel = Contraction::kPanelColumns;
constexpr int kStripRows = 6;

// A tile of c stays in registers: 24 of 32, or 12 of 16. Fewer rows need more
// vectors to keep the multipliers busy.
constexpr int WidestTile(int rows) {
  if (rows == 1) return 8;
  return rows <= 3 || kLanes == 16 ? 4 : 2;
}

// Up to kStripRows rows of a block.
struct Strip {
  std::array<const float*, kStripRows> a;
  const int64_t* a_runs;
  int64_t a_step;
  DepthRuns runs;
  const int64_t* c_rows;
  // Each strip fetches its own share of the next block. In bytes.
  int64_t ahead;
  int64_t ahead_step;
};

template <int kRows, int kVectors, bool kWhole>
HWY_INLINE void StoreTile(const GemmBlock& block, const Strip& strip, int64_t column,
                          FloatVector (&sums)[kRows][kVectors]) {
  CompilerBarrier();
  const TilePosition place{.channel = block.first_column + column,
                           .channels = block.columns - column,
                           .position = block.first_position + column,
                           .rows = strip.c_rows};
  float* const c = block.c + column;
  if (block.accumulates) AddToTile<kWhole>(c, place.rows, place.channels, sums);
  ApplyEpilogue<kWhole>(block.epilogue, place, sums);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    float* const to = c + place.rows[row];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      StoreLanes<kWhole>(sums[row][v], to + v * kLanes, place.channels - v * kLanes);
  }
}

// Without kWhole, the tile is the block's last and ends within its last vector.
template <int kRows, int kVectors, bool kWhole>
HWY_NOINLINE void MultiplyTile(const GemmBlock& block, const Strip& strip, int64_t column) {
  const Floats d;
  FloatVector sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  const int64_t panel_stride = block.b_panel_stride;
  const int64_t b_step = block.b_step;
  const int64_t a_step = strip.a_step;
  const int64_t ahead_step = strip.ahead_step;
  const float* b = block.b + column / kPanel * panel_stride + column % kPanel;
  const char* ahead = reinterpret_cast<const char*>(b) + strip.ahead;
  const float* a[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    a[row] = strip.a[row];
    // With little depth, the stores would otherwise wait for their cache lines.
    __builtin_prefetch(block.c + strip.c_rows[row] + column + kVectors * kLanes);
  }

  for (int64_t run = 0; run < strip.runs.count; ++run) {
    int64_t k = strip.a_runs[run];
    const int64_t end = k + strip.runs.length * a_step;
    do {
      FloatVector weights[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const int64_t panel = v * kLanes / kPanel * panel_stride;
        weights[v] = hn::LoadU(d, b + panel + v * kLanes % kPanel);
        if (kRows > 1 && v * kLanes % kPanel == 0)
          __builtin_prefetch(ahead + panel * sizeof(float), 0, 2);
      }
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const FloatVector factor = hn::Set(d, a[row][k]);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v)
          sums[row][v] = hn::MulAdd(factor, weights[v], sums[row][v]);
      }
      b += b_step;
      ahead += ahead_step;
      k += a_step;
    } while (k != end);
  }
  StoreTile<kRows, kVectors, kWhole>(block, strip, column, sums);
}

// Cuts the columns into tiles, the widest first.
template <int kRows, int kVectors = WidestTile(kRows)>
void MultiplyStrip(const GemmBlock& block, const Strip& strip, int64_t column) {
  for (; column + kVectors * kLanes <= block.columns; column += kVectors * kLanes)
    MultiplyTile<kRows, kVectors, true>(block, strip, column);
  if (column == block.columns) return;
  if constexpr (kVectors <= 2) {
    if (block.columns - column > (kVectors - 1) * kLanes)
      return MultiplyTile<kRows, kVectors, false>(block, strip, column);
  }
  if constexpr (kVectors > 1) MultiplyStrip<kRows, kVectors / 2>(block, strip, column);
}

// Makes the strip read a dense copy of its rows.
void CopyStrip(Strip& strip, int64_t rows, float* copy) {
  bool are_neighbours = rows == kStripRows;
  for (int row = 1; row < rows; ++row) are_neighbours &= strip.a[row] == strip.a[0] + row;
  float* to = copy;
  for (int64_t run = 0; run < strip.runs.count; ++run) {
    for (int64_t i = 0, k = strip.a_runs[run]; i < strip.runs.length; ++i, k += strip.a_step) {
      if (are_neighbours) {
        std::memcpy(to, strip.a[0] + k, kStripRows * sizeof(float));
      } else {
        for (int row = 0; row < rows; ++row) to[row] = strip.a[row][k];
      }
      to += kStripRows;
    }
  }
  static constexpr int64_t kStart = 0;
  for (int row = 0; row < rows; ++row) strip.a[row] = copy + row;
  strip.a_runs = &kStart;
  strip.a_step = kStripRows;
  strip.runs = {.count = 1, .length = strip.runs.count * strip.runs.length};
}

void Multiply(const GemmBlock& block) {
  static constexpr std::array kByRows = {MultiplyStrip<1>, MultiplyStrip<2>, MultiplyStrip<3>,
                                         MultiplyStrip<4>, MultiplyStrip<5>, MultiplyStrip<6>};
  // Elements that lie far apart evict each other, which matters if they are read again.
  constexpr int64_t kFarApart = 128;
  const bool copies_a = block.a_step == 0 || (block.a_step >= kFarApart &&
                                              block.columns > WidestTile(kStripRows) * kLanes);
  float copy[GemmBlock::kMaxDepth * kStripRows];

  const int64_t strips = CeilDiv(block.rows, kStripRows);
  const int64_t ahead_step = block.b_ahead == 0 ? 0 : CeilDiv(kPanel * sizeof(float), strips);
  const int64_t depth = block.runs.count * block.runs.length;
  // No strip is much lower than the others, since a low one runs slowly.
  const int64_t height = block.rows / strips;
  const int64_t higher = block.rows % strips;
  for (int64_t index = 0, row = 0; index < strips; ++index) {
    const int64_t rows = height + (index < higher ? 1 : 0);
    Strip strip;
    for (int i = 0; i < rows; ++i) strip.a[i] = block.a + block.a_rows[row + i];
    strip.a_runs = block.a_runs;
    strip.a_step = block.a_step;
    strip.runs = block.runs;
    strip.c_rows = block.c_rows + row;
    strip.ahead = block.b_ahead * int64_t{sizeof(float)} + index * depth * ahead_step;
    strip.ahead_step = ahead_step;
    if (copies_a) CopyStrip(strip, rows, copy);
    kByRows[rows - 1](block, strip, 0);
    row += rows;
  }
}

// Four elements of each of four columns become four rows of a panel.
HWY_INLINE void TransposeSquare(const float* from, int64_t column_stride, float* to) {
  const hn::FixedTag<float, 4> d;
  const auto column = [&](int j) HWY_ATTR { return hn::LoadU(d, from + j * column_stride); };
  const auto early_left = hn::InterleaveLower(d, column(0), column(1));
  const auto early_right = hn::InterleaveLower(d, column(2), column(3));
  const auto late_left = hn::InterleaveUpper(d, column(0), column(1));
  const auto late_right = hn::InterleaveUpper(d, column(2), column(3));
  hn::StoreU(hn::ConcatLowerLower(d, early_right, early_left), d, to);
  hn::StoreU(hn::ConcatUpperUpper(d, early_right, early_left), d, to + kPanel);
  hn::StoreU(hn::ConcatLowerLower(d, late_right, late_left), d, to + 2 * kPanel);
  hn::StoreU(hn::ConcatUpperUpper(d, late_right, late_left), d, to + 3 * kPanel);
}

// One run of one panel, from columns whose elements are not neighbours in a row.
void GatherPanel(const UnpackedBlock& block, const float* from, int64_t columns, float* to) {
  const int64_t length = block.runs.length;
  if (columns < kPanel) std::fill_n(to, length * kPanel, 0.0F);
  const int64_t square_depth = block.depth_stride == 1 ? length / 4 * 4 : 0;
  const int64_t square_columns = columns / 4 * 4;
  for (int64_t j = 0; j < square_columns; j += 4) {
    for (int64_t k = 0; k < square_depth; k += 4)
      TransposeSquare(from + j * block.column_stride + k, block.column_stride, to + k * kPanel + j);
  }
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t k = j < square_columns ? square_depth : 0; k < length; ++k)
      to[k * kPanel + j] = from[j * block.column_stride + k * block.depth_stride];
  }
}

HWY_INLINE void PackRow(const float* from, int64_t columns, float* to, int64_t panel_stride) {
  const Floats d;
  for (; columns >= kPanel; columns -= kPanel, from += kPanel, to += panel_stride) {
    for (int64_t j = 0; j < kPanel; j += kLanes) hn::StoreU(hn::LoadU(d, from + j), d, to + j);
  }
  for (int64_t j = 0; columns > 0 && j < kPanel; j += kLanes)
    hn::StoreU(j < columns ? hn::LoadN(d, from + j, columns - j) : hn::Zero(d), d, to + j);
}

void Pack(const UnpackedBlock& block, float* panels, int64_t panel_stride) {
  for (int64_t run = 0; run < block.runs.count; ++run) {
    const float* from = block.b + block.b_runs[run];
    float* to = panels + run * block.runs.length * kPanel;
    if (block.column_stride == 1) {
      for (int64_t k = 0; k < block.runs.length; ++k)
        PackRow(from + k * block.depth_stride, block.columns, to + k * kPanel, panel_stride);
      continue;
    }
    for (int64_t j = 0; j < block.columns; j += kPanel, to += panel_stride)
      GatherPanel(block, from + j * block.column_stride, std::min(kPanel, block.columns - j), to);
  }
}

MicroKernels AllLoops() { return {.multiply = Multiply, .pack = Pack}; }

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

HWY_EXPORT(AllLoops);

MicroKernels MicroKernels::Find() { return HWY_DYNAMIC_DISPATCH(AllLoops)(); }

}  // namespace partita
#endif
