#ifndef PARTITA_KERNELS_OPS_TEXT_FINGERPRINT_H_
#define PARTITA_KERNELS_OPS_TEXT_FINGERPRINT_H_

#include <cstdint>
#include <string_view>

namespace partita {

// FarmHash's Fingerprint64 (Pike, 2014), by which TensorFlow picks hash buckets.
// Models are trained on its values, so they can never change.
uint64_t Fingerprint64(std::string_view bytes);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_TEXT_FINGERPRINT_H_
