#ifndef PARTITA_KERNELS_OPS_CONTROL_ITEM_TREE_H_
#define PARTITA_KERNELS_OPS_CONTROL_ITEM_TREE_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "tensor/tensor.h"

namespace partita {

// A persistent vector of tensors: a copy-on-write radix tree whose copies share their unchanged
// nodes. Copying it and changing one item take logarithmic time, and ranges that were never set
// take no memory. The gradient of a loop relies on all three in every iteration. Const methods are
// thread-safe.
class ItemTree {
 public:
  using Visitor = absl::FunctionRef<absl::Status(int64_t index, const Tensor& item)>;
  using Combiner = absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&, const Tensor&)>;

  int64_t size() const { return size_; }
  // An item that was never set is not valid().
  const Tensor& operator[](int64_t index) const;
  // The first item that is set, or null if there is none.
  const Tensor* FirstSet() const;
  // Visits the items that are set, in order, and stops at the first failure.
  absl::Status ForEachSet(Visitor visit) const;
  void Trace(ReferenceTracer& tracer) const;

  void Set(int64_t index, Tensor item);
  void Append(Tensor item);
  void Resize(int64_t size);
  // Merges in a tree of the same size. `combine` is called only for items that are set in both.
  absl::Status Merge(const ItemTree& other, Combiner combine);

 private:
  struct Node;
  using NodeRef = std::shared_ptr<Node>;

  static Node& Own(NodeRef& node);
  static void Truncate(NodeRef& node, int height, int64_t size);
  static const Tensor* FirstSet(const Node* node);
  static absl::Status Walk(const Node* node, int height, int64_t first, Visitor visit);
  static absl::Status Merge(NodeRef& into, const NodeRef& from, Combiner combine);

  NodeRef root_;
  // The number of levels above the leaves, which is the fewest that the size allows.
  int height_ = 0;
  int64_t size_ = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_CONTROL_ITEM_TREE_H_
