// Turns random 32-bit words into samples, bit for bit as TensorFlow's CPU kernels do.

#ifndef PARTITA_KERNELS_CPU_RANDOM_DISTRIBUTIONS_H_
#define PARTITA_KERNELS_CPU_RANDOM_DISTRIBUTIONS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "kernels/ops/random/philox.h"
#include "tensor/elements.h"

namespace partita {

template <typename T>
inline constexpr int kWordsPerSample = sizeof(T) == 8 ? 2 : 1;

// A uniform sample in [0, 1). The words' low bits become the fraction of a number in [1, 2).
template <typename T>
T UniformSample(const uint32_t* words) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(0x3f800000U | (words[0] & 0x7fffffU)) - 1;
  } else if constexpr (std::is_same_v<T, double>) {
    const uint32_t high = 0x3ff00000U | (words[0] & 0xfffffU);
    return std::bit_cast<double>(Philox::JoinWords(words[1], high)) - 1;
  } else {
    constexpr uint32_t kSteps = std::is_same_v<T, Half> ? 1024 : 128;
    return T(static_cast<float>(words[0] % kSteps) / kSteps);
  }
}

// A uniform sample over all the values of uint32_t or uint64_t.
template <typename T>
T BitsSample(const uint32_t* words) {
  if constexpr (sizeof(T) == 8) {
    return Philox::JoinWords(words[0], words[1]);
  } else {
    return words[0];
  }
}

// Two standard normal floats or doubles, by the Box-Muller transform.
template <typename T>
std::array<T, 2> NormalPair(const uint32_t* words) {
  constexpr auto kLeastUniform = static_cast<T>(1e-7);
  const T radius = std::sqrt(-2 * std::log(std::max(UniformSample<T>(words), kLeastUniform)));
  const auto angle =
      static_cast<T>(2 * std::numbers::pi * UniformSample<T>(words + kWordsPerSample<T>));
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_RANDOM_DISTRIBUTIONS_H_
