#ifndef PARTITA_SERVER_RUNTIME_PLAN_CACHE_H_
#define PARTITA_SERVER_RUNTIME_PLAN_CACHE_H_

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/compiler/pipeline.h"
#include "server/device/lru_cache.h"
#include "server/executor/executable.h"
#include "server/runtime/runtime.h"
#include "server/state/transaction/transaction.h"

namespace partita {

// The plans of one function. A call runs the generic plan until its shapes have recurred, and then
// gets a plan that is specialised for them. Thread-safe.
class PlanCache {
 public:
  // Plans are kept for this many sets of shapes.
  static constexpr size_t kMaxSpecializations = 16;

  struct Specialization {
    std::shared_ptr<const Executable> plan;
    std::vector<Shape> arg_shapes;
    int64_t calls = 0;
  };
  struct Usage {
    // How many specialised plans have been compiled, and those still cached, the latest first.
    int64_t specialization_count = 0;
    std::vector<Specialization> specializations;
  };
  struct Choice {
    std::shared_ptr<const Executable> plan;
    // The versions of the variables, to pass to Executable::Run.
    absl::InlinedVector<uint64_t, 16> versions;
  };

  // All three arguments must outlive the cache.
  PlanCache(const CompiledFunction& compiled, const Target& target, Runtime& runtime);

  // Returns the plan for a call, and may compile one on this thread. The transaction must have
  // claimed the function's access set, and must not have changed anything yet.
  absl::StatusOr<Choice> Choose(std::span<const Tensor> args, const Transaction& transaction);
  // Returns what a specialised plan for this call would assume about the variables.
  VariableAssumptions AssumptionsFor(std::span<const Tensor> args,
                                     const Transaction& transaction) const;
  const Executable& generic() const { return *generic_; }
  Usage usage() const;

 private:
  class Signature;
  struct Entry {
    // Records the versions that a call sees. Returns false if the weights change too often for
    // hoisting to pay.
    bool AreWeightsStable(std::span<const uint64_t> versions);

    Specialization specialization;
    // A plan for the same shapes that hoists nothing. It is compiled when it is first needed.
    std::shared_ptr<const Executable> unhoisted;
    uint64_t sum_of_versions = 0;
    int recent_changes = 0;
  };

  absl::StatusOr<std::shared_ptr<const Executable>> CompilePlan(const Signature& signature,
                                                                bool hoists) const;
  // Whether the call is large enough that GEMMs of unknown size should run on a GPU.
  bool IsLarge(const Signature& signature) const;
  // The caller must hold the mutex.
  absl::StatusOr<std::shared_ptr<const Executable>> GenericFor(const Signature& signature);

  const CompiledFunction& compiled_;
  const Target& target_;
  Runtime& runtime_;
  const std::shared_ptr<const Executable> generic_;

  mutable std::mutex mutex_;
  // The generic plan for large calls. It is compiled when it is first needed.
  std::shared_ptr<const Executable> for_large_calls_;
  // Both are keyed by signature. A signature must recur before the first cache evicts it to get a
  // plan, so shapes that keep changing cause no compilation.
  LruCache<int> generic_call_counts_{4 * kMaxSpecializations};
  LruCache<Entry> specialized_{kMaxSpecializations};
  int64_t specialization_count_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_PLAN_CACHE_H_
