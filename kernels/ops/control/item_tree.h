#ifndef PARTITA_KERNELS_OPS_CONTROL_ITEM_TREE_H_
#define PARTITA_KERNELS_OPS_CONTROL_ITEM_TREE_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "tensor/tensor.h"

namespace partita {

// A sequence of tensors, as a tree whose copies share what they have in common.
// Copying it and changing one item cost only the tree's height, and stretches
// that were never set cost nothing. The gradient of a loop does all three in
// every step. Const methods are thread-safe.
class ItemTree {
 public:
  using Visitor = absl::FunctionRef<absl::Status(int64_t index, const Tensor& item)>;
  using Combiner = absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&, const Tensor&)>;

  int64_t size() const { return size_; }
  // An item that was never set is not valid().
  const Tensor& operator[](int64_t index) const;
  // Null if none is.
  const Tensor* FirstSet() const;
  // In order, and until `visit` fails.
  absl::Status ForEachSet(Visitor visit) const;
  void Trace(ReferenceTracer& tracer) const;

  void Set(int64_t index, Tensor item);
  void Append(Tensor item);
  void Resize(int64_t size);
  // Takes in the items of a tree of the same size. Only those that both have set are combined.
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
  // The levels above the leaves: as few as the size allows.
  int height_ = 0;
  int64_t size_ = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_CONTROL_ITEM_TREE_H_
