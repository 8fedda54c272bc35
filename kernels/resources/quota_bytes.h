#ifndef PARTITA_KERNELS_RESOURCES_QUOTA_BYTES_H_
#define PARTITA_KERNELS_RESOURCES_QUOTA_BYTES_H_

#include <cstdint>

#include "tensor/tensor.h"

namespace partita {

// Sizes saturate here, so that millions of them can be added without overflow. No quota is this
// large.
inline constexpr int64_t kMaxQuotaBytes = int64_t{1} << 42;

// Estimates the bytes that the tensor's elements take in a record. A shared part counts each time
// that it would be written, but is walked once. Plain elements are not read, so a tensor that is
// only described, or is on a device, will do.
int64_t QuotaBytesOf(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_QUOTA_BYTES_H_
