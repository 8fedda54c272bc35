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

// The plans of one function: the generic one, and those for shapes that recur. Thread-safe.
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
    // How many plans for particular shapes it has made, and those that it keeps, latest first.
    int64_t specialization_count = 0;
    std::vector<Specialization> specializations;
  };
  struct Choice {
    std::shared_ptr<const Executable> plan;
    // For Executable::Run.
    absl::InlinedVector<uint64_t, 16> versions;
  };

  // All three must outlive it.
  PlanCache(const Compiled& compiled, const Target& target, Runtime& runtime);

  // The transaction must have claimed the function's footprint, and changed nothing.
  absl::StatusOr<Choice> Choose(std::span<const Tensor> args, const Transaction& transaction);
  // What a plan for the same call would take its variables to be.
  VariableAssumptions AssumptionsFor(std::span<const Tensor> args,
                                     const Transaction& transaction) const;
  const Executable& generic() const { return *generic_; }
  Usage usage() const;

 private:
  class Signature;
  struct Entry {
    // Notes the versions that a call sees. False if they change too often for hoisting to pay.
    bool AreWeightsStable(std::span<const uint64_t> versions);

    Specialization specialization;
    // The plan that hoists nothing, once it has been needed.
    std::shared_ptr<const Executable> unhoisted;
    uint64_t sum_of_versions = 0;
    int recent_changes = 0;
  };

  absl::StatusOr<std::shared_ptr<const Executable>> CompilePlan(const Signature& signature,
                                                                bool hoists) const;
  // Whether its products are taken to be worth a GPU, where their shapes are unknown.
  bool IsLarge(const Signature& signature) const;
  // Needs the mutex.
  absl::StatusOr<std::shared_ptr<const Executable>> GenericFor(const Signature& signature);

  const Compiled& compiled_;
  const Target& target_;
  Runtime& runtime_;
  const std::shared_ptr<const Executable> generic_;

  mutable std::mutex mutex_;
  // The other generic plan, once it has been needed.
  std::shared_ptr<const Executable> for_large_calls_;
  // Both by signature. One must recur within the first's reach to get a plan,
  // so ever-changing shapes cause no compiling.
  LruCache<int> generic_call_counts_{4 * kMaxSpecializations};
  LruCache<Entry> specialized_{kMaxSpecializations};
  int64_t specialization_count_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_PLAN_CACHE_H_
