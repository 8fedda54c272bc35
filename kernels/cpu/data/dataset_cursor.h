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
// Nothing at the end.
using NextElement = absl::StatusOr<std::optional<Element>>;

// Elements with equally many components. Copies share what they have in common.
class ElementList {
 public:
  int64_t size() const { return size_; }
  Element operator[](int64_t index) const;
  // At size(), it appends.
  absl::Status Set(int64_t index, Element element);
  // Gives the element, and leaves its place empty.
  Element Take(int64_t index);
  void Trace(ReferenceTracer& tracer) const;

 private:
  ItemTree components_;
  int64_t size_ = 0;
  int64_t width_ = 0;
  bool can_hold_handles_ = false;
};

// One pass over a dataset. Elements are made when they are asked for, on the thread that asks, as a
// part of its call. A copy goes on by itself from the same position, and costs no more for the
// elements that are buffered. One thread at a time.
class Cursor {
 public:
  // It may keep counters. Tensors and passes belong in the cursor, where Trace finds them.
  using Step = std::function<NextElement(Cursor&, const KernelEnv&)>;

  static absl::StatusOr<Cursor> Open(DatasetRef dataset, const KernelEnv& env, uint64_t stage = 0);

  NextElement Next(const KernelEnv& env);
  void Trace(ReferenceTracer& tracer) const;

  // The rest is for steps.
  const Dataset& dataset() const { return *dataset_; }
  // Tells this place in a pipeline from the others. It stays the same when a pass starts again.
  uint64_t stage() const { return stage_; }
  // Starts a pass over the dataset, in the place of the one that had this number.
  absl::Status OpenInput(size_t number, const Tensor& dataset, const KernelEnv& env);
  // The same, over its own dataset's input of that number.
  absl::Status OpenInput(size_t number, const KernelEnv& env);
  // A pass that was never opened has ended.
  NextElement NextOf(size_t number, const KernelEnv& env);

  Element held;
  ElementList buffer;

 private:
  // Null once it has ended.
  DatasetRef dataset_;
  Step step_;
  uint64_t stage_ = 0;
  std::vector<Cursor> inputs_;
};

// As in TensorFlow, the seeded ops in a pipeline's functions start afresh for each iterator or
// reduction, and each stage has streams of its own.
class PipelinePositions final : public StreamPositions {
 public:
  KernelEnv Within(KernelEnv env) {
    env.positions = this;
    return env;
  }
  // Gives the stage that it had.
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
