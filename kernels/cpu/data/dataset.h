// The Dataset class, and what the kernels of tf.data share.

#ifndef PARTITA_KERNELS_CPU_DATA_DATASET_H_
#define PARTITA_KERNELS_CPU_DATA_DATASET_H_

#include <functional>
#include <memory>
#include <string>

#include "kernels/cpu/data/dataset_cursor.h"
#include "kernels/framework/resource_state.h"
#include "kernels/ops/control/tensor_list.h"

namespace partita {

// An immutable description of a tf.data pipeline, held in a variant. A DatasetCursor iterates over
// it. It has no items; it derives from CompositeVariant so that the limit on nesting also limits
// the number of transformations in a pipeline.
class Dataset final : public CompositeVariant {
 public:
  // Prepares a new cursor, and returns the function that yields its elements. A Start must capture
  // no tensor, or Trace would miss it.
  using Start =
      std::function<absl::StatusOr<DatasetCursor::Step>(DatasetCursor&, const KernelEnv&)>;

  // The special cardinalities, with TensorFlow's values.
  static constexpr int64_t kInfinite = -1;
  static constexpr int64_t kUnknown = -2;

  std::shared_ptr<CompositeVariant> Copy() const override {
    return std::make_shared<Dataset>(*this);
  }
  void Trace(ReferenceTracer& tracer) const override;
  bool HoldsDataset() const override { return true; }

  // The inputs of the node that made the dataset.
  Element inputs;
  // A handle to the state that all passes over the dataset share, such as a cache, if it has any.
  ResourceHandle shared;
  Start start;
  int64_t cardinality = kUnknown;
  // A serialised tf.data.Options.
  std::string options;
};

absl::StatusOr<DatasetRef> AsDataset(const Tensor& tensor);

// These make a Start that gives each pass its own copy of `step`. SteppingOverInput also opens the
// dataset that is input 0.
Dataset::Start Stepping(DatasetCursor::Step step);
Dataset::Start SteppingOverInput(DatasetCursor::Step step);

// What a kernel provides for a new Dataset.
struct DatasetParts {
  int64_t cardinality = Dataset::kUnknown;
  Dataset::Start start;
  std::shared_ptr<ResourceState> shared;
  // These are appended to the options of the input datasets.
  std::string_view options;
};

// Makes output 0 a dataset.
absl::Status SetDataset(KernelContext& context, DatasetParts parts);

Element InputsFrom(const KernelContext& context, int first, int skipped_at_end = 0);
// Copies one row of each component of `whole`. Every component must have that row.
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
