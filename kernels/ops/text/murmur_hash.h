#ifndef PARTITA_KERNELS_OPS_TEXT_MURMUR_HASH_H_
#define PARTITA_KERNELS_OPS_TEXT_MURMUR_HASH_H_

#include <cstdint>
#include <string_view>

namespace partita {

// MurmurHash64A (Appleby, 2008) with TensorFlow's seed. Its oldest hash buckets
// and the checkpoints of its dense tables depend on these values.
uint64_t MurmurHash64(std::string_view bytes);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_TEXT_MURMUR_HASH_H_
