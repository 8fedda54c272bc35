#include "kernels/cpu/simd/softmax_rows.h"

#include <cmath>

#include "kernels/cpu/simd/simd_targets.h"
#include "tensor/interrupt.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/softmax_rows.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"
#include "kernels/cpu/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

// A row is some whole vectors and then a last one of `rest` lanes, at least one.
// That one stays in a register, since a load cannot follow a partial store quickly.
struct RowParts {
  RowParts(int64_t cols, int64_t lanes) : whole((cols - 1) / lanes * lanes), rest(cols - whole) {}

  int64_t whole;
  int64_t rest;
};

// The last vector, filled up with logits whose probability is zero.
template <typename D, typename T>
HWY_INLINE auto LoadLast(D d, const T* logits, RowParts parts) {
  return hn::LoadNOr(hn::Neg(hn::Inf(d)), d, logits + parts.whole, parts.rest);
}

// The row's maximum, in every lane. It may miss a NaN, which then shows in the sum.
template <typename D, typename T, typename V>
HWY_INLINE V Largest(D d, const T* logits, RowParts parts, V last) {
  const int64_t lanes = hn::Lanes(d);
  V other = last;
  int64_t i = 0;
  for (; i + lanes < parts.whole; i += 2 * lanes) {
    last = hn::Max(last, hn::LoadU(d, logits + i));
    other = hn::Max(other, hn::LoadU(d, logits + i + lanes));
  }
  if (i < parts.whole) last = hn::Max(last, hn::LoadU(d, logits + i));
  return hn::MaxOfLanes(d, hn::Max(last, other));
}

// exp(shifted), for arguments that are not positive.
template <typename D, typename V>
HWY_INLINE V Weight(D d, V shifted) {
  return hn::IfThenElse(hn::IsNaN(shifted), shifted, hn::Exp(d, shifted));
}

// The sum of exp(logit - largest), in every lane. With kStores, the terms of the
// whole vectors go to `out`.
template <bool kStores, typename D, typename T, typename V>
HWY_INLINE V SumWeights(D d, const T* logits, RowParts parts, V largest, V last_weights, T* out) {
  // Summing in blocks keeps the rounding error of a long row small.
  const int64_t block = 256 * hn::Lanes(d);
  V total = last_weights;
  for (int64_t start = 0; start < parts.whole; start += block) {
    if (start > 0) PollInterrupt(SoftmaxRows<T>::kCost * block);
    const int64_t end = HWY_MIN(start + block, parts.whole);
    V sum = hn::Zero(d);
    for (int64_t i = start; i < end; i += hn::Lanes(d)) {
      const V weights = Weight(d, hn::Sub(hn::LoadU(d, logits + i), largest));
      if constexpr (kStores) hn::StoreU(weights, d, out + i);
      sum = hn::Add(sum, weights);
    }
    total = hn::Add(total, sum);
  }
  return hn::SumOfLanes(d, total);
}

// log(softmax(x)) is (x - largest) - log(sum).
template <typename T>
struct Normalizer {
  T largest;
  T sum;
};

template <typename T>
HWY_INLINE Normalizer<T> SoftmaxRow(const T* logits, T* out, int64_t cols) {
  const hn::ScalableTag<T> d;
  const RowParts parts(cols, hn::Lanes(d));
  const auto last = LoadLast(d, logits, parts);
  const auto largest = Largest(d, logits, parts, last);
  const auto last_weights = Weight(d, hn::Sub(last, largest));
  const auto sum = SumWeights<true>(d, logits, parts, largest, last_weights, out);
  const auto scale = hn::Div(hn::Set(d, 1), sum);
  for (int64_t i = 0; i < parts.whole; i += hn::Lanes(d)) {
    hn::StoreU(hn::Mul(hn::LoadU(d, out + i), scale), d, out + i);
  }
  hn::StoreN(hn::Mul(last_weights, scale), d, out + parts.whole, parts.rest);
  return {hn::GetLane(largest), hn::GetLane(sum)};
}

template <typename T>
void Softmax(const T* logits, T* out, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) SoftmaxRow(logits + row * cols, out + row * cols, cols);
}

template <typename T>
void LogSoftmax(const T* logits, T* out, int64_t rows, int64_t cols) {
  const hn::ScalableTag<T> d;
  const RowParts parts(cols, hn::Lanes(d));
  for (int64_t row = 0; row < rows; ++row, logits += cols, out += cols) {
    const auto last = LoadLast(d, logits, parts);
    const auto largest = Largest(d, logits, parts, last);
    const auto last_weights = Weight(d, hn::Sub(last, largest));
    const auto sum = SumWeights<false>(d, logits, parts, largest, last_weights, out);
    const auto log_sum = hn::Set(d, std::log(hn::GetLane(sum)));
    for (int64_t i = 0; i < parts.whole; i += hn::Lanes(d)) {
      hn::StoreU(hn::Sub(hn::Sub(hn::LoadU(d, logits + i), largest), log_sum), d, out + i);
    }
    hn::StoreN(hn::Sub(hn::Sub(last, largest), log_sum), d, out + parts.whole, parts.rest);
  }
}

template <typename T>
T CrossEntropy(const T* logits, const T* labels, T* backprop, int64_t cols) {
  const hn::ScalableTag<T> d;
  const Normalizer<T> normalizer = SoftmaxRow(logits, backprop, cols);
  const auto largest = hn::Set(d, normalizer.largest);
  const auto log_sum = hn::Set(d, std::log(normalizer.sum));
  auto loss = hn::Zero(d);
  for (int64_t i = 0; i < cols; i += hn::Lanes(d)) {
    const size_t count = HWY_MIN(cols - i, static_cast<int64_t>(hn::Lanes(d)));
    const auto wanted = hn::LoadN(d, labels + i, count);
    const auto shifted = hn::Sub(hn::LoadNOr(largest, d, logits + i, count), largest);
    loss = hn::MulAdd(wanted, hn::Sub(log_sum, shifted), loss);
    StoreResult(d, hn::Sub(hn::LoadN(d, backprop + i, count), wanted), backprop + i, count);
  }
  return hn::ReduceSum(d, loss);
}

template <typename T>
T SparseCrossEntropy(const T* logits, int64_t label, T* backprop, int64_t cols) {
  const Normalizer<T> normalizer = SoftmaxRow(logits, backprop, cols);
  backprop[label] -= 1;
  return std::log(normalizer.sum) - (logits[label] - normalizer.largest);
}

template <typename T>
SoftmaxRows<T> AllFunctions() {
  return {Softmax<T>, LogSoftmax<T>, CrossEntropy<T>, SparseCrossEntropy<T>};
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {

template <>
SoftmaxRows<float> SoftmaxRows<float>::Find() {
  HWY_EXPORT_T(ForFloat, AllFunctions<float>);
  return HWY_DYNAMIC_DISPATCH_T(ForFloat)();
}

template <>
SoftmaxRows<double> SoftmaxRows<double>::Find() {
  HWY_EXPORT_T(ForDouble, AllFunctions<double>);
  return HWY_DYNAMIC_DISPATCH_T(ForDouble)();
}

}  // namespace partita
#endif
