#ifndef PARTITA_KERNELS_OPS_STATE_TABLE_H_
#define PARTITA_KERNELS_OPS_STATE_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/framework/attrs.h"

namespace partita {

// TensorFlow's dense table is an array of buckets, and its checkpoints hold that array. Here it is
// an ordinary Table, which is laid out in buckets only when it is exported.
struct DenseLayout {
  // These mark unused buckets, and so cannot be keys.
  Tensor empty_key;
  Tensor deleted_key;
  int64_t initial_buckets = 0;
  float max_load_factor = 0;
};

// The dtypes and shapes of a lookup table, as the node that names it declares them.
struct TableSpec final : ResourceSpec {
  // Reads the attributes of a node that names a table. Returns null for other nodes.
  static absl::StatusOr<std::shared_ptr<const TableSpec>> Of(std::string_view op,
                                                             const Attrs& attrs);

  // Returns the shape of a batch of keys: that of the tensor, without the trailing shape of one
  // key.
  absl::StatusOr<Shape> BatchShape(const Tensor& keys) const;
  // Returns one of a tensor's keys, encoded as a Table holds it. The result may point into
  // `scratch`.
  std::string_view KeyAt(const Tensor& keys, int64_t index, std::string& scratch) const;

  DType key_dtype = DType::kInvalid;
  DType value_dtype = DType::kInvalid;
  // A scalar, or for a dense table also a vector that is not empty.
  Shape key_shape;
  Shape value_shape;
  // An immutable table is filled once, and cannot be read before that.
  bool is_mutable = true;
  // Set only for a dense table. It is read from the handle's spec, and is not stored.
  std::optional<DenseLayout> dense;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_STATE_TABLE_H_
