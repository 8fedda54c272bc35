// Iteration over a tf.data dataset.

#ifndef PARTITA_KERNELS_CPU_DATA_DATASET_CURSOR_H_
#define PARTITA_KERNELS_CPU_DATA_DATASET_CURSOR_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/framework/kernel.h"
#include "kernels/ops/control/item_tree.h"

namespace partita {

// Declared in dataset.h.
class Dataset;
using DatasetRef = std::shared_ptr<const Dataset>;

// A dataset's element is one or more tensors.
using Element = std::vector<Tensor>;
// The next element, or nullopt at the end of the dataset.
using NextElement = absl::StatusOr<std::optional<Element>>;

// A list of elements that all have the same number of components. Copies share their unchanged
// parts.
class ElementList {
 public:
  int64_t size() const { return size_; }
  Element operator[](int64_t index) const;
  // Replaces an element, or appends one if `index` is size().
  absl::Status Set(int64_t index, Element element);
  // Returns the element, and leaves its place empty.
  Element Take(int64_t index);
  void Trace(ReferenceTracer& tracer) const;

 private:
  ItemTree components_;
  int64_t size_ = 0;
  int64_t width_ = 0;
  bool can_hold_handles_ = false;
};

// The state of one pass over a dataset, like TensorFlow's IteratorBase. Elements are computed on
// demand, on the calling thread and as part of its call. A copy continues independently from the
// same position, and shares the buffered elements. Only one thread may use it at a time.
class DatasetCursor {
 public:
  // Yields the next element. A step may keep counters of its own, but it must keep tensors and
  // nested cursors in the cursor, where Trace finds them.
  using Step = std::function<NextElement(DatasetCursor&, const KernelEnv&)>;

  static absl::StatusOr<DatasetCursor> Open(DatasetRef dataset, const KernelEnv& env,
                                            uint64_t stage = 0);

  NextElement Next(const KernelEnv& env);
  void Trace(ReferenceTracer& tracer) const;

  // The remaining members are for the use of steps.
  const Dataset& dataset() const { return *dataset_; }
  // Identifies this stage of the pipeline. It stays the same when a pass starts again.
  uint64_t stage() const { return stage_; }
  // Starts a nested pass over `dataset`, which replaces any earlier one with this number.
  absl::Status OpenInput(size_t number, const Tensor& dataset, const KernelEnv& env);
  // The same, for the dataset that is input `number` of this cursor's dataset.
  absl::Status OpenInput(size_t number, const KernelEnv& env);
  // The next element of a nested pass. One that was never opened counts as ended.
  NextElement NextOf(size_t number, const KernelEnv& env);

  Element held;
  ElementList buffer;

 private:
  // This is null once the pass has ended.
  DatasetRef dataset_;
  Step step_;
  uint64_t stage_ = 0;
  std::vector<DatasetCursor> inputs_;
};

// The positions of the seeded random ops in a pipeline's functions. As in TensorFlow, they start
// afresh for each iterator or reduction, and each stage has streams of its own.
class PipelinePositions final : public StreamPositions {
 public:
  KernelEnv Within(KernelEnv env) {
    env.positions = this;
    return env;
  }
  // Returns the previous stage.
  uint64_t SetStage(uint64_t stage) { return std::exchange(stage_, stage); }

  uint64_t Reserve(const std::shared_ptr<RandomStream>& stream, uint64_t count) override {
    uint64_t& next = next_[{stage_, stream}];
    return std::exchange(next, next + count);
  }

 private:
  uint64_t stage_ = 0;
  std::map<std::pair<uint64_t, std::shared_ptr<RandomStream>>, uint64_t> next_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_DATA_DATASET_CURSOR_H_
