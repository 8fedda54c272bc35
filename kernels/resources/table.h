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

// A lookup table. It is a persistent hash trie: versions share their unchanged nodes, so a change
// costs only its keys, and never waits for a reader. Const methods are thread-safe.
class Table {
 public:
  // A scalar key is held as its element's bytes. Other keys, and all values, are held as
  // TensorToBytes encodes them.
  struct Entry {
    std::string key;
    std::string value;
    // The last compaction of the table's record that kept a change for this entry. Only the thread
    // that writes storage uses it.
    mutable uint64_t kept_by = 0;
  };
  struct Change {
    std::shared_ptr<const Entry> entry;
    bool is_removal = false;
  };

  explicit Table(TableSpec spec);
  Table(Table&&) noexcept = default;
  Table& operator=(Table&&) noexcept = default;

  // Returns a version that can be changed without affecting this one, which must not change
  // afterwards.
  Table Branch() const;

  const TableSpec& spec() const { return spec_; }
  int64_t size() const { return size_; }
  // Roughly the memory that it takes.
  int64_t byte_size() const { return byte_size_; }
  // The bytes of its keys and values alone.
  int64_t content_bytes() const;
  // How many buckets a dense table has grown to, or 0. It is not stored.
  int64_t buckets() const { return buckets_; }
  void set_buckets(int64_t buckets) { buckets_ = buckets; }

  const Entry* FindEntry(std::string_view key) const;
  const std::string* Find(std::string_view key) const;
  void ForEach(absl::FunctionRef<void(const Entry&)> visit) const;

  void Put(std::string key, std::string value);
  void Erase(std::string_view key);

  // Returns the changes since Branch, in order. Returns nothing if the table is not a branch, or
  // has changed so much that it is as cheap to store whole.
  std::optional<std::vector<Change>> TakeChanges() { return std::exchange(changes_, std::nullopt); }

  // These three convert between entries and tensors. `values` holds one value for each key.
  void PutAll(const Tensor& keys, const Tensor& values);
  absl::Status CopyValue(const std::string& value, Tensor& values, int64_t index) const;
  // Returns the keys and the values, in the order of the keys' bytes.
  absl::StatusOr<std::pair<Tensor, Tensor>> Export(Allocator& allocator) const;

 private:
  struct Node;

  Node& OwnLeaf(size_t hash);

  TableSpec spec_;
  std::shared_ptr<Node> root_;
  // Nodes with this owner belong to this version alone, and may be changed in place.
  uint64_t owner_;
  int64_t size_ = 0;
  int64_t byte_size_ = 0;
  int64_t buckets_ = 0;
  std::optional<std::vector<Change>> changes_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_TABLE_H_
