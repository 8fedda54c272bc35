#ifndef PARTITA_KERNELS_RESOURCES_QUOTA_BYTES_H_
#define PARTITA_KERNELS_RESOURCES_QUOTA_BYTES_H_

#include <cstdint>

#include "tensor/tensor.h"

namespace partita {

// Sizes stop growing here, so that millions of them can be added. No quota is this large.
inline constexpr int64_t kMaxQuotaBytes = int64_t{1} << 42;

// About what the tensor's elements take in a record. What they share counts each time that it would
// be written, but is walked once. Plain elements are not read, and need not be there.
int64_t QuotaBytesOf(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_QUOTA_BYTES_H_
