
#include "kernels/resources/table.h"

#include <algorithm>
#include <atomic>

#include "absl/hash/hash.h"
#include "formats/tensor/tensor_bytes.h"
#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int kBitsPerLevel = 4;
constexpr size_t kChildren = 1 << kBitsPerLevel;
constexpr int kMaxDepth = 64 / kBitsPerLevel - 1;
// A leaf with more entries is split.
constexpr size_t kLeafSize = 32;
constexpr int64_t kOverheadPerEntry = 128;

uint64_t NewOwner() {
  static std::atomic<uint64_t> next = 1;
  return next.fetch_add(1, std::memory_order_relaxed);
}

// Seeded anew in each process, so callers cannot pick keys that collide.
size_t HashOf(std::string_view key) { return absl::HashOf(key); }

size_t ChildOf(size_t hash, int depth) { return (hash >> (depth * kBitsPerLevel)) % kChildren; }

int64_t BytesOf(const Table::Entry& entry) {
  return kOverheadPerEntry + std::ssize(entry.key) + std::ssize(entry.value);
}

// Undoes TensorToBytes for the part of `tensor` that is the `index`th of that shape.
absl::Status CopyPart(const std::string& bytes, const Shape& shape, Tensor& tensor, int64_t index) {
  const int64_t count = shape.num_elements();
  if (tensor.dtype() != DType::kString) {
    const size_t width = count * DTypeSize(tensor.dtype());
    bytes.copy(tensor.mutable_data<char>() + index * width, width);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(Tensor strings,
                   TensorFromBytes(HostAllocator::Default(), DType::kString, shape, bytes));
  std::ranges::move(strings.mutable_values<std::string>(),
                    tensor.mutable_data<std::string>() + index * count);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> AllocateParts(Allocator& allocator, DType dtype, int64_t count,
                                     const Shape& part) {
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(Join(Dims{count}, part.dims())));
  return Tensor::Allocate(allocator, dtype, shape);
}

}  // namespace

// A node has either all of its children, or none and is a leaf.
struct Table::Node {
  struct Slot {
    // The hash is kept here, so that a search reads only the entry that it wants.
    size_t hash;
    std::shared_ptr<const Entry> entry;
  };

  size_t PositionOf(size_t hash, std::string_view key) const {
    return std::ranges::find_if(
               slots,
               [&](const Slot& slot) { return slot.hash == hash && slot.entry->key == key; }) -
           slots.begin();
  }
  void Split(int depth) {
    for (size_t i = 0; i < kChildren; ++i)
      children.push_back(std::make_shared<Node>(Node{.owner = owner}));
    for (Slot& slot : std::exchange(slots, {}))
      children[ChildOf(slot.hash, depth)]->slots.push_back(std::move(slot));
  }
  void Visit(absl::FunctionRef<void(const Entry&)> visit) const {
    // Entries are scattered over memory, so prefetching lets their cache misses overlap.
    for (const auto& child : children) {
      for (const Slot& slot : child->slots) {
        __builtin_prefetch(&slot.entry->key);
        __builtin_prefetch(&slot.entry->value);
      }
    }
    for (const Slot& slot : slots) visit(*slot.entry);
    for (const auto& child : children) child->Visit(visit);
  }

  uint64_t owner = 0;
  std::vector<std::shared_ptr<Node>> children;
  std::vector<Slot> slots;
};

Table::Table(TableSpec spec)
    : spec_(std::move(spec)), root_(std::make_shared<Node>()), owner_(NewOwner()) {}

Table Table::Branch() const {
  Table branch(spec_);
  branch.root_ = root_;
  branch.size_ = size_;
  branch.byte_size_ = byte_size_;
  branch.buckets_ = buckets_;
  branch.changes_.emplace();
  return branch;
}

int64_t Table::content_bytes() const { return byte_size_ - size_ * kOverheadPerEntry; }

const Table::Entry* Table::FindEntry(std::string_view key) const {
  const size_t hash = HashOf(key);
  const Node* node = root_.get();
  for (int depth = 0; !node->children.empty(); ++depth)
    node = node->children[ChildOf(hash, depth)].get();
  const size_t position = node->PositionOf(hash, key);
  return position < node->slots.size() ? node->slots[position].entry.get() : nullptr;
}

const std::string* Table::Find(std::string_view key) const {
  const Entry* entry = FindEntry(key);
  return entry != nullptr ? &entry->value : nullptr;
}

void Table::ForEach(absl::FunctionRef<void(const Entry&)> visit) const { root_->Visit(visit); }

Table::Node& Table::OwnLeaf(size_t hash) {
  std::shared_ptr<Node>* link = &root_;
  for (int depth = 0;; ++depth) {
    if ((*link)->owner != owner_) {
      *link = std::make_shared<Node>(**link);
      (*link)->owner = owner_;
    }
    Node& node = **link;
    if (node.slots.size() >= kLeafSize && depth < kMaxDepth) node.Split(depth);
    if (node.children.empty()) return node;
    link = &node.children[ChildOf(hash, depth)];
  }
}

void Table::Put(std::string key, std::string value) {
  const size_t hash = HashOf(key);
  auto entry =
      std::make_shared<const Entry>(Entry{.key = std::move(key), .value = std::move(value)});
  if (changes_) changes_->push_back({.entry = entry});
  byte_size_ += BytesOf(*entry);
  Node& leaf = OwnLeaf(hash);
  const size_t position = leaf.PositionOf(hash, entry->key);
  if (position == leaf.slots.size()) {
    leaf.slots.push_back({.hash = hash, .entry = std::move(entry)});
    ++size_;
  } else {
    byte_size_ -= BytesOf(*leaf.slots[position].entry);
    leaf.slots[position].entry = std::move(entry);
  }
  // Writing the whole table is then little more work, and the list stays bounded.
  if (changes_ && changes_->size() > size_ - size_ / 4 + kLeafSize) changes_.reset();
}

void Table::Erase(std::string_view key) {
  if (Find(key) == nullptr) return;
  const size_t hash = HashOf(key);
  Node& leaf = OwnLeaf(hash);
  const auto slot = leaf.slots.begin() + static_cast<ptrdiff_t>(leaf.PositionOf(hash, key));
  if (changes_) changes_->push_back({.entry = slot->entry, .is_removal = true});
  byte_size_ -= BytesOf(*slot->entry);
  --size_;
  leaf.slots.erase(slot);
}

void Table::PutAll(const Tensor& keys, const Tensor& values) {
  const Shape& shape = spec_.value_shape;
  const int64_t count = keys.size() / spec_.key_shape.num_elements();
  std::string scratch;
  for (int64_t i = 0; i < count; ++i) {
    Put(std::string(spec_.KeyAt(keys, i, scratch)),
        TensorToBytes(values.View(i * shape.num_elements(), shape)));
  }
}

absl::Status Table::CopyValue(const std::string& value, Tensor& values, int64_t index) const {
  return CopyPart(value, spec_.value_shape, values, index);
}

absl::StatusOr<std::pair<Tensor, Tensor>> Table::Export(Allocator& allocator) const {
  ASSIGN_OR_RETURN(Tensor keys, AllocateParts(allocator, spec_.key_dtype, size_, spec_.key_shape));
  ASSIGN_OR_RETURN(Tensor values,
                   AllocateParts(allocator, spec_.value_dtype, size_, spec_.value_shape));
  std::vector<const Entry*> entries;
  ForEach([&](const Entry& entry) {
    PollInterrupt();
    entries.push_back(&entry);
  });
  std::ranges::sort(entries, Polling(std::less()), &Entry::key);
  for (int64_t i = 0; i < size_; ++i) {
    PollInterrupt(std::ssize(entries[i]->value));
    if (spec_.key_dtype == DType::kString && spec_.key_shape.rank() == 0) {
      keys.mutable_data<std::string>()[i] = entries[i]->key;
    } else {
      RETURN_IF_ERROR(CopyPart(entries[i]->key, spec_.key_shape, keys, i));
    }
    RETURN_IF_ERROR(CopyValue(entries[i]->value, values, i));
  }
  return std::pair(std::move(keys), std::move(values));
}

}  // namespace partita
