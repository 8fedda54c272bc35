#include "kernels/cpu/gemm/block_product.h"

#include <algorithm>
#include <type_traits>

#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

// Highway includes this file again for each instruction set, so the order matters.
// clang-format off
#include "kernels/cpu/simd/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gemm/block_product.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

// A tile of c stays in registers: 24 of 32, or 12 of 16.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_MAX_BYTES >= 64 ? 4 : 2;
// A panel of b stays in the first cache, and a band of a in the second.
constexpr int64_t kPanelDepth = 128;
constexpr int64_t kBandRows = 64 * kTileRows;

// Rows of b must be readable to the end of their last vector.
template <typename T, int kRows, int kVectors>
HWY_INLINE void MultiplyTile(const BlockProduct& panel, const T* a, const T* b, T* c) {
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
  }
  for (int64_t k = panel.depth; k > 0; --k) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const auto factor = hn::Set(d, a[row * panel.a_row_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = hn::MulAdd(factor, hn::LoadU(d, b + v * kLanes<T>), sums[row][v]);
      }
    }
    a += panel.a_depth_stride;
    b += panel.b_depth_stride;
  }
  const int64_t columns = panel.columns;
  const int64_t c_row_stride = panel.c_row_stride;
  const bool accumulate = panel.accumulate;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      T* to = c + row * c_row_stride + v * kLanes<T>;
      const auto sum = sums[row][v];
      if (kVectors > 1 || columns == kLanes<T>) {
        hn::StoreU(accumulate ? hn::Add(sum, hn::LoadU(d, to)) : sum, d, to);
      } else {
        hn::StoreN(accumulate ? hn::Add(sum, hn::LoadN(d, to, columns)) : sum, d, to, columns);
      }
    }
  }
}

template <typename T>
void CopyPanel(const BlockProduct& panel, const T* b, int64_t width, T* packed) {
  const hn::ScalableTag<T> d;
  if (panel.b_column_stride == 1) {
    for (int64_t k = 0; k < panel.depth; ++k) {
      for (int64_t j = 0; j < width; j += kLanes<T>) {
        const T* from = b + k * panel.b_depth_stride + j;
        hn::Store(hn::LoadN(d, from, panel.columns - j), d, packed + k * width + j);
      }
    }
    return;
  }
  if (panel.columns < width) std::fill_n(packed, panel.depth * width, T{0});
  for (int64_t j = 0; j < panel.columns; ++j) {
    const T* column = b + j * panel.b_column_stride;
    for (int64_t k = 0; k < panel.depth; ++k) {
      packed[k * width + j] = column[k * panel.b_depth_stride];
    }
  }
}

// The panel is kVectors wide, or narrower than one vector.
template <typename T, int kVectors>
HWY_NOINLINE void MultiplyPanel(BlockProduct panel, const T* a, const T* b, T* c) {
  PollInterrupt(panel.rows * (panel.depth + kLanes<T>)*kVectors);
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  HWY_ALIGN T packed[kPanelDepth * kWidth];
  // Rows that lie far apart evict each other, which matters if they are read often.
  const bool is_reread = panel.rows > 2 * kTileRows && panel.b_depth_stride > 2 * kWidth;
  if (panel.b_column_stride != 1 || panel.columns < kWidth || is_reread) {
    CopyPanel(panel, b, kWidth, packed);
    b = packed;
    panel.b_depth_stride = kWidth;
  }
  int64_t row = 0;
  for (; row + kTileRows <= panel.rows; row += kTileRows) {
    MultiplyTile<T, kTileRows, kVectors>(panel, a + row * panel.a_row_stride, b,
                                         c + row * panel.c_row_stride);
  }
  for (; row + 2 <= panel.rows; row += 2) {
    MultiplyTile<T, 2, kVectors>(panel, a + row * panel.a_row_stride, b,
                                 c + row * panel.c_row_stride);
  }
  if (row < panel.rows) {
    MultiplyTile<T, 1, kVectors>(panel, a + row * panel.a_row_stride, b,
                                 c + row * panel.c_row_stride);
  }
}

// Cuts the columns into panels, the widest first.
template <typename T>
void MultiplyBand(BlockProduct band, const T* a, const T* b, T* c) {
  for (int64_t left = band.columns; left > 0; left -= band.columns) {
    if (left >= kTileVectors * kLanes<T>) {
      band.columns = kTileVectors * kLanes<T>;
      MultiplyPanel<T, kTileVectors>(band, a, b, c);
    } else if (left >= 2 * kLanes<T>) {
      band.columns = 2 * kLanes<T>;
      MultiplyPanel<T, 2>(band, a, b, c);
    } else {
      band.columns = std::min(left, kLanes<T>);
      MultiplyPanel<T, 1>(band, a, b, c);
    }
    b += band.columns * band.b_column_stride;
    c += band.columns;
  }
}

template <typename T, int kColumns>
HWY_INLINE void DotColumns(const BlockProduct& product, const T* a, const T* b, T* c) {
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> sums[kColumns];
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) sums[j] = hn::Zero(d);
  int64_t k = 0;
  do {
    const int64_t end = std::min(product.depth, k + Interrupt::kInterval);
    PollInterrupt((end - k) * kColumns);
    for (; k + kLanes<T> <= end; k += kLanes<T>) {
      const auto factor = hn::LoadU(d, a + k);
#pragma GCC unroll 4
      for (int j = 0; j < kColumns; ++j) {
        sums[j] = hn::MulAdd(factor, hn::LoadU(d, b + j * product.b_column_stride + k), sums[j]);
      }
    }
  } while (k + kLanes<T> <= product.depth);
  if (const int64_t left = product.depth - k; left > 0) {
    const auto factor = hn::LoadN(d, a + k, left);
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j) {
      const auto other = hn::LoadN(d, b + j * product.b_column_stride + k, left);
      sums[j] = hn::MulAdd(factor, other, sums[j]);
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) {
    const T sum = hn::ReduceSum(d, sums[j]);
    c[j] = product.accumulate ? c[j] + sum : sum;
  }
}

// For operands that are both contiguous in depth.
template <typename T>
void MultiplyByDots(const BlockProduct& product, const T* a, const T* b, T* c) {
  for (int64_t row = 0; row < product.rows; ++row) {
    int64_t j = 0;
    for (; j + 4 <= product.columns; j += 4) {
      DotColumns<T, 4>(product, a, b + j * product.b_column_stride, c + j);
    }
    for (; j < product.columns; ++j) {
      DotColumns<T, 1>(product, a, b + j * product.b_column_stride, c + j);
    }
    a += product.a_row_stride;
    c += product.c_row_stride;
  }
}

template <typename T>
void Multiply(BlockProduct product, const T* a, const T* b, T* c) {
  if (product.columns == 1 && product.c_row_stride == 1) {
    // A column would fill one lane. Its transpose is the same memory.
    std::swap(a, b);
    std::swap(product.rows, product.columns);
    std::swap(product.a_row_stride, product.b_column_stride);
    std::swap(product.a_depth_stride, product.b_depth_stride);
  }
  if (product.a_depth_stride == 1 && product.b_depth_stride == 1 && product.rows < kTileRows &&
      product.depth > 1) {
    MultiplyByDots(product, a, b, c);
    return;
  }
  BlockProduct band = product;
  for (int64_t row = 0; row < product.rows; row += kBandRows) {
    band.rows = std::min(kBandRows, product.rows - row);
    for (int64_t k = 0; k < product.depth; k += kPanelDepth) {
      band.depth = std::min(kPanelDepth, product.depth - k);
      band.accumulate = product.accumulate || k > 0;
      MultiplyBand(band, a + row * product.a_row_stride + k * product.a_depth_stride,
                   b + k * product.b_depth_stride, c + row * product.c_row_stride);
    }
  }
}

template <typename T>
void MultiplyFloats(const BlockProduct& product, const void* a, const void* b, void* c) {
  Multiply(product, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c));
}

BlockMultiplier FloatMultiplier(DType dtype) {
  return dtype == DType::kFloat32 ? MultiplyFloats<float> : MultiplyFloats<double>;
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(FloatMultiplier);

template <typename T>
void MultiplyIntegers(const BlockProduct& product, const void* a, const void* b, void* c) {
  const int64_t columns = product.columns;
  const int64_t column_stride = product.b_column_stride;
  for (int64_t row = 0; row < product.rows; ++row) {
    const T* factors = static_cast<const T*>(a) + row * product.a_row_stride;
    T* sums = static_cast<T*>(c) + row * product.c_row_stride;
    if (!product.accumulate) std::fill_n(sums, columns, T{0});
    for (int64_t k = 0; k < product.depth; ++k) {
      PollInterrupt(columns);
      const T factor = factors[k * product.a_depth_stride];
      const T* others = static_cast<const T*>(b) + k * product.b_depth_stride;
      if (column_stride == 1) {
        for (int64_t j = 0; j < columns; ++j) sums[j] += factor * others[j];
      } else {
        for (int64_t j = 0; j < columns; ++j) sums[j] += factor * others[j * column_stride];
      }
    }
  }
}

}  // namespace

absl::StatusOr<BlockMultiplier> FindBlockMultiplier(DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64) {
    return HWY_DYNAMIC_DISPATCH(FloatMultiplier)(dtype);
  }
  // Wrapping arithmetic gives the same bits with and without a sign.
  return Dispatch<IntegerTypes>(dtype, []<typename T>() -> BlockMultiplier {
    return MultiplyIntegers<std::make_unsigned_t<T>>;
  });
}

}  // namespace partita
#endif  // HWY_ONCE
