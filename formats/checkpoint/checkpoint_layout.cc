#include "formats/checkpoint/checkpoint_layout.h"

#include <bit>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "formats/io/bytes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The keys of slices use TensorFlow's OrderedCode, in which encoded values sort as the values do.

void AppendEscaped(std::string_view text, std::string& key) {
  for (const char c : text) {
    key += c;
    if (c == '\0' || c == '\xff') key += static_cast<char>(~c);
  }
  key.append("\0\1", 2);
}

// Big-endian two's complement, whose leading bits count the bytes in unary.
void AppendSigned(int64_t value, std::string& key) {
  const int magnitude_bits = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value));
  const int bytes = magnitude_bits / 7 + 1;
  const __int128 length_marker = ((__int128{1} << bytes) - 1) << (7 * bytes);
  const __int128 code = value ^ length_marker;
  for (int i = bytes - 1; i >= 0; --i) key += static_cast<char>(code >> (8 * i));
}

}  // namespace

void AppendStringLength(uint64_t length, std::string& out) {
  if (std::in_range<uint32_t>(length)) {
    AppendFixed(static_cast<uint32_t>(length), out);
  } else {
    AppendFixed(length, out);
  }
}

std::string CheckpointIndexPath(std::string_view prefix) { return absl::StrCat(prefix, ".index"); }

std::string CheckpointShardPath(std::string_view prefix, int shard, int num_shards) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix, shard, num_shards);
}

absl::StatusOr<TensorSlice> TensorSlice::Create(Shape full_shape, Dims starts, Dims lengths) {
  bool fits = std::ssize(starts) == full_shape.rank();
  for (int axis = 0; fits && axis < full_shape.rank(); ++axis) {
    const int64_t length = lengths[axis] == kWholeAxis ? full_shape[axis] : lengths[axis];
    fits = starts[axis] >= 0 && length >= 0 && length <= full_shape[axis] - starts[axis];
  }
  if (!fits) {
    return InvalidArgument("a slice at ", DimsToString(starts), " of size ", DimsToString(lengths),
                           " is not within shape ", full_shape);
  }
  return TensorSlice{.full_shape = std::move(full_shape),
                     .starts = std::move(starts),
                     .lengths = std::move(lengths)};
}

absl::StatusOr<std::optional<TensorSlice>> TensorSlice::Parse(std::string_view text) {
  if (text.empty()) return std::nullopt;
  std::vector<std::string_view> words = absl::StrSplit(text, ' ');
  bool well_formed = words.size() >= 2;
  Dims starts;
  Dims lengths;
  for (const std::string_view extent : absl::StrSplit(words.back(), ':')) {
    starts.push_back(0);
    lengths.push_back(kWholeAxis);
    if (extent == "-") continue;
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(extent, absl::MaxSplits(',', 1));
    well_formed &= absl::SimpleAtoi(parts.first, &starts.back()) &&
                   absl::SimpleAtoi(parts.second, &lengths.back());
  }
  words.pop_back();
  Dims sizes;
  for (const std::string_view word : words)
    well_formed &= absl::SimpleAtoi(word, &sizes.emplace_back());
  if (!well_formed)
    return InvalidArgument("'", text, "' is not a shape and a slice, such as '4 3 0,2:-'");
  ASSIGN_OR_RETURN(Shape full_shape, Shape::Create(sizes));
  return Create(std::move(full_shape), std::move(starts), std::move(lengths));
}

TensorSlice TensorSlice::Whole(const Shape& shape) {
  return {.full_shape = shape,
          .starts = Dims(shape.rank(), 0),
          .lengths = Dims(shape.rank(), kWholeAxis)};
}

Shape TensorSlice::shape() const {
  Dims dims = lengths;
  for (int axis = 0; axis < full_shape.rank(); ++axis) {
    if (dims[axis] == kWholeAxis) dims[axis] = full_shape[axis];
  }
  return Shape(dims);
}

std::string TensorSlice::Key(std::string_view name) const {
  std::string key(1, '\0');
  AppendEscaped(name, key);
  // The rank is written as a byte count followed by that many bytes.
  key += static_cast<char>(starts.empty() ? 0 : 1);
  if (!starts.empty()) key += static_cast<char>(starts.size());
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    AppendSigned(starts[axis], key);
    AppendSigned(lengths[axis], key);
  }
  return key;
}

}  // namespace partita
