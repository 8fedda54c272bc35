// Dispatches from a DType that is known at run time to a template over the C++ element type.

#ifndef PARTITA_TENSOR_DISPATCH_H_
#define PARTITA_TENSOR_DISPATCH_H_

#include <cstdint>
#include <string>

#include "tensor/elements.h"
#include "tensor/errors.h"

namespace partita {

template <typename... Types>
struct TypeList {
  template <typename... More>
  using With = TypeList<Types..., More...>;
};

// Each listed type costs one instantiation, so pick the narrowest list. The lists for arithmetic
// leave out the 16-bit floats, which are computed in float.
using FloatTypes = TypeList<float, double>;
using FloatOrComplexTypes = FloatTypes::With<Complex64, Complex128>;
using IndexTypes = TypeList<int32_t, int64_t>;
using SignedTypes = IndexTypes::With<int8_t, int16_t>;
using IntegerTypes = SignedTypes::With<uint8_t, uint16_t, uint32_t, uint64_t>;
using RealTypes = IntegerTypes::With<float, double>;
using NumberTypes = RealTypes::With<Complex64, Complex128>;
using PlainTypes = NumberTypes::With<Half, BFloat16, bool>;
using ObjectTypes = TypeList<std::string, ResourceHandle, Variant>;

absl::Status UnsupportedDType(DType dtype);

namespace internal {

template <typename Result, typename Visitor, typename First, typename... Rest>
Result DispatchAmong(DType dtype, Visitor& visitor) {
  if (dtype == kDTypeOf<First>) return visitor.template operator()<First>();
  if constexpr (sizeof...(Rest) > 0) {
    return DispatchAmong<Result, Visitor, Rest...>(dtype, visitor);
  } else {
    return UnsupportedDType(dtype);
  }
}

template <typename Visitor, typename First, typename... Rest>
auto Dispatch(TypeList<First, Rest...> /*types*/, DType dtype, Visitor& visitor) {
  using Plain = decltype(visitor.template operator()<First>());
  using Result = std::conditional_t<std::is_constructible_v<Plain, absl::Status>, Plain,
                                    absl::StatusOr<Plain>>;
  return DispatchAmong<Result, Visitor, First, Rest...>(dtype, visitor);
}

template <typename Visitor, typename... Types>
void Visit(TypeList<Types...> /*types*/, DType dtype, Visitor& visitor) {
  ((dtype == kDTypeOf<Types> ? visitor.template operator()<Types>() : void()), ...);
}

}  // namespace internal

// Calls `[]<typename T>() {...}` with the type in `List` that `dtype` names, and fails if there is
// none. A result that cannot hold an error is wrapped in StatusOr.
template <typename List, typename Visitor>
auto Dispatch(DType dtype, Visitor visitor) {
  return internal::Dispatch(List{}, dtype, visitor);
}

// The same for a visitor with no result. Does nothing for an unlisted type.
template <typename List, typename Visitor>
void Visit(DType dtype, Visitor visitor) {
  internal::Visit(List{}, dtype, visitor);
}

}  // namespace partita

#endif  // PARTITA_TENSOR_DISPATCH_H_
