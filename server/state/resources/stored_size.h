#ifndef PARTITA_SERVER_STATE_RESOURCES_STORED_SIZE_H_
#define PARTITA_SERVER_STATE_RESOURCES_STORED_SIZE_H_

#include <cstdint>

#include "tensor/tensor.h"

namespace partita {

// Sizes stop growing here, so that millions of them can be added. No quota is this large.
inline constexpr int64_t kMaxStoredBytes = int64_t{1} << 42;

// About what the tensor's elements take in a record. What they share counts each time that it would
// be written, but is walked once. Plain elements are not read, and need not be there.
int64_t StoredBytesOf(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCES_STORED_SIZE_H_
