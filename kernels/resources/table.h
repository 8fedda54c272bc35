#ifndef PARTITA_KERNELS_RESOURCES_TABLE_H_
#define PARTITA_KERNELS_RESOURCES_TABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/ops/state/table.h"

namespace partita {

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

#endif  // PARTITA_KERNELS_RESOURCES_TABLE_H_
