#include "server/runtime/plan_cache.h"

#include <algorithm>

#include "formats/io/bytes.h"
#include "kernels/resources/variable_state.h"

namespace partita {
namespace {

void AppendShape(const Shape& shape, std::string& key) {
  AppendVarint(shape.rank(), key);
  for (const int64_t size : shape.dims()) AppendVarint(size, key);
}

}  // namespace

// The cache's key, which is all that a specialised plan assumes of a call: the shapes of the
// arguments, the dtypes and shapes of the variables, and whether variables alias.
class PlanCache::Signature {
 public:
  Signature(const AccessSet& access_set, std::span<const Tensor> args,
            const Transaction& transaction)
      : args_(args) {
    for (const Tensor& arg : args) AppendShape(arg.shape(), key_);
    resources_.reserve(access_set.uses.size());
    for (const ResourceUse& use : access_set.uses) {
      const Tensor& handle = use.argument >= 0 ? args[use.argument] : use.handle;
      const auto [cell, variable] = resources_.emplace_back(
          handle.size() == 1
              ? transaction.FindClaimed<VariableState>(handle.scalar<ResourceHandle>())
              : Transaction::Claimed<VariableState>());
      key_.push_back(static_cast<char>(variable != nullptr ? variable->dtype() : DType::kInvalid));
      if (variable != nullptr) AppendShape(variable->shape(), key_);
    }
    // Aliasing matters only to a function that writes.
    are_distinct_ = !access_set.writes || AreDistinct();
    key_.push_back(are_distinct_ ? 1 : 0);
  }

  const std::string& key() const { return key_; }

  std::vector<Shape> ArgumentShapes() const {
    std::vector<Shape> shapes;
    for (const Tensor& arg : args_) shapes.push_back(arg.shape());
    return shapes;
  }

  VariableAssumptions Variables() const {
    VariableAssumptions assumptions{.are_distinct = are_distinct_};
    for (const auto& [cell, variable] : resources_) {
      VariableAssumptions::Variable& known = assumptions.variables.emplace_back();
      if (variable != nullptr)
        known = {.description = Tensor::MetadataOnly(variable->dtype(), variable->shape()),
                 .identity = cell};
    }
    return assumptions;
  }

  int64_t CountElements() const {
    int64_t elements = 0;
    for (const Tensor& arg : args_) elements += arg.size();
    for (const auto& [cell, variable] : resources_)
      elements += variable != nullptr ? variable->shape().num_elements() : 0;
    return elements;
  }

  absl::InlinedVector<uint64_t, 16> Versions() const {
    absl::InlinedVector<uint64_t, 16> versions;
    versions.reserve(resources_.size());
    for (const auto& [cell, variable] : resources_)
      versions.push_back(variable != nullptr ? variable->serial() : 0);
    return versions;
  }

 private:
  bool AreDistinct() const {
    absl::InlinedVector<const Cell*, 16> cells;
    for (const auto& [cell, variable] : resources_) {
      if (variable != nullptr) cells.push_back(cell);
    }
    std::ranges::sort(cells);
    return std::ranges::adjacent_find(cells) == cells.end();
  }

  std::span<const Tensor> args_;
  absl::InlinedVector<Transaction::Claimed<VariableState>, 16> resources_;
  bool are_distinct_ = false;
  std::string key_;
};

bool PlanCache::Entry::AreWeightsStable(std::span<const uint64_t> versions) {
  // Prepacking the weights again costs about as much as this many calls gain from it.
  constexpr int kCostOfChange = 3;
  constexpr int kTolerated = 4 * kCostOfChange;
  uint64_t sum = 0;
  for (const HoistedFunction& hoisted_function : specialization.plan->program().hoisted_functions) {
    for (const int variable : hoisted_function.variables) sum += versions[variable];
  }
  const bool has_changed = std::exchange(sum_of_versions, sum) != sum;
  recent_changes =
      std::clamp(recent_changes + (has_changed ? kCostOfChange : -1), 0, 2 * kTolerated);
  return recent_changes <= kTolerated;
}

PlanCache::PlanCache(const CompiledFunction& compiled, const Target& target, Runtime& runtime)
    : compiled_(compiled),
      target_(target),
      runtime_(runtime),
      generic_(std::make_shared<const Executable>(compiled.program, runtime.hoist_cache())) {}

VariableAssumptions PlanCache::AssumptionsFor(std::span<const Tensor> args,
                                              const Transaction& transaction) const {
  return Signature(compiled_.access_set, args, transaction).Variables();
}

PlanCache::Usage PlanCache::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage{.specialization_count = specialization_count_};
  for (const auto& [key, entry] : specialized_.items()) {
    if (entry.specialization.plan != generic_ && entry.specialization.plan != for_large_calls_)
      usage.specializations.push_back(entry.specialization);
  }
  return usage;
}

absl::StatusOr<std::shared_ptr<const Executable>> PlanCache::CompilePlan(const Signature& signature,
                                                                         bool hoists) const {
  Target target = target_;
  if (!hoists) target.disabled_passes.insert("hoist");
  ASSIGN_OR_RETURN(Program program, Specialize(compiled_, signature.ArgumentShapes(),
                                               signature.Variables(), target, IsLarge(signature)));
  int64_t bytes = 0;
  for (const HoistedFunction& hoisted_function : program.hoisted_functions)
    bytes = SaturatingAdd(bytes, hoisted_function.bytes);
  if (bytes > runtime_.hoist_cache().budget()) return CompilePlan(signature, /*hoists=*/false);
  return std::make_shared<const Executable>(std::move(program), runtime_.hoist_cache());
}

bool PlanCache::IsLarge(const Signature& signature) const {
  constexpr int64_t kLeastElements = 1 << 20;
  return target_.has_gpu() && target_.gpu_work == GpuWork::kWorthwhile &&
         signature.CountElements() >= kLeastElements;
}

absl::StatusOr<std::shared_ptr<const Executable>> PlanCache::GenericFor(
    const Signature& signature) {
  if (!IsLarge(signature)) return generic_;
  if (for_large_calls_ == nullptr) {
    ASSIGN_OR_RETURN(Program program, PlanLargeCalls(compiled_, target_));
    for_large_calls_ =
        std::make_shared<const Executable>(std::move(program), runtime_.hoist_cache());
  }
  return for_large_calls_;
}

absl::StatusOr<PlanCache::Choice> PlanCache::Choose(std::span<const Tensor> args,
                                                    const Transaction& transaction) {
  const Signature signature(compiled_.access_set, args, transaction);
  Choice choice{.versions = signature.Versions()};
  std::unique_lock lock(mutex_);
  // While one call compiles a plan, the others go on with the one that there is.
  Entry* entry = specialized_.Find(signature.key());
  const bool is_new = entry == nullptr;
  if (is_new) {
    ASSIGN_OR_RETURN(choice.plan, GenericFor(signature));
    if (generic_call_counts_.FindOrAdd(signature.key())++ < runtime_.options().specialize_after)
      return choice;
    generic_call_counts_.Erase(signature.key());
    specialized_.FindOrAdd(signature.key()).specialization.plan = choice.plan;
  } else {
    ++entry->specialization.calls;
    choice.plan =
        entry->AreWeightsStable(choice.versions) ? entry->specialization.plan : entry->unhoisted;
    if (choice.plan != nullptr) return choice;
    entry->unhoisted = entry->specialization.plan;
  }
  lock.unlock();
  const auto start = std::chrono::steady_clock::now();
  ASSIGN_OR_RETURN(choice.plan, CompilePlan(signature, /*hoists=*/is_new));
  runtime_.specialize_times().AddSince(start);
  lock.lock();
  if (is_new) {
    ++specialization_count_;
    specialized_.FindOrAdd(signature.key()) = {
        .specialization = {
            .plan = choice.plan, .arg_shapes = signature.ArgumentShapes(), .calls = 1}};
  } else if (Entry* still_kept = specialized_.Find(signature.key())) {
    still_kept->unhoisted = choice.plan;
  }
  return choice;
}

}  // namespace partita
