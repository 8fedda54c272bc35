// What the kernels of tf.data share.

#ifndef PARTITA_KERNELS_CPU_DATA_DATASET_H_
#define PARTITA_KERNELS_CPU_DATA_DATASET_H_

#include <functional>
#include <memory>
#include <string>

#include "kernels/cpu/data/dataset_cursor.h"
#include "kernels/ops/control/tensor_list.h"

namespace partita {

// It has no items. It is a bag so that its depth, which counts each transformation, is limited.
class Dataset final : public TensorBag {
 public:
  // Sets a new cursor up, and gives its step. It must own no tensor, or Trace would miss that.
  using Start = std::function<absl::StatusOr<Cursor::Step>(Cursor&, const KernelEnv&)>;

  // As TensorFlow numbers them.
  static constexpr int64_t kInfinite = -1;
  static constexpr int64_t kUnknown = -2;

  std::shared_ptr<TensorBag> Copy() const override { return std::make_shared<Dataset>(*this); }
  void Trace(ReferenceTracer& tracer) const override;
  bool HoldsDataset() const override { return true; }

  // Those of the node that made it.
  Element inputs;
  // Of the object in which it keeps what its passes share, if there is one.
  ResourceHandle shared;
  Start start;
  int64_t cardinality = kUnknown;
  // A serialised tf.data.Options.
  std::string options;
};

absl::StatusOr<DatasetRef> AsDataset(const Tensor& tensor);

// Each pass gets a copy of the step. The second first opens the dataset that is input 0.
Dataset::Start Stepping(Cursor::Step step);
Dataset::Start SteppingOverInput(Cursor::Step step);

struct DatasetParts {
  int64_t cardinality = Dataset::kUnknown;
  Dataset::Start start;
  std::shared_ptr<ResourceObject> shared;
  // They follow the options of the datasets among the inputs.
  std::string_view options;
};

// Makes output 0 a dataset.
absl::Status SetDataset(KernelContext& context, DatasetParts parts);

Element InputsFrom(const KernelContext& context, int first, int skipped_at_end = 0);
// Every component must have that row.
absl::StatusOr<Element> SliceElement(const Element& whole, int64_t row, const KernelEnv& env);

// Fails unless the element has the dtypes and shapes that the node lists.
absl::Status CheckElement(const Attrs& node, const Element& element);

// The factory of a kernel that needs its node's attributes or function.
template <absl::Status (*kRun)(const Operation&, KernelContext&)>
absl::StatusOr<Kernel> WithOperation(const OpContext& op) {
  return MakeKernel(kRun, op.operation());
}

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_DATA_DATASET_H_
