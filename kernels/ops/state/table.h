#ifndef PARTITA_KERNELS_OPS_STATE_TABLE_H_
#define PARTITA_KERNELS_OPS_STATE_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/framework/attrs.h"

namespace partita {

// TensorFlow's dense table is an array of buckets, which its checkpoints hold as it
// is. Here it is a table like any other, which is laid out so only to be exported.
struct DenseLayout {
  // They mark buckets, and so cannot be keys.
  Tensor empty_key;
  Tensor deleted_key;
  int64_t initial_buckets = 0;
  float max_load_factor = 0;
};

struct TableSpec final : ResourceSpec {
  // From the attributes of a node that names a table. Null for other nodes.
  static absl::StatusOr<std::shared_ptr<const TableSpec>> Of(std::string_view op,
                                                             const Attrs& attrs);

  // The shape in which a tensor holds its keys: its own, less that of a key.
  absl::StatusOr<Shape> BatchShape(const Tensor& keys) const;
  // One of a tensor's keys, as a table holds it. It may lie in `scratch`.
  std::string_view KeyAt(const Tensor& keys, int64_t index, std::string& scratch) const;

  DType key_dtype = DType::kInvalid;
  DType value_dtype = DType::kInvalid;
  // A scalar, or for a dense table also a vector that is not empty.
  Shape key_shape;
  Shape value_shape;
  // If not, it is filled once, and cannot be read before that.
  bool is_mutable = true;
  // It counts only in the spec of a handle, and is not stored.
  std::optional<DenseLayout> dense;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_STATE_TABLE_H_
