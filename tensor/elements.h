// The C++ type behind each DType.

#ifndef PARTITA_TENSOR_ELEMENTS_H_
#define PARTITA_TENSOR_ELEMENTS_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "tensor/dtype.h"
#include "tensor/float16.h"

namespace partita {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

// Declared in reference_tracer.h.
class ReferenceTracer;

// The base class of what a resource handle points to, such as a variable or a table.
class Resource {
 public:
  virtual ~Resource() = default;
};

// The base class of what the node that made a handle declares about its resource, such as a lookup
// table's dtypes.
class ResourceSpec {
 public:
  virtual ~ResourceSpec() = default;
};

// The element of a resource tensor.
struct ResourceHandle {
  // The names as the client gave them. An empty container means the caller's default container.
  std::string container;
  std::string name;
  // Null in a handle that came over the wire, until a call resolves the name.
  std::shared_ptr<Resource> target;
  // May be null.
  std::shared_ptr<const ResourceSpec> spec;
};

// The content of a variant element, such as a tensor list. It must not change
// while anything else refers to it.
class VariantValue {
 public:
  virtual ~VariantValue() = default;

  // Reports to the cycle collector those of its tensors that may refer to a resource.
  virtual void Trace(ReferenceTracer& tracer) const = 0;
};
using Variant = std::shared_ptr<VariantValue>;

// Whether such elements can keep a resource alive.
constexpr bool CanHoldHandles(DType dtype) {
  return dtype == DType::kResource || dtype == DType::kVariant;
}

template <typename T>
inline constexpr DType kDTypeOf = DType::kInvalid;
template <>
inline constexpr DType kDTypeOf<Half> = DType::kFloat16;
template <>
inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <>
inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <>
inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kUInt8;
template <>
inline constexpr DType kDTypeOf<uint16_t> = DType::kUInt16;
template <>
inline constexpr DType kDTypeOf<uint32_t> = DType::kUInt32;
template <>
inline constexpr DType kDTypeOf<uint64_t> = DType::kUInt64;
template <>
inline constexpr DType kDTypeOf<Complex64> = DType::kComplex64;
template <>
inline constexpr DType kDTypeOf<Complex128> = DType::kComplex128;
template <>
inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <>
inline constexpr DType kDTypeOf<std::string> = DType::kString;
template <>
inline constexpr DType kDTypeOf<ResourceHandle> = DType::kResource;
template <>
inline constexpr DType kDTypeOf<Variant> = DType::kVariant;

template <typename T>
inline constexpr bool kIsHalf = kHalfTypes.contains(kDTypeOf<T>);
template <typename T>
inline constexpr bool kIsComplex = kComplexTypes.contains(kDTypeOf<T>);

// Converts between plain element types as Cast does: a complex number loses
// its imaginary part, and anything but zero is true.
template <typename To, typename From>
To ConvertElement(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return ConvertElement<To>(static_cast<float>(value));
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    return To(value);
  } else if constexpr (kIsComplex<From>) {
    return ConvertElement<To>(value.real());
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace partita

#endif  // PARTITA_TENSOR_ELEMENTS_H_
