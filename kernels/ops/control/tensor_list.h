// The values that variant elements hold.

#ifndef PARTITA_KERNELS_OPS_CONTROL_TENSOR_LIST_H_
#define PARTITA_KERNELS_OPS_CONTROL_TENSOR_LIST_H_

#include <algorithm>
#include <memory>

#include "kernels/ops/control/item_tree.h"

namespace partita {

// A variant value made of tensors. Gradients add such values and zero them item
// by item.
class TensorBag : public VariantValue {
 public:
  // Adding, zeroing and storing nested values recurse, so their depth is limited.
  static constexpr int kMaxDepth = 100;

  // A value like this one, which shares its items' elements.
  virtual std::shared_ptr<TensorBag> Copy() const = 0;

  void Trace(ReferenceTracer& tracer) const override { items.Trace(tracer); }
  // Whether it is a dataset, or has been given one as an item at any depth.
  virtual bool HoldsDataset() const { return holds_dataset_; }

  // Must precede storing the item.
  absl::Status AccountForNesting(const Tensor& item);
  // Must precede taking over items of the other.
  void AccountForItemsOf(const TensorBag& other) {
    depth_ = std::max(depth_, other.depth_);
    holds_dataset_ |= other.holds_dataset_;
  }

  // An item that is not valid() has never been set, and stands for zeros.
  ItemTree items;

 private:
  int depth_ = 1;
  bool holds_dataset_ = false;
};

class TensorList final : public TensorBag {
 public:
  std::shared_ptr<TensorBag> Copy() const override { return std::make_shared<TensorList>(*this); }
  void Trace(ReferenceTracer& tracer) const override {
    if (CanHoldHandles(element_dtype)) items.Trace(tracer);
  }

  DType element_dtype = DType::kInvalid;
  PartialShape element_shape;
  // Negative: no limit.
  int64_t max_size = -1;
};

// An optional that has a value. One with none is an empty variant.
class Optional final : public TensorBag {
 public:
  std::shared_ptr<TensorBag> Copy() const override { return std::make_shared<Optional>(*this); }
};

// From an `element_shape` input: a vector of sizes, or -1 for an unknown rank.
absl::StatusOr<PartialShape> ElementShapeFrom(const Tensor& tensor);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_CONTROL_TENSOR_LIST_H_
