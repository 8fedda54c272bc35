#include "kernels/cpu/simd/convert.h"

#include <bit>
#include <cmath>
#include <limits>

#include "kernels/cpu/simd/float8.h"
#include "kernels/cpu/simd/simd_targets.h"
#include "tensor/dispatch.h"
#include "tensor/quantized.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/convert.cc"
#include "hwy/foreach_target.h"
// These must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace partita::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The compiler vectorises this for each target.
template <typename From, typename To>
void ConvertVectors(const void* HWY_RESTRICT from, void* HWY_RESTRICT to, int64_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) target[i] = ConvertElement<To>(source[i]);
}

// These need hardware conversion, because Highway's emulation is inexact for NaN and overflow.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
template <>
void ConvertVectors<Half, float>(const void* from, void* to, int64_t count) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const int64_t lanes = hn::Lanes(floats);
  const auto* source = static_cast<const Half*>(from);
  auto* target = static_cast<float*>(to);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto narrow = hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(source + i));
    hn::StoreU(hn::PromoteTo(floats, narrow), floats, target + i);
  }
  for (; i < count; ++i) target[i] = static_cast<float>(source[i]);
}

template <>
void ConvertVectors<float, Half>(const void* from, void* to, int64_t count) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const int64_t lanes = hn::Lanes(floats);
  const auto* source = static_cast<const float*>(from);
  auto* target = static_cast<Half*>(to);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto narrow = hn::DemoteTo(halves, hn::LoadU(floats, source + i));
    hn::StoreU(narrow, halves, reinterpret_cast<hwy::float16_t*>(target + i));
  }
  for (; i < count; ++i) target[i] = Half(source[i]);
}
#endif

template <typename From, typename... Targets>
ConvertLoop FindAmong(DType to) {
  ConvertLoop loop = nullptr;
  ((loop = to == kDTypeOf<Targets> ? ConvertVectors<From, Targets> : loop), ...);
  return loop;
}

// Returns null for the pairs of dtypes that models seldom use.
ConvertLoop FindVectorLoop(DType from, DType to) {
  switch (from) {
    case DType::kFloat32:
      return FindAmong<float, Half, BFloat16, double, int32_t, int64_t, uint8_t>(to);
    case DType::kFloat16:
      return FindAmong<Half, float>(to);
    case DType::kBFloat16:
      return FindAmong<BFloat16, float>(to);
    case DType::kFloat64:
      return FindAmong<double, float>(to);
    case DType::kInt32:
      return FindAmong<int32_t, float, int64_t>(to);
    case DType::kInt64:
      return FindAmong<int64_t, float, int32_t>(to);
    case DType::kBool:  // A byte of zero or one.
    case DType::kUInt8:
      return FindAmong<uint8_t, float, int32_t>(to);
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace partita::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace partita {
namespace {

HWY_EXPORT(FindVectorLoop);

// This is not vectorised, which saves compile time and code size in its 225 instantiations.
template <typename From, typename To>
void ConvertElements(const void* from, void* to, int64_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
#pragma GCC novector
  for (int64_t i = 0; i < count; ++i) target[i] = ConvertElement<To>(source[i]);
}

// The significant bits of a float, or of each part of a complex number.
template <typename T>
constexpr int Digits() {
  if constexpr (kIsComplex<T>) {
    return Digits<typename T::value_type>();
  } else if constexpr (kIsHalf<T>) {
    return std::is_same_v<T, Half> ? 11 : 8;
  } else {
    return std::numeric_limits<T>::digits;
  }
}

template <typename T>
T KeepDigits(T value, int digits) {
  if constexpr (kIsComplex<T>) {
    return {KeepDigits(value.real(), digits), KeepDigits(value.imag(), digits)};
  } else {
    // Truncating a NaN could clear every bit that distinguishes it from infinity.
    if (std::isnan(value)) return value;
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    return std::bit_cast<T>(std::bit_cast<Bits>(value) & (~Bits{0} << (Digits<T>() - digits)));
  }
}

template <typename From, typename To>
void TruncateElements(const void* from, void* to, int64_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) {
    target[i] = ConvertElement<To>(KeepDigits(source[i], Digits<To>()));
  }
}

}  // namespace

absl::StatusOr<ConvertLoop> FindConvertLoop(DType from, DType to) {
  // Cast treats a quantised integer as the integer that it is stored as.
  from = Unquantized(from);
  to = Unquantized(to);
  if (const ConvertLoop loop = HWY_DYNAMIC_DISPATCH(FindVectorLoop)(from, to)) return loop;
  ConvertLoop loop = FindFloat8Loop(from, to);
  Visit<PlainTypes>(from, [&]<typename From>() {
    Visit<PlainTypes>(to, [&]<typename To>() { loop = ConvertElements<From, To>; });
  });
  if (loop == nullptr) return UnsupportedDType(kPlainTypes.contains(from) ? to : from);
  return loop;
}

absl::StatusOr<ConvertLoop> FindTruncatingLoop(DType from, DType to) {
  ConvertLoop loop = nullptr;
  Visit<FloatOrComplexTypes>(from, [&]<typename From>() {
    Visit<TypeList<Half, BFloat16, float, Complex64>>(to, [&]<typename To>() {
      if constexpr (Digits<To>() < Digits<From>()) loop = TruncateElements<From, To>;
    });
  });
  if (loop == nullptr) return FindConvertLoop(from, to);
  return loop;
}

absl::StatusOr<Tensor> Convert(const KernelEnv& env, const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  ASSIGN_OR_RETURN(const ConvertLoop loop, FindConvertLoop(tensor.dtype(), dtype));
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(*env.allocator, dtype, tensor.shape()));
  const size_t from_size = DTypeSize(tensor.dtype());
  const size_t to_size = DTypeSize(dtype);
  ParallelFor(*env.runner, tensor.size(), 1, [&](int64_t begin, int64_t end) {
    loop(tensor.data() + begin * from_size, result.mutable_data() + begin * to_size, end - begin);
  });
  return result;
}

}  // namespace partita
#endif
