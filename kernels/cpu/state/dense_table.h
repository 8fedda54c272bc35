// A table as the buckets of TensorFlow's dense table: a matrix of keys and one of
// values, in which TensorFlow finds a key by its hash and quadratic probing.

#ifndef PARTITA_KERNELS_CPU_STATE_DENSE_TABLE_H_
#define PARTITA_KERNELS_CPU_STATE_DENSE_TABLE_H_

#include <cstdint>
#include <utility>

#include "kernels/framework/kernel.h"
#include "kernels/resources/table.h"

namespace partita {

// Fails if a key is the empty or the deleted one. The keys must be of their dtype and shape.
absl::Status CheckNoMarkers(const DenseLayout& layout, const Tensor& keys);

// How many buckets the table has once it has made room for `more` keys.
int64_t BucketsFor(const DenseLayout& layout, const Table& table, int64_t more);

absl::StatusOr<std::pair<Tensor, Tensor>> ExportBuckets(const KernelContext& context,
                                                        const DenseLayout& layout,
                                                        const Table& table);

// The keys and values of the buckets that are in use, shaped as an insertion takes them.
absl::StatusOr<std::pair<Tensor, Tensor>> FilledBuckets(const KernelContext& context,
                                                        const DenseLayout& layout,
                                                        const Shape& value_shape,
                                                        const Tensor& keys, const Tensor& values);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_STATE_DENSE_TABLE_H_
