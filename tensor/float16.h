// Storage for the two 16-bit floats. Arithmetic on them is done in float.

#ifndef PARTITA_TENSOR_FLOAT16_H_
#define PARTITA_TENSOR_FLOAT16_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace partita {

// IEEE 754 binary16.
struct Half {
  Half() = default;
  explicit Half(float value) : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}
  explicit operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

  uint16_t bits;
};

// The upper 16 bits of a float, rounded to nearest with ties to even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    if (std::isnan(value)) {
      bits = (wide >> 16) | 0x40;  // Stays a NaN whichever bits were set.
    } else {
      const uint32_t half_to_even = 0x7fff + ((wide >> 16) & 1);
      bits = (wide + half_to_even) >> 16;
    }
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

}  // namespace partita

#endif  // PARTITA_TENSOR_FLOAT16_H_
