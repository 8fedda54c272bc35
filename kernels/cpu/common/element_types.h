// The C++ types in which kernels compute with a dtype's elements.

#ifndef PARTITA_KERNELS_CPU_COMMON_ELEMENT_TYPES_H_
#define PARTITA_KERNELS_CPU_COMMON_ELEMENT_TYPES_H_

#include <type_traits>

#include "tensor/elements.h"

namespace partita {

// float for the 16-bit floats, which have no arithmetic of their own, and otherwise T.
template <typename T>
using ArithmeticType = std::conditional_t<kIsHalf<T>, float, T>;

// The unsigned form of an integer type, and otherwise T. Sums and products that wrap around have
// the same bits with or without a sign, so a kernel of only those needs one instantiation for both.
template <typename T>
using WrappingType =
    std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_ELEMENT_TYPES_H_
