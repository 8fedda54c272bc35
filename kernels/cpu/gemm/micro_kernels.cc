#include "kernels/cpu/gemm/micro_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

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

template <typename T>
constexpr bool kIsFloat32 = std::is_same_v<T, float>;

// Each shape of tile is a kernel of its own for each instruction set, which costs build time. So
// only float32 has every shape, and not with SSE2, which few machines use. The integers have one.
template <typename T>
constexpr bool kHasAllShapes = kIsFloat32<T> && HWY_TARGET != HWY_SSE2;
template <typename T>
constexpr int kTallestTile = std::is_integral_v<T> ? 1 : kTileRows;

// In vectors. A tile takes up to 24 of 32 registers, or 12 of 16. Fewer rows need more vectors to
// hide the latency of a multiply-add.
template <typename T>
constexpr int WidestTile(int rows) {
  if (std::is_integral_v<T>) return 1;
  if (rows == 1 && kHasAllShapes<T>) return 8;
  return rows <= 3 || HWY_MAX_BYTES >= 64 ? 4 : 2;
}

// A strip is the rows of a block that one row of tiles covers. These are some of equal height.
struct Strips {
  IndexRange rows;
  // Each strip prefetches its own share of the next block of b. These are in bytes.
  int64_t ahead;
  int64_t ahead_step;
};

template <bool kWhole, typename T, int kRows, int kVectors>
HWY_INLINE void StoreTile(const GemmBlock& block, const int64_t* c_rows, int64_t column,
                          VectorOf<T> (&sums)[kRows][kVectors]) {
  CompilerBarrier();
  const TilePosition place{.channel = block.first_column + column,
                           .channels = block.columns - column,
                           .position = block.first_position + column,
                           .rows = c_rows};
  T* const c = static_cast<T*>(block.c) + column;
  if (block.accumulates) AddToTile<kWhole>(c, place.rows, place.channels, sums);
  if constexpr (kIsFloat32<T>) ApplyEpilogue<kWhole>(block.epilogue, place, sums);
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    T* const to = c + place.rows[row];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      StoreLanes<kWhole>(sums[row][v], to + v * kLanesOf<T>, place.channels - v * kLanesOf<T>);
  }
}

// Computes one tile's sums over the block's depth. `a` has the start of each of its rows.
template <bool kWhole, typename T, int kRows, int kVectors>
HWY_INLINE void SumTile(const GemmBlock& block, const T* (&a)[kRows], int64_t column,
                        int64_t ahead_offset, int64_t ahead_step,
                        VectorOf<T> (&sums)[kRows][kVectors]) {
  constexpr int64_t kStep = kLanesOf<T>;
  const TagOf<T> d;
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  const int64_t panel_stride = block.b_panel_stride;
  const int64_t b_step = block.b_step;
  const int64_t a_step = block.a_step;
  const int64_t last_lanes = block.columns - column - (kVectors - 1) * kStep;
  // A partial load costs nothing extra where it is one masked instruction.
  const bool loads_whole = kWhole || (HWY_MEM_OPS_MIGHT_FAULT && block.is_b_padded);
  // Division is cheaper without a sign.
  const auto first = static_cast<uint64_t>(column);
  const T* b = static_cast<const T*>(block.b) + first / kPanel * panel_stride + first % kPanel;
  const char* ahead = reinterpret_cast<const char*>(b) + ahead_offset;

  int64_t run = 0;
  do {
    int64_t k = block.a_runs[run];
    const int64_t end = k + block.runs.length * a_step;
    do {
      VectorOf<T> weights[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const int64_t panel = v * kStep / kPanel * panel_stride;
        const T* const from = b + panel + v * kStep % kPanel;
        weights[v] =
            v < kVectors - 1 || loads_whole ? hn::LoadU(d, from) : hn::LoadN(d, from, last_lanes);
        // Only float32 weights are prepacked, and so have a next block to prefetch.
        if (kIsFloat32<T> && kRows > 1 && kVectors > 1 && v * kStep % kPanel == 0)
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
  } while (++run < block.runs.count);
}

// The micro-kernel, which covers some strips and columns with tiles of one shape. Without kWhole,
// the block's columns may end within a tile's last vector.
template <typename T, int kRows, int kVectors, bool kWhole>
HWY_NOINLINE void MultiplyTiles(const GemmBlock& block, const Strips& strips, IndexRange columns) {
  int64_t ahead = strips.ahead;
  const int64_t* a_rows = block.a_rows + strips.rows.begin;
  const int64_t* c_rows = block.c_rows + strips.rows.begin;
  const int64_t* const a_rows_end = block.a_rows + strips.rows.end;
  do {
    const T* a[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) a[row] = static_cast<const T*>(block.a) + a_rows[row];
    int64_t column = columns.begin;
    do {
      const int64_t next = column + kVectors * kLanesOf<T>;
      // With little depth, the next tile's stores would otherwise wait for their cache lines.
      if constexpr (kVectors > 1) {
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row)
          __builtin_prefetch(static_cast<T*>(block.c) + c_rows[row] + next);
      }
      VectorOf<T> sums[kRows][kVectors];
      SumTile<kWhole>(block, a, column, ahead, strips.ahead_step, sums);
      StoreTile<kWhole, T>(block, c_rows, column, sums);
      column = next;
    } while (column < columns.end);
    ahead += block.runs.size() * strips.ahead_step;
    a_rows += kRows;
    c_rows += kRows;
  } while (a_rows != a_rows_end);
}

// Cuts the columns from `column` on into tiles, the widest first.
template <typename T, int kRows, int kVectors = WidestTile<T>(kRows)>
void MultiplyStrips(const GemmBlock& block, const Strips& strips, int64_t column) {
  constexpr int64_t kWidth = kVectors * kLanesOf<T>;
  if constexpr (kVectors > 1 || kHasAllShapes<T>) {
    if (const int64_t end = block.columns / kWidth * kWidth; end > column) {
      MultiplyTiles<T, kRows, kVectors, true>(block, strips, {column, end});
      if (end == block.columns) return;
      column = end;
    }
  }
  if constexpr (kVectors == 1 || (kVectors == 2 && kHasAllShapes<T>)) {
    if (kVectors == 1 || block.columns - column > kLanesOf<T>)
      return MultiplyTiles<T, kRows, kVectors, false>(block, strips, {column, block.columns});
  }
  if constexpr (kVectors > 1) MultiplyStrips<T, kRows, kVectors / 2>(block, strips, column);
}

template <typename T>
HWY_INLINE void MultiplyStripsOfHeight(int64_t height, const GemmBlock& block,
                                       const Strips& strips) {
  static constexpr auto kByHeight = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&MultiplyStrips<T, kIndex + 1>...};
  }(std::make_integer_sequence<int, kTallestTile<T>>());
  kByHeight[height - 1](block, strips, 0);
}

// Multiplies one strip from a packed copy of its rows of a.
template <typename T>
HWY_NOINLINE void PackAndMultiplyStrip(GemmBlock block, Strips strip) {
  const int64_t height = strip.rows.size();
  const int64_t* const rows = block.a_rows + strip.rows.begin;
  bool are_adjacent = height == kTileRows;
  for (int row = 1; row < height; ++row) are_adjacent &= rows[row] == rows[0] + row;
  T packed[GemmBlock::kMaxDepth * kTileRows];
  T* to = packed;
  for (int64_t run = 0; run < block.runs.count; ++run) {
    const T* from = static_cast<const T*>(block.a) + block.a_runs[run];
    for (int64_t k = 0; k < block.runs.length; ++k, from += block.a_step, to += kTileRows) {
      if (are_adjacent) {
        std::memcpy(to, from + rows[0], kTileRows * sizeof(T));
      } else {
        for (int row = 0; row < height; ++row) to[row] = from[rows[row]];
      }
    }
  }
  static constexpr std::array<int64_t, kTileRows> kOffsets = {0, 1, 2, 3, 4, 5};
  block.a = packed;
  block.a_rows = block.a_runs = kOffsets.data();
  block.a_step = kTileRows;
  block.runs = {.count = 1, .length = block.runs.size()};
  block.c_rows += strip.rows.begin;
  strip.rows = {0, height};
  MultiplyStripsOfHeight<T>(height, block, strip);
}

template <typename T>
void MultiplyByTiles(const GemmBlock& block) {
  // Many elements with a large stride share cache sets and evict each other, so a is packed if
  // several tiles will read it. A stride of zero is packed as the micro-kernel counts steps by it.
  constexpr int64_t kLargeStride = 128;
  constexpr int64_t kLargeSpan = 128 * kLargeStride;
  const bool is_scattered =
      block.a_step >= kLargeStride && block.a_step * block.runs.size() > kLargeSpan;
  const bool is_reread = block.columns > WidestTile<T>(kTileRows) * kLanesOf<T>;
  const bool packs_a =
      std::is_floating_point_v<T> && (block.a_step == 0 || (is_scattered && is_reread));
  constexpr int64_t kPanelRowBytes = kPanel * sizeof(T);
  Strips strips{.rows = {0, block.rows},
                .ahead = block.b_ahead * int64_t{sizeof(T)},
                .ahead_step = block.b_ahead == 0 ? 0 : kPanelRowBytes};
  if (block.rows <= kTallestTile<T> && !packs_a)
    return MultiplyStripsOfHeight<T>(block.rows, block, strips);

  // The rows are shared out evenly, since a strip with few rows is inefficient.
  const int64_t count = CeilDiv(block.rows, kTallestTile<T>);
  const int64_t low_height = block.rows / count;
  const int64_t taller_count = block.rows % count;
  if (block.b_ahead != 0) strips.ahead_step = CeilDiv(kPanelRowBytes, count);
  // Shallow strips are multiplied several to a call, as many as stay in the L1 cache together.
  const int64_t most_at_once = packs_a ? 1 : GemmBlock::kMaxDepth / block.runs.size();
  for (int64_t index = 0, row = 0; index < count; row = strips.rows.end) {
    const bool is_taller = index < taller_count;
    const int64_t height = low_height + (is_taller ? 1 : 0);
    const int64_t at_once = std::min(most_at_once, (is_taller ? taller_count : count) - index);
    strips.rows = {row, row + at_once * height};
    if (!packs_a) {
      MultiplyStripsOfHeight<T>(height, block, strips);
    } else if constexpr (std::is_floating_point_v<T>) {
      PackAndMultiplyStrip<T>(block, strips);
    }
    strips.ahead += at_once * block.runs.size() * strips.ahead_step;
    index += at_once;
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
  const int64_t square_depth =
      std::is_floating_point_v<T> && depth_stride == 1 ? length / 4 * 4 : 0;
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
