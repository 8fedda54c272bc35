// What the shape rule of Range shares with the kernels of Range and RaggedRange.

#ifndef PARTITA_KERNELS_OPS_ARRAY_FILL_H_
#define PARTITA_KERNELS_OPS_ARRAY_FILL_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensor/dispatch.h"

namespace partita {

using RangeTypes = SignedTypes::With<uint16_t, uint32_t, Half, BFloat16, float, double>;

// The number of elements from `start` up to but excluding `limit`, in steps of `delta`, which must
// not be zero. A length that is NaN or does not fit gives the largest int64_t.
template <typename T>
int64_t RangeLength(T start, T limit, T delta) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const auto first = ConvertElement<Wide>(start);
  const auto last = ConvertElement<Wide>(limit);
  const auto step = ConvertElement<Wide>(delta);
  if (step > 0 ? last < first : last > first) return 0;
  if constexpr (std::is_integral_v<T>) {
    // Unsigned, since a distance may be more than int64_t holds.
    const auto distance = [](int64_t a, int64_t b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    const uint64_t span = distance(first, last);
    return span == 0 ? 0 : std::min<uint64_t>((span - 1) / distance(step, 0) + 1, kMost);
  } else {
    // Each operation is rounded to T, which decides whether the last element is included.
    const auto round = [](double x) { return ConvertElement<double>(ConvertElement<T>(x)); };
    const double length = std::ceil(std::abs(round(round(last - first) / step)));
    return length < static_cast<double>(kMost) ? static_cast<int64_t>(length) : kMost;
  }
}

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ARRAY_FILL_H_
