// What the kernels of tf.data share.

#ifndef PARTITA_KERNELS_CPU_DATASET_H_
#define PARTITA_KERNELS_CPU_DATASET_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/ops/kernel.h"
#include "kernels/ops/list.h"

namespace partita {

// A dataset's element is one or more tensors.
using Element = std::vector<Tensor>;
// Nothing at the end.
using NextElement = absl::StatusOr<std::optional<Element>>;

// One pass over a dataset. Elements are made when they are asked for, on the thread that asks, as a
// part of its call. One thread at a time.
class Cursor {
 public:
  using Step = std::function<NextElement(const KernelEnv&)>;

  explicit Cursor(Step step) : step_(std::move(step)) {}

  NextElement Next(const KernelEnv& env);

 private:
  Step step_;
  bool has_ended_ = false;
};

// It has no items. It is a bag so that its depth, which counts each transformation, is limited.
class Dataset final : public TensorBag {
 public:
  // As TensorFlow numbers them.
  static constexpr int64_t kInfinite = -1;
  static constexpr int64_t kUnknown = -2;

  std::shared_ptr<TensorBag> Copy() const override { return std::make_shared<Dataset>(*this); }

  Cursor Open() const { return Cursor(open()); }

  // Thread-safe. Each step that it gives has a position of its own.
  std::function<Cursor::Step()> open;
  int64_t cardinality = kUnknown;
  // A serialised tf.data.Options.
  std::string options;
};

using DatasetRef = std::shared_ptr<const Dataset>;

absl::StatusOr<DatasetRef> AsDataset(const Tensor& tensor);

// Makes output 0 a dataset. It has the options of the datasets among the inputs, and then
// `options`.
absl::Status SetDataset(KernelContext& context, int64_t cardinality,
                        std::function<Cursor::Step()> open, std::string_view options = "");

Element InputsFrom(const KernelContext& context, int first, int skipped_at_end = 0);
// Every component must have that row.
absl::StatusOr<Element> RowOf(const Element& whole, int64_t row, const KernelEnv& env);
bool HoldsIterator(const Tensor& handles);

// Fails unless the element has the dtypes and shapes that the node lists.
absl::Status CheckElement(const Attrs& node, const Element& element);

// The factory of a kernel that needs its node's attributes or function.
template <absl::Status (*kRun)(const Operation&, KernelContext&)>
absl::StatusOr<Kernel> WithOperation(const OpContext& op) {
  return MakeKernel(kRun, op.operation());
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_DATASET_H_
