// Applies an Epilogue to a tile of sums while they are in registers. The GEMM, the depthwise
// convolution and Winograd's output transform share it.

// Highway includes this once per target.
#if defined(PARTITA_KERNELS_CPU_GEMM_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PARTITA_KERNELS_CPU_GEMM_EPILOGUE_INL_H_
#undef PARTITA_KERNELS_CPU_GEMM_EPILOGUE_INL_H_
#else
#define PARTITA_KERNELS_CPU_GEMM_EPILOGUE_INL_H_
#endif

#include <atomic>
#include <bit>
#include <span>

#include "hwy/highway.h"
#include "kernels/ops/lowered/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A vector has at most as many lanes as a panel of packed weights has columns.
template <typename T>
using TagOf = hn::CappedTag<T, 16>;
template <typename T>
using VectorOf = hn::Vec<TagOf<T>>;
template <typename T>
inline constexpr int64_t kLanesOf = hn::MaxLanes(TagOf<T>());

using Floats = TagOf<float>;
using FloatVector = VectorOf<float>;
inline constexpr int64_t kLanes = kLanesOf<float>;

// These touch only the first `lanes` elements, or with kWhole the whole vector.
template <bool kWhole, typename T>
HWY_INLINE VectorOf<T> LoadLanes(const T* from, int64_t lanes) {
  return kWhole ? hn::LoadU(TagOf<T>(), from) : hn::LoadN(TagOf<T>(), from, lanes);
}

template <bool kWhole, typename T>
HWY_INLINE void StoreLanes(VectorOf<T> values, T* to, int64_t lanes) {
  if constexpr (kWhole) {
    hn::StoreU(values, TagOf<T>(), to);
  } else {
    hn::StoreN(values, TagOf<T>(), to, lanes);
  }
}

// Clamps as EpilogueOp::kClamp specifies.
HWY_INLINE FloatVector Clamped(FloatVector x, FloatVector low, FloatVector high) {
  // x86's minimum and maximum give their second operand if either is NaN, or if they are equal.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // Highway has no comparison that is true of NaN, and would need a third instruction.
  const __mmask16 is_above = _mm512_cmp_ps_mask(x.raw, low.raw, _CMP_NLE_UQ);
  return FloatVector{_mm512_mask_min_ps(low.raw, is_above, high.raw, x.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  // A blend is slow. Adding +0 turns -0 into +0, and adding -0 changes nothing.
  return hn::Add(hn::Min(high, hn::Max(low, x)), hn::And(low, hn::SignBit(Floats())));
#else
  return hn::IfThenElse(hn::Le(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x));
#endif
}

// Keeps the compiler from working out later addresses ahead of this point. It would do so for steps
// that never run, and keep the addresses in registers that the inner loops need.
HWY_INLINE void CompilerBarrier() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// Where a tile lies in the result. Each row of the tile is a few vectors of adjacent channels.
struct TilePosition {
  // The tile's first channel.
  int64_t channel;
  // The number of channels that remain, counting that one.
  int64_t channels;
  // Row i starts at `position + rows[i]` in the result. Only a residual needs these.
  int64_t position = 0;
  const int64_t* rows = nullptr;
};

template <EpilogueOp kOp, bool kWhole, int kRows, int kVectors>
HWY_INLINE void ApplyStep(const EpilogueStep& step, const TilePosition& place,
                          FloatVector (&tile)[kRows][kVectors]) {
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    const int64_t channel = place.channel + v * kLanes;
    const int64_t lanes = place.channels - v * kLanes;
    const FloatVector operand = LoadLanes<kWhole>(step.operand + channel, lanes);
    const FloatVector addend =
        kOp == EpilogueOp::kMultiplyAdd ? LoadLanes<kWhole>(step.addend + channel, lanes) : operand;
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      FloatVector& x = tile[row][v];
      if constexpr (kOp == EpilogueOp::kAdd) x = hn::Add(x, operand);
      if constexpr (kOp == EpilogueOp::kSubtract) x = hn::Sub(x, operand);
      if constexpr (kOp == EpilogueOp::kSubtractFrom) x = hn::Sub(operand, x);
      if constexpr (kOp == EpilogueOp::kMultiply) x = hn::Mul(x, operand);
      if constexpr (kOp == EpilogueOp::kDivide) x = hn::Div(x, operand);
      if constexpr (kOp == EpilogueOp::kMultiplyAdd) x = hn::MulAdd(x, operand, addend);
    }
  }
}

// Adds to the tile the rows that start at the offsets `rows` from `first`.
template <bool kWhole, typename T, int kRows, int kVectors>
HWY_INLINE void AddToTile(const T* first, const int64_t* rows, int64_t channels,
                          VectorOf<T> (&tile)[kRows][kVectors]) {
#pragma GCC unroll 16
  for (int row = 0; row < kRows; ++row) {
    const T* const from = first + rows[row];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const int64_t skipped = v * kLanesOf<T>;
      tile[row][v] = hn::Add(tile[row][v], LoadLanes<kWhole>(from + skipped, channels - skipped));
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void ClampTile(FloatVector low, FloatVector high, FloatVector (&tile)[kRows][kVectors]) {
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    FloatVector& x = tile[i / kVectors][i % kVectors];
    x = Clamped(x, low, high);
  }
}

// Each step is applied to the whole tile at once, so that the switch on its op costs little.
template <bool kWhole, int kRows, int kVectors>
HWY_INLINE void ApplyEpilogue(std::span<const EpilogueStep> steps, const TilePosition& place,
                              FloatVector (&tile)[kRows][kVectors]) {
  using enum EpilogueOp;
  const Floats d;
  for (const EpilogueStep& step : steps) {
    CompilerBarrier();
    switch (step.op) {
      case kAdd:
        ApplyStep<kAdd, kWhole>(step, place, tile);
        break;
      case kSubtract:
        ApplyStep<kSubtract, kWhole>(step, place, tile);
        break;
      case kSubtractFrom:
        ApplyStep<kSubtractFrom, kWhole>(step, place, tile);
        break;
      case kMultiply:
        ApplyStep<kMultiply, kWhole>(step, place, tile);
        break;
      case kDivide:
        ApplyStep<kDivide, kWhole>(step, place, tile);
        break;
      case kMultiplyAdd:
        ApplyStep<kMultiplyAdd, kWhole>(step, place, tile);
        break;
      case kAddResidual:
        AddToTile<kWhole>(step.operand + place.position, place.rows, place.channels, tile);
        break;
      case kClamp:
        // Given Relu's +0 as a constant, the compiler zeroes lanes in place and copies no register.
        if (std::bit_cast<uint32_t>(step.low) == 0) {
          ClampTile(hn::Zero(d), hn::Set(d, step.high), tile);
        } else {
          ClampTile(hn::Set(d, step.low), hn::Set(d, step.high), tile);
        }
        break;
    }
  }
}

}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
