#ifndef PARTITA_KERNELS_OPS_STATE_TABLE_H_
#define PARTITA_KERNELS_OPS_STATE_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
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

// A lookup table. It is a hash trie whose versions share what they have in
// common, so a change costs only its keys, and no reader is in its way.
// Const methods are thread-safe.
class Table {
 public:
  // A scalar key is its element's bytes. Other keys and all values are their
  // tensor's, as TensorToBytes gives them.
  struct Entry {
    std::string key;
    std::string value;
    // The last compaction of the stored table that has kept it. Only the storing thread uses it.
    mutable uint64_t kept_by = 0;
  };
  struct Change {
    std::shared_ptr<const Entry> entry;
    bool is_removal = false;
  };

  explicit Table(TableSpec spec);
  Table(Table&&) noexcept = default;
  Table& operator=(Table&&) noexcept = default;

  // A version to change, which leaves this one as it is. This one must not
  // change afterwards.
  Table Branch() const;

  const TableSpec& spec() const { return spec_; }
  int64_t size() const { return size_; }
  // Roughly the memory that it takes.
  int64_t byte_size() const { return byte_size_; }
  // Of its keys and values alone.
  int64_t content_bytes() const;
  // How many buckets a dense table has grown to, or 0. It is not stored.
  int64_t buckets() const { return buckets_; }
  void set_buckets(int64_t buckets) { buckets_ = buckets; }

  const Entry* FindEntry(std::string_view key) const;
  const std::string* Find(std::string_view key) const;
  void ForEach(absl::FunctionRef<void(const Entry&)> visit) const;

  void Put(std::string key, std::string value);
  void Erase(std::string_view key);
  void Clear();

  // What has changed since it was branched, in order. Nothing if it was made
  // empty since, never branched, or changed so much that it is as cheap to take whole.
  std::optional<std::vector<Change>> TakeChanges() { return std::exchange(changes_, std::nullopt); }

  // Keys and values as tensors. Put's `values` hold one value for each key.
  void PutAll(const Tensor& keys, const Tensor& values);
  absl::Status CopyValue(const std::string& value, Tensor& values, int64_t index) const;
  // In the order of the keys' bytes.
  absl::StatusOr<std::pair<Tensor, Tensor>> Export(Allocator& allocator) const;

 private:
  struct Node;

  Node& OwnLeaf(size_t hash);

  TableSpec spec_;
  std::shared_ptr<Node> root_;
  // Nodes marked with this are this version's alone, and may change in place.
  uint64_t owner_;
  int64_t size_ = 0;
  int64_t byte_size_ = 0;
  int64_t buckets_ = 0;
  std::optional<std::vector<Change>> changes_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_STATE_TABLE_H_
