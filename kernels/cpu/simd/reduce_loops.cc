#include "kernels/cpu/simd/reduce_loops.h"

#include <algorithm>
#include <limits>

#include "kernels/cpu/simd/simd_targets.h"
#include "tensor/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/reduce_loops.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"
#include "kernels/cpu/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

template <Reducer kReducer, typename T>
T Identity() {
  using Limits = std::numeric_limits<T>;
  if constexpr (kReducer == Reducer::kMax) {
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  } else if constexpr (kReducer == Reducer::kMin) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  } else {
    return T(kReducer == Reducer::kProduct ? 1 : 0);
  }
}

// Bools are reduced as bytes.
template <typename T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// Joins two partial results.
template <Reducer kReducer, typename V>
HWY_INLINE V Merge(V a, V b) {
  if constexpr (kReducer == Reducer::kMax) {
    return Maximum(a, b);
  } else if constexpr (kReducer == Reducer::kMin) {
    return Minimum(a, b);
  } else {
    return hn::Add(a, b);
  }
}

// Accumulates input elements into a partial result.
template <Reducer kReducer, typename V>
HWY_INLINE V Take(V partial, V values) {
  if constexpr (kReducer == Reducer::kSumOfSquares) {
    return hn::MulAdd(values, values, partial);
  } else {
    return Merge<kReducer>(partial, values);
  }
}

template <Reducer kReducer, typename D, typename V>
HWY_INLINE hn::TFromD<D> MergeLanes(D d, V partial) {
  if constexpr (kReducer != Reducer::kMax && kReducer != Reducer::kMin) {
    return hn::ReduceSum(d, partial);
  } else {
    if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
      if (!hn::AllFalse(d, hn::IsNaN(partial))) return hn::GetLane(hn::NaN(d));
    }
    return kReducer == Reducer::kMax ? hn::ReduceMax(d, partial) : hn::ReduceMin(d, partial);
  }
}

template <bool kWhole, typename D>
HWY_INLINE auto LoadLanes(D d, const hn::TFromD<D>* data, int64_t width) {
  if constexpr (kWhole) {
    return hn::LoadU(d, data);
  } else {
    return hn::LoadN(d, data, width);
  }
}

// Reduces `count` vectors of `width` lanes that lie `stride` elements apart. Four
// partial results hide the latency of each step.
template <Reducer kReducer, bool kWhole, typename D, typename V>
HWY_INLINE V ReduceVectors(D d, V identity, const hn::TFromD<D>* data, int64_t count,
                           int64_t stride, int64_t width) {
  V a = identity;
  int64_t i = 0;
  if (count >= 4) {
    V b = identity;
    V c = identity;
    V e = identity;
    for (; i + 4 <= count; i += 4) {
      a = Take<kReducer>(a, LoadLanes<kWhole>(d, data + i * stride, width));
      b = Take<kReducer>(b, LoadLanes<kWhole>(d, data + (i + 1) * stride, width));
      c = Take<kReducer>(c, LoadLanes<kWhole>(d, data + (i + 2) * stride, width));
      e = Take<kReducer>(e, LoadLanes<kWhole>(d, data + (i + 3) * stride, width));
    }
    a = Merge<kReducer>(Merge<kReducer>(a, b), Merge<kReducer>(c, e));
  }
  for (; i < count; ++i) a = Take<kReducer>(a, LoadLanes<kWhole>(d, data + i * stride, width));
  return a;
}

template <Reducer kReducer, typename T>
void EachRow(const void* in, int64_t rows, int64_t cols, int64_t stride, void* out) {
  const hn::ScalableTag<Lane<T>> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t rest = cols % lanes;
  const auto identity = hn::Set(d, Identity<kReducer, T>());
  for (int64_t row = 0; row < rows; ++row) {
    const auto* data = static_cast<const Lane<T>*>(in) + row * stride;
    auto partial = ReduceVectors<kReducer, true>(d, identity, data, cols / lanes, lanes, lanes);
    if (rest > 0) {
      partial = Take<kReducer>(partial, hn::LoadNOr(identity, d, data + cols - rest, rest));
    }
    static_cast<Lane<T>*>(out)[row] = MergeLanes<kReducer>(d, partial);
  }
}

// Reduces a block of rows at a time, one vector of columns after another. The block has few rows
// where they are long, or the prefetcher would have too many streams to follow.
template <Reducer kReducer, typename T>
void EachColumn(const void* in, int64_t rows, int64_t cols, int64_t stride, void* out) {
  const hn::ScalableTag<Lane<T>> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t rest = cols % lanes;
  const int64_t whole = cols - rest;
  const int64_t band = stride * sizeof(T) <= 256 ? 64 : 8;
  const auto identity = hn::Set(d, Identity<kReducer, T>());
  auto* results = static_cast<Lane<T>*>(out);
  for (int64_t row = 0; row == 0 || row < rows; row += band) {
    const auto* data = static_cast<const Lane<T>*>(in) + row * stride;
    const int64_t height = std::min(band, rows - row);
    for (int64_t col = 0; col < whole; col += lanes) {
      auto partial = ReduceVectors<kReducer, true>(d, identity, data + col, height, stride, lanes);
      if (row > 0) partial = Merge<kReducer>(partial, hn::LoadU(d, results + col));
      hn::StoreU(partial, d, results + col);
    }
    if (rest == 0) continue;
    auto partial = ReduceVectors<kReducer, false>(d, identity, data + whole, height, stride, rest);
    if (row > 0) partial = Merge<kReducer>(partial, hn::LoadN(d, results + whole, rest));
    hn::StoreN(partial, d, results + whole, rest);
  }
}

template <Reducer kReducer, typename... Types>
ReduceLoops FindAmong(DType dtype) {
  ReduceLoops loops;
  ((loops = dtype == kDTypeOf<Types>
                ? ReduceLoops{EachRow<kReducer, Types>, EachColumn<kReducer, Types>}
                : loops),
   ...);
  return loops;
}

// The result has null functions for the combinations that are not worth vectorising.
ReduceLoops FindVectorLoops(Reducer reducer, DType dtype) {
  switch (reducer) {
    case Reducer::kSum:
      return FindAmong<Reducer::kSum, float, double, int32_t, int64_t>(dtype);
    case Reducer::kSumOfSquares:
      return FindAmong<Reducer::kSumOfSquares, float, double>(dtype);
    case Reducer::kMax:
      return FindAmong<Reducer::kMax, float, double, int32_t, bool>(dtype);
    case Reducer::kMin:
      return FindAmong<Reducer::kMin, float, double, int32_t, bool>(dtype);
    default:
      return {};
  }
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(FindVectorLoops);

using HWY_STATIC_NAMESPACE::Identity;

// Floats reach this only for products, so the extremes need not mind NaN.
template <Reducer kReducer, typename T>
T TakeElement(T partial, T value) {
  if constexpr (kReducer == Reducer::kSum) {
    return partial + value;
  } else if constexpr (kReducer == Reducer::kSumOfSquares && kIsComplex<T>) {
    return partial + std::norm(value);
  } else if constexpr (kReducer == Reducer::kSumOfSquares) {
    return partial + value * value;
  } else if constexpr (kReducer == Reducer::kProduct) {
    return partial * value;
  } else {
    return kReducer == Reducer::kMax ? std::max(partial, value) : std::min(partial, value);
  }
}

template <Reducer kReducer, typename T>
void EachRowByElement(const void* in, int64_t rows, int64_t cols, int64_t stride, void* out) {
  for (int64_t row = 0; row < rows; ++row) {
    const T* data = static_cast<const T*>(in) + row * stride;
    T partial = Identity<kReducer, T>();
#pragma GCC novector
    for (int64_t col = 0; col < cols; ++col) partial = TakeElement<kReducer>(partial, data[col]);
    static_cast<T*>(out)[row] = partial;
  }
}

template <Reducer kReducer, typename T>
void EachColumnByElement(const void* in, int64_t rows, int64_t cols, int64_t stride, void* out) {
  T* results = static_cast<T*>(out);
  std::fill_n(results, cols, Identity<kReducer, T>());
  for (int64_t row = 0; row < rows; ++row) {
    const T* data = static_cast<const T*>(in) + row * stride;
#pragma GCC novector
    for (int64_t col = 0; col < cols; ++col) {
      results[col] = TakeElement<kReducer>(results[col], data[col]);
    }
  }
}

template <Reducer kReducer, typename List>
ReduceLoops FindElementLoops(DType dtype) {
  ReduceLoops loops{.cost = 6};
  Visit<List>(dtype, [&]<typename T>() {
    loops.each_row = EachRowByElement<kReducer, T>;
    loops.each_column = EachColumnByElement<kReducer, T>;
  });
  return loops;
}

ReduceLoops FindElementLoops(Reducer reducer, DType dtype) {
  using IntegerOrComplexTypes = IntegerTypes::With<Complex64, Complex128>;
  switch (reducer) {
    case Reducer::kSum:
      return FindElementLoops<Reducer::kSum, IntegerOrComplexTypes>(dtype);
    case Reducer::kSumOfSquares:
      return FindElementLoops<Reducer::kSumOfSquares, IntegerOrComplexTypes>(dtype);
    case Reducer::kProduct:
      return FindElementLoops<Reducer::kProduct, NumberTypes>(dtype);
    case Reducer::kMax:
      return FindElementLoops<Reducer::kMax, IntegerTypes>(dtype);
    case Reducer::kMin:
      return FindElementLoops<Reducer::kMin, IntegerTypes>(dtype);
  }
  return {};
}

}  // namespace

absl::StatusOr<ReduceLoops> ReduceLoops::Find(Reducer reducer, DType dtype) {
  ReduceLoops loops = HWY_DYNAMIC_DISPATCH(FindVectorLoops)(reducer, dtype);
  if (loops.each_row == nullptr) loops = FindElementLoops(reducer, dtype);
  if (loops.each_row == nullptr) return UnsupportedDType(dtype);
  return loops;
}

}  // namespace partita
#endif
