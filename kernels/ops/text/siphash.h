#ifndef PARTITA_KERNELS_OPS_TEXT_SIPHASH_H_
#define PARTITA_KERNELS_OPS_TEXT_SIPHASH_H_

#include <cstdint>
#include <string_view>

namespace partita {

// SipHash-2-4 (Aumasson and Bernstein, 2012), which is TensorFlow's keyed hash.
uint64_t SipHash24(uint64_t key0, uint64_t key1, std::string_view text);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_TEXT_SIPHASH_H_
