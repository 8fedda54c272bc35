// An inline memcpy for a few bytes, for loops in which the call to memcpy would be the main cost.

#ifndef PARTITA_KERNELS_CPU_COMMON_COPY_BYTES_H_
#define PARTITA_KERNELS_CPU_COMMON_COPY_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace partita {

// Copies between kChunk and 2 * kChunk bytes as two chunks that may overlap.
template <size_t kChunk>
void CopyHeadAndTail(const std::byte* from, std::byte* to, int64_t count) {
  std::memcpy(to, from, kChunk);
  std::memcpy(to + count - kChunk, from + count - kChunk, kChunk);
}

inline void CopyBytes(const std::byte* from, std::byte* to, int64_t count) {
  if (count > 64) {
    std::memcpy(to, from, count);
  } else if (count > 32) {
    CopyHeadAndTail<32>(from, to, count);
  } else if (count >= 16) {
    CopyHeadAndTail<16>(from, to, count);
  } else if (count >= 8) {
    CopyHeadAndTail<8>(from, to, count);
  } else if (count >= 4) {
    CopyHeadAndTail<4>(from, to, count);
  } else if (count >= 2) {
    CopyHeadAndTail<2>(from, to, count);
  } else if (count == 1) {
    *to = *from;
  }
}

// The cost of copying that many bytes, in the units of ParallelFor.
constexpr int64_t CopyCost(int64_t bytes) { return 1 + bytes / 8; }

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_COPY_BYTES_H_
