// An Epilogue on vectors.

// Highway includes this once per target.
#if defined(PARTITA_KERNELS_CPU_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef PARTITA_KERNELS_CPU_EPILOGUE_INL_H_
#undef PARTITA_KERNELS_CPU_EPILOGUE_INL_H_
#else
#define PARTITA_KERNELS_CPU_EPILOGUE_INL_H_
#endif

#include "hwy/highway.h"
#include "kernels/ops/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using FloatVector = hn::Vec<Floats>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

// With kWhole, `lanes` is ignored.
template <bool kWhole>
HWY_INLINE FloatVector LoadLanes(const float* from, int64_t lanes) {
  return kWhole ? hn::LoadU(Floats(), from) : hn::LoadN(Floats(), from, lanes);
}

template <bool kWhole>
HWY_INLINE void StoreLanes(FloatVector values, float* to, int64_t lanes) {
  if constexpr (kWhole) {
    hn::StoreU(values, Floats(), to);
  } else {
    hn::StoreN(values, Floats(), to, lanes);
  }
}

// Lets a NaN through.
HWY_INLINE FloatVector Clamped(FloatVector x, FloatVector low, FloatVector high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  // These instructions give their second operand if either is NaN.
  return hn::Min(high, hn::Max(low, x));
#else
  return hn::IfThenElse(hn::Lt(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x));
#endif
}

// All but the residual, for one vector of channels.
struct ChannelEpilogue {
  template <bool kWhole>
  static HWY_INLINE ChannelEpilogue At(const Epilogue& epilogue, int64_t channel, int64_t lanes) {
    const Floats d;
    return {.scale = epilogue.scale != nullptr ? LoadLanes<kWhole>(epilogue.scale + channel, lanes)
                                               : hn::Set(d, 1),
            .shift = epilogue.shift != nullptr ? LoadLanes<kWhole>(epilogue.shift + channel, lanes)
                                               : hn::Zero(d),
            .low = hn::Set(d, epilogue.low),
            .high = hn::Set(d, epilogue.high)};
  }

  HWY_INLINE FloatVector Apply(FloatVector sum) const {
    return Clamped(hn::MulAdd(sum, scale, shift), low, high);
  }
  HWY_INLINE FloatVector Apply(FloatVector sum, FloatVector residual) const {
    return Clamped(hn::Add(hn::MulAdd(sum, scale, shift), residual), low, high);
  }

  FloatVector scale;
  FloatVector shift;
  FloatVector low;
  FloatVector high;
};

}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
