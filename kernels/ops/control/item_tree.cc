#include "kernels/ops/control/item_tree.h"

#include <vector>

#include "absl/base/no_destructor.h"
#include "tensor/errors.h"
#include "tensor/reference_tracer.h"

namespace partita {
namespace {

constexpr int kBitsPerLevel = 4;

// How many items a node of that height spans.
int64_t Span(int height) { return int64_t{1} << (kBitsPerLevel * (height + 1)); }

size_t SlotOf(int64_t index, int height) {
  return (index >> (kBitsPerLevel * height)) & ((1 << kBitsPerLevel) - 1);
}

template <typename T>
T& GrowTo(std::vector<T>& slots, size_t slot) {
  if (slot >= slots.size()) slots.resize(slot + 1);
  return slots[slot];
}

}  // namespace

// A leaf has items, and any other node has children. Either vector may be shorter than the fan-out,
// and children may be null.
struct ItemTree::Node {
  void Trace(ReferenceTracer& tracer) const {
    for (const NodeRef& child : children) tracer.AddShared(child);
    for (const Tensor& item : items) item.Trace(tracer);
  }

  std::vector<NodeRef> children;
  std::vector<Tensor> items;
};

ItemTree::Node& ItemTree::Own(NodeRef& node) {
  if (node == nullptr) {
    node = std::make_shared<Node>();
  } else if (node.use_count() > 1) {
    node = std::make_shared<Node>(*node);
  }
  return *node;
}

const Tensor& ItemTree::operator[](int64_t index) const {
  static const absl::NoDestructor<Tensor> kUnset;
  const Node* node = root_.get();
  for (int height = height_; height > 0 && node != nullptr; --height) {
    const size_t slot = SlotOf(index, height);
    node = slot < node->children.size() ? node->children[slot].get() : nullptr;
  }
  const size_t slot = SlotOf(index, 0);
  return node != nullptr && slot < node->items.size() ? node->items[slot] : *kUnset;
}

const Tensor* ItemTree::FirstSet(const Node* node) {
  if (node == nullptr) return nullptr;
  for (const NodeRef& child : node->children) {
    if (const Tensor* item = FirstSet(child.get())) return item;
  }
  const auto item = std::ranges::find_if(node->items, &Tensor::valid);
  return item == node->items.end() ? nullptr : &*item;
}

const Tensor* ItemTree::FirstSet() const { return FirstSet(root_.get()); }

absl::Status ItemTree::Walk(const Node* node, int height, int64_t first, Visitor visit) {
  if (node == nullptr) return absl::OkStatus();
  for (int64_t i = 0; i < std::ssize(node->children); ++i)
    RETURN_IF_ERROR(Walk(node->children[i].get(), height - 1, first + i * Span(height - 1), visit));
  for (int64_t i = 0; i < std::ssize(node->items); ++i) {
    if (node->items[i].valid()) RETURN_IF_ERROR(visit(first + i, node->items[i]));
  }
  return absl::OkStatus();
}

absl::Status ItemTree::ForEachSet(Visitor visit) const {
  return Walk(root_.get(), height_, 0, visit);
}

void ItemTree::Trace(ReferenceTracer& tracer) const { tracer.AddShared(root_); }

void ItemTree::Set(int64_t index, Tensor item) {
  Node* node = &Own(root_);
  for (int height = height_; height > 0; --height)
    node = &Own(GrowTo(node->children, SlotOf(index, height)));
  GrowTo(node->items, SlotOf(index, 0)) = std::move(item);
}

void ItemTree::Append(Tensor item) {
  Resize(size_ + 1);
  if (item.valid()) Set(size_ - 1, std::move(item));
}

void ItemTree::Truncate(NodeRef& node, int height, int64_t size) {
  if (size == 0) node = nullptr;
  if (node == nullptr) return;
  Node& own = Own(node);
  const size_t last = SlotOf(size - 1, height);
  if (last < own.items.size()) own.items.resize(last + 1);
  if (last < own.children.size()) {
    own.children.resize(last + 1);
    Truncate(own.children[last], height - 1, size - last * Span(height - 1));
  }
}

void ItemTree::Resize(int64_t size) {
  for (; size > Span(height_); ++height_) {
    if (root_ != nullptr) root_ = std::make_shared<Node>(Node{.children = {std::move(root_)}});
  }
  if (size < size_) Truncate(root_, height_, size);
  for (; height_ > 0 && size <= Span(height_ - 1); --height_) {
    if (root_ != nullptr) root_ = NodeRef(root_->children[0]);
  }
  size_ = size;
}

absl::Status ItemTree::Merge(NodeRef& into, const NodeRef& from, Combiner combine) {
  if (from == nullptr) return absl::OkStatus();
  if (into == nullptr) {
    into = from;
    return absl::OkStatus();
  }
  Node& own = Own(into);
  for (size_t i = 0; i < from->children.size(); ++i)
    RETURN_IF_ERROR(Merge(GrowTo(own.children, i), from->children[i], combine));
  for (size_t i = 0; i < from->items.size(); ++i) {
    const Tensor& other = from->items[i];
    if (!other.valid()) continue;
    Tensor& item = GrowTo(own.items, i);
    ASSIGN_OR_RETURN(item, item.valid() ? combine(item, other) : other);
  }
  return absl::OkStatus();
}

absl::Status ItemTree::Merge(const ItemTree& other, Combiner combine) {
  return Merge(root_, other.root_, combine);
}

}  // namespace partita
