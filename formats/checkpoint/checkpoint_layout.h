// Names and keys within a TensorFlow checkpoint, and the slices that it can hold.

#ifndef PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_LAYOUT_H_
#define PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_LAYOUT_H_

#include <optional>
#include <string>
#include <string_view>

#include "tensor/shape.h"

namespace partita {

inline constexpr int kCheckpointFormat = 1;

// Appends a string's length in the form over which a string tensor's checksums are computed.
void AppendStringLength(uint64_t length, std::string& out);

std::string CheckpointIndexPath(std::string_view prefix);
std::string CheckpointShardPath(std::string_view prefix, int shard, int num_shards);

// A rectangular region of a larger tensor, such as one partition of a partitioned variable.
struct TensorSlice {
  static constexpr int64_t kWholeAxis = -1;

  // Fails unless the region lies within the shape.
  static absl::StatusOr<TensorSlice> Create(Shape full_shape, Dims starts, Dims lengths);
  // Parses SaveV2's notation, in which "4 3 0,2:-" is the first two rows of a 4x3 tensor. Empty
  // text means no slice.
  static absl::StatusOr<std::optional<TensorSlice>> Parse(std::string_view text);
  static TensorSlice Whole(const Shape& shape);

  Shape shape() const;
  // Returns the key in the checkpoint's index for this slice of the tensor `name`.
  std::string Key(std::string_view name) const;

  Shape full_shape;
  Dims starts;
  Dims lengths;
};

}  // namespace partita

#endif  // PARTITA_FORMATS_CHECKPOINT_CHECKPOINT_LAYOUT_H_
