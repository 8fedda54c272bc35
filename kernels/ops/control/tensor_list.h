// Tensor lists and optionals, which are values that an element of a variant tensor can hold.

#ifndef PARTITA_KERNELS_OPS_CONTROL_TENSOR_LIST_H_
#define PARTITA_KERNELS_OPS_CONTROL_TENSOR_LIST_H_

#include <algorithm>
#include <memory>

#include "kernels/ops/control/item_tree.h"

namespace partita {

// The base class of variant values that consist of tensors, here called items. Gradients add and
// zero such values item by item.
class CompositeVariant : public VariantValue {
 public:
  // Nesting is limited, because adding, zeroing and serialising a value recurse into its items.
  static constexpr int kMaxDepth = 100;

  // A shallow copy, which shares the items' elements.
  virtual std::shared_ptr<CompositeVariant> Copy() const = 0;

  void Trace(ReferenceTracer& tracer) const override { items.Trace(tracer); }
  // Whether it is a dataset, or has been given one as an item at any depth.
  virtual bool HoldsDataset() const { return holds_dataset_; }

  // Updates the nesting depth for a new item, and fails if it is too deep. Call this before storing
  // the item.
  absl::Status AccountForNesting(const Tensor& item);
  // Call this before taking over items of `other`.
  void AccountForItemsOf(const CompositeVariant& other) {
    depth_ = std::max(depth_, other.depth_);
    holds_dataset_ |= other.holds_dataset_;
  }

  // An item that is not valid() has never been set, and stands for zeros.
  ItemTree items;

 private:
  int depth_ = 1;
  bool holds_dataset_ = false;
};

class TensorList final : public CompositeVariant {
 public:
  std::shared_ptr<CompositeVariant> Copy() const override {
    return std::make_shared<TensorList>(*this);
  }
  void Trace(ReferenceTracer& tracer) const override {
    if (CanHoldHandles(element_dtype)) items.Trace(tracer);
  }

  DType element_dtype = DType::kInvalid;
  PartialShape element_shape;
  // A negative value means that there is no limit.
  int64_t max_size = -1;
};

// An optional that has a value. An optional with no value is a null Variant.
class Optional final : public CompositeVariant {
 public:
  std::shared_ptr<CompositeVariant> Copy() const override {
    return std::make_shared<Optional>(*this);
  }
};

// Reads an `element_shape` input, which is a vector of sizes or the scalar -1 for an unknown rank.
absl::StatusOr<PartialShape> ElementShapeFrom(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_CONTROL_TENSOR_LIST_H_
