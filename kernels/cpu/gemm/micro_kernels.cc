#include "kernels/cpu/gemm/micro_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "kernels/cpu/simd/simd_targets.h"
#include "kernels/ops/lowered/contraction.h"
#include "tensor/dispatch.h"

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
constexpr int kTileRows = GemmBlock::kTileRows;

// The width of the widest tile, in vectors. A tile takes up to 24 of 32 registers, or 12 of 16.
// Fewer rows need more vectors to hide the latency of a multiply-add. Integer sums have no such
// latency, so they get fewer shapes of tile, which saves build time.
template <typename T>
constexpr int WidestTile(int rows) {
  if (std::is_integral_v<T>) return rows == 1 ? 2 : 1;
  if (rows == 1) return 8;
  return rows <= 3 || HWY_MAX_BYTES >= 64 ? 4 : 2;
}

// The rows of a block that one row of tiles covers.
template <typename T>
struct Strip {
  std::array<const T*, kTileRows> a;
  const int64_t* a_runs;
  int64_t a_step;
  DepthRuns runs;
  const int64_t* c_rows;
  // Each strip prefetches its own share of the next block of b. These are in bytes.
  int64_t ahead;
  int64_t ahead_step;
};

template <bool kWhole, typename T, int kRows, int kVectors>
HWY_INLINE void StoreTile(const GemmBlock& block, const Strip<T>& strip, int64_t column,
                          VectorOf<T> (&sums)[kRows][kVectors]) {
  CompilerBarrier();
  const TilePosition place{.channel = block.first_column + column,
                           .channels = block.columns - column,
                           .position = block.first_position + column,
                           .rows = strip.c_rows};
  T* const c = static_cast<T*>(block.c) + column;
  if (block.accumulates) AddToTile<kWhole>(c, place.rows, place.channels, sums);
  if constexpr (std::is_same_v<T, float>) ApplyEpilogue<kWhole>(block.epilogue, place, sums);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    T* const to = c + place.rows[row];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      StoreLanes<kWhole>(sums[row][v], to + v * kLanesOf<T>, place.channels - v * kLanesOf<T>);
  }
}

// The micro-kernel. Without kWhole, the block's columns may end within the tile's last vector.
template <typename T, int kRows, int kVectors, bool kWhole>
HWY_NOINLINE void MultiplyTile(const GemmBlock& block, const Strip<T>& strip, int64_t column) {
  constexpr int64_t kStep = kLanesOf<T>;
  const TagOf<T> d;
  VectorOf<T> sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  const int64_t panel_stride = block.b_panel_stride;
  const int64_t b_step = block.b_step;
  const int64_t a_step = strip.a_step;
  const int64_t ahead_step = strip.ahead_step;
  const int64_t last_lanes = block.columns - column - (kVectors - 1) * kStep;
  // A partial load costs nothing extra where it is one masked instruction.
  const bool loads_whole = kWhole || (HWY_MEM_OPS_MIGHT_FAULT && block.is_b_padded);
  const T* b = static_cast<const T*>(block.b) + column / kPanel * panel_stride + column % kPanel;
  const char* ahead = reinterpret_cast<const char*>(b) + strip.ahead;
  const T* a[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    a[row] = strip.a[row];
    // With little depth, the stores would otherwise wait for their cache lines.
    __builtin_prefetch(static_cast<T*>(block.c) + strip.c_rows[row] + column + kVectors * kStep);
  }

  for (int64_t run = 0; run < strip.runs.count; ++run) {
    int64_t k = strip.a_runs[run];
    const int64_t end = k + strip.runs.length * a_step;
    do {
      VectorOf<T> weights[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const int64_t panel = v * kStep / kPanel * panel_stride;
        const T* const from = b + panel + v * kStep % kPanel;
        weights[v] =
            v < kVectors - 1 || loads_whole ? hn::LoadU(d, from) : hn::LoadN(d, from, last_lanes);
        if (kRows > 1 && v * kStep % kPanel == 0)
          __builtin_prefetch(ahead + panel * sizeof(T), 0, 2);
      }
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const VectorOf<T> factor = hn::Set(d, a[row][k]);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v)
          sums[row][v] = hn::MulAdd(factor, weights[v], sums[row][v]);
      }
      b += b_step;
      ahead += ahead_step;
      k += a_step;
    } while (k != end);
  }
  StoreTile<kWhole>(block, strip, column, sums);
}

// Cuts the columns into tiles, the widest first.
template <typename T, int kRows, int kVectors = WidestTile<T>(kRows)>
void MultiplyStrip(const GemmBlock& block, const Strip<T>& strip, int64_t column) {
  constexpr int64_t kWidth = kVectors * kLanesOf<T>;
  // Only float32 is worth a separate kernel for a whole tile of one vector.
  constexpr bool kHasWholeKernel = kVectors > 1 || std::is_same_v<T, float>;
  for (; column + kWidth <= block.columns; column += kWidth)
    MultiplyTile<T, kRows, kVectors, kHasWholeKernel>(block, strip, column);
  if (column == block.columns) return;
  if constexpr (kVectors <= 2) {
    if (block.columns - column > kWidth - kLanesOf<T>)
      return MultiplyTile<T, kRows, kVectors, false>(block, strip, column);
  }
  if constexpr (kVectors > 1) MultiplyStrip<T, kRows, kVectors / 2>(block, strip, column);
}

// Packs the strip's rows of a into `packed`, and points the strip at that.
template <typename T>
void PackStrip(Strip<T>& strip, int64_t rows, T* packed) {
  bool are_adjacent = rows == kTileRows;
  for (int row = 1; row < rows; ++row) are_adjacent &= strip.a[row] == strip.a[0] + row;
  T* to = packed;
  for (int64_t run = 0; run < strip.runs.count; ++run) {
    for (int64_t i = 0, k = strip.a_runs[run]; i < strip.runs.length; ++i, k += strip.a_step) {
      if (are_adjacent) {
        std::memcpy(to, strip.a[0] + k, kTileRows * sizeof(T));
      } else {
        for (int row = 0; row < rows; ++row) to[row] = strip.a[row][k];
      }
      to += kTileRows;
    }
  }
  static constexpr int64_t kStart = 0;
  for (int row = 0; row < rows; ++row) strip.a[row] = packed + row;
  strip.a_runs = &kStart;
  strip.a_step = kTileRows;
  strip.runs = {.count = 1, .length = strip.runs.size()};
}

template <typename T>
void MultiplyByTiles(const GemmBlock& block) {
  static constexpr std::array kByRows = {MultiplyStrip<T, 1>, MultiplyStrip<T, 2>,
                                         MultiplyStrip<T, 3>, MultiplyStrip<T, 4>,
                                         MultiplyStrip<T, 5>, MultiplyStrip<T, 6>};
  // Elements with a large stride share cache sets and evict each other, so a is packed if several
  // tiles will read it. A stride of zero is packed because the micro-kernel counts steps by it.
  constexpr int64_t kLargeStride = 128;
  const bool packs_a =
      block.a_step == 0 ||
      (block.a_step >= kLargeStride && block.columns > WidestTile<T>(kTileRows) * kLanesOf<T>);
  T packed_a[GemmBlock::kMaxDepth * kTileRows];

  const int64_t strips = CeilDiv(block.rows, kTileRows);
  const int64_t ahead_step = block.b_ahead == 0 ? 0 : CeilDiv(kPanel * sizeof(T), strips);
  // The rows are shared out evenly, since a strip with few rows is inefficient.
  const int64_t height = strips == 1 ? block.rows : block.rows / strips;
  const int64_t taller_strips = block.rows - height * strips;
  for (int64_t index = 0, row = 0; index < strips; ++index) {
    const int64_t rows = height + (index < taller_strips ? 1 : 0);
    Strip<T> strip;
    for (int i = 0; i < rows; ++i)
      strip.a[i] = static_cast<const T*>(block.a) + block.a_rows[row + i];
    strip.a_runs = block.a_runs;
    strip.a_step = block.a_step;
    strip.runs = block.runs;
    strip.c_rows = block.c_rows + row;
    strip.ahead = block.b_ahead * int64_t{sizeof(T)} + index * block.runs.size() * ahead_step;
    strip.ahead_step = ahead_step;
    if (packs_a) PackStrip(strip, rows, packed_a);
    kByRows[rows - 1](block, strip, 0);
    row += rows;
  }
}

// The dot products of one row of a with kColumns columns of b.
template <int kColumns, typename T>
HWY_INLINE void DotColumns(const GemmBlock& block, const T* a, const T* b, T* c) {
  const TagOf<T> d;
  const int64_t depth = block.runs.length;
  const int64_t column_stride = block.b_panel_stride;
  VectorOf<T> sums[kColumns];
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) sums[j] = hn::Zero(d);
  int64_t k = 0;
  for (; k + kLanesOf<T> <= depth; k += kLanesOf<T>) {
    const VectorOf<T> factor = hn::LoadU(d, a + k);
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j)
      sums[j] = hn::MulAdd(factor, hn::LoadU(d, b + j * column_stride + k), sums[j]);
  }
  if (const int64_t left = depth - k; left > 0) {
    const VectorOf<T> factor = hn::LoadN(d, a + k, left);
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j)
      sums[j] = hn::MulAdd(factor, hn::LoadN(d, b + j * column_stride + k, left), sums[j]);
  }
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) {
    const T sum = hn::ReduceSum(d, sums[j]);
    c[j] = block.accumulates ? c[j] + sum : sum;
  }
}

template <typename T>
void MultiplyByDots(const GemmBlock& block) {
  const T* const b = static_cast<const T*>(block.b);
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* const a = static_cast<const T*>(block.a) + block.a_rows[row] + block.a_runs[0];
    T* const c = static_cast<T*>(block.c) + block.c_rows[row];
    int64_t j = 0;
    if constexpr (std::is_floating_point_v<T>) {
      for (; j + 4 <= block.columns; j += 4)
        DotColumns<4>(block, a, b + j * block.b_panel_stride, c + j);
    }
    for (; j < block.columns; ++j) DotColumns<1>(block, a, b + j * block.b_panel_stride, c + j);
  }
}

// Turns four elements from each of four columns into four rows of a panel.
template <typename T>
HWY_INLINE void TransposeSquare(const T* from, int64_t column_stride, T* to) {
  if constexpr (sizeof(T) == 4) {
    const hn::FixedTag<T, 4> d;
    const auto column = [&](int j) HWY_ATTR { return hn::LoadU(d, from + j * column_stride); };
    const auto early_left = hn::InterleaveLower(d, column(0), column(1));
    const auto early_right = hn::InterleaveLower(d, column(2), column(3));
    const auto late_left = hn::InterleaveUpper(d, column(0), column(1));
    const auto late_right = hn::InterleaveUpper(d, column(2), column(3));
    hn::StoreU(hn::ConcatLowerLower(d, early_right, early_left), d, to);
    hn::StoreU(hn::ConcatUpperUpper(d, early_right, early_left), d, to + kPanel);
    hn::StoreU(hn::ConcatLowerLower(d, late_right, late_left), d, to + 2 * kPanel);
    hn::StoreU(hn::ConcatUpperUpper(d, late_right, late_left), d, to + 3 * kPanel);
  } else {
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) to[i / 4 * kPanel + i % 4] = from[i % 4 * column_stride + i / 4];
  }
}

// Packs one run of one panel, from a b whose columns are not adjacent.
template <typename T>
void GatherPanel(const UnpackedBlock& block, const T* from, int64_t columns, T* to) {
  const int64_t length = block.runs.length;
  const int64_t column_stride = block.column_stride;
  const int64_t depth_stride = block.depth_stride;
  if (columns < kPanel) std::fill_n(to, length * kPanel, T{0});
  const int64_t square_depth = depth_stride == 1 ? length / 4 * 4 : 0;
  const int64_t square_columns = columns / 4 * 4;
  for (int64_t j = 0; j < square_columns; j += 4) {
    for (int64_t k = 0; k < square_depth; k += 4)
      TransposeSquare(from + j * column_stride + k, column_stride, to + k * kPanel + j);
  }
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t k = j < square_columns ? square_depth : 0; k < length; ++k)
      to[k * kPanel + j] = from[j * column_stride + k * depth_stride];
  }
}

template <typename T>
HWY_INLINE void PackRow(const T* from, int64_t columns, T* to, int64_t panel_stride) {
  const TagOf<T> d;
  for (; columns >= kPanel; columns -= kPanel, from += kPanel, to += panel_stride) {
    for (int64_t j = 0; j < kPanel; j += kLanesOf<T>) hn::StoreU(hn::LoadU(d, from + j), d, to + j);
  }
  for (int64_t j = 0; columns > 0 && j < kPanel; j += kLanesOf<T>)
    hn::StoreU(j < columns ? hn::LoadN(d, from + j, columns - j) : hn::Zero(d), d, to + j);
}

template <typename T>
void Pack(const UnpackedBlock& block, void* panels, int64_t panel_stride) {
  for (int64_t run = 0; run < block.runs.count; ++run) {
    const T* from = static_cast<const T*>(block.b) + block.b_runs[run];
    T* to = static_cast<T*>(panels) + run * block.runs.length * kPanel;
    if (block.column_stride == 1) {
      for (int64_t k = 0; k < block.runs.length; ++k)
        PackRow(from + k * block.depth_stride, block.columns, to + k * kPanel, panel_stride);
      continue;
    }
    for (int64_t j = 0; j < block.columns; j += kPanel, to += panel_stride)
      GatherPanel(block, from + j * block.column_stride, std::min(kPanel, block.columns - j), to);
  }
}

template <typename T>
constexpr MicroKernels kKernelsOf = {
    .multiply = MultiplyByTiles<T>, .multiply_by_dots = MultiplyByDots<T>, .pack = Pack<T>};

MicroKernels FindMicroKernels(DType dtype) {
  if (dtype == DType::kFloat32) return kKernelsOf<float>;
  if (dtype == DType::kFloat64) return kKernelsOf<double>;
  // Wrapping arithmetic gives the same bits with and without a sign.
  switch (DTypeSize(dtype)) {
    case 1:
      return kKernelsOf<uint8_t>;
    case 2:
      return kKernelsOf<uint16_t>;
    case 4:
      return kKernelsOf<uint32_t>;
    default:
      return kKernelsOf<uint64_t>;
  }
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

HWY_EXPORT(FindMicroKernels);

absl::StatusOr<MicroKernels> MicroKernels::For(DType dtype) {
  return Dispatch<RealTypes>(
      dtype, [&]<typename T>() { return HWY_DYNAMIC_DISPATCH(FindMicroKernels)(dtype); });
}

}  // namespace partita
#endif
