#include "server/runtime/function_registry.h"

#include "graph/import/import.h"
#include "graph/link/link.h"
#include "server/cluster/cluster.h"
#include "server/runtime/node_limit.h"
#include "server/state/storage/record.h"

namespace partita {
namespace {

std::shared_ptr<const StoredFunction> Revive(const LoadedRecords::Record& definition,
                                             Allocator& allocator) {
  const auto function = definition.bytes.ok() ? ImportDefinition(*definition.bytes, allocator)
                                              : definition.bytes.status();
  if (function.ok()) return *function;
  auto damaged = std::make_shared<StoredFunction>();
  damaged->signature.name = definition.key.name;
  damaged->signature_status = function.status();
  return damaged;
}

Catalog::Names NamesOf(const FunctionLibrary& functions) {
  Catalog::Names names;
  for (const auto& [name, function] : functions) names.emplace(name, function != nullptr);
  return names;
}

// Wraps the caller's permit, and also refuses any state from after the function was replaced.
class FunctionAccessPolicy final : public AccessPolicy {
 public:
  FunctionAccessPolicy(const AccessPolicy* caller, const PreparedFunction& prepared)
      : caller_(caller), last_epoch_(*prepared.last_epoch) {}

  absl::Status Check(std::string_view container) const override {
    return caller_ != nullptr ? caller_->Check(container) : absl::OkStatus();
  }
  absl::Status CheckEpoch(uint64_t epoch) const override {
    if (epoch <= last_epoch_) return absl::OkStatus();
    has_refused_ = true;
    return absl::AbortedError("the function has been replaced");
  }
  bool has_refused() const { return has_refused_; }

 private:
  const AccessPolicy* caller_;
  const std::atomic<uint64_t>& last_epoch_;
  mutable std::atomic<bool> has_refused_ = false;
};

}  // namespace

StatefulOpCounts CountStatefulOps(const Module& module) {
  StatefulOpCounts counts;
  for (const Graph& graph : module.functions) {
    for (const Node& node : graph.nodes) {
      if (node.Is(kStateful) && !node.def().RunsFunctions()) ++counts[std::string(node.def().name)];
    }
  }
  return counts;
}

FunctionRegistry::FunctionRegistry(Runtime& runtime) : runtime_(runtime) {
  if (Cluster* cluster = runtime.cluster()) {
    cluster->catalog().set_listener([this](const Catalog::Update& update) {
      return Follow(update.container, update.changed, update.removed);
    });
  }
  std::map<std::string, std::vector<LoadedRecords::Record>> stored;
  for (LoadedRecords::Record& function : runtime.journal().TakeDefinitions())
    stored[function.key.container].push_back(std::move(function));
  for (const auto& [container, functions] : stored) Follow(container, functions, {});
}

FunctionRegistry::~FunctionRegistry() {
  if (Cluster* cluster = runtime_.cluster()) cluster->catalog().set_listener({});
}

const FunctionContainer* FunctionRegistry::Find(std::string_view container) const {
  const auto found = containers_.find(container);
  return found != containers_.end() ? &found->second.functions : nullptr;
}

bool FunctionRegistry::IsStored(std::string_view container) const {
  return runtime_.cluster() != nullptr ||
         runtime_.store().DurabilityOf(StoredName(container)) != Durability::kOff;
}

bool FunctionRegistry::Follow(std::string_view container,
                              std::span<const LoadedRecords::Record> changed,
                              std::span<const std::string> removed) {
  container.remove_prefix(container.find('/') + 1);
  FunctionLibrary functions;
  for (const std::string& name : removed) functions.emplace(name, nullptr);
  bool is_whole = true;
  for (const LoadedRecords::Record& record : changed) {
    std::unique_lock lock(mutex_);
    const FunctionContainer* known = Find(container);
    std::shared_ptr<const StoredFunction> function =
        known != nullptr ? known->Find(record.key.name) : nullptr;
    lock.unlock();
    // A function that was registered through this replica is unchanged, and keeps its plans.
    if (function != nullptr && record.bytes.ok() && function->definition == *record.bytes) continue;
    function = functions[record.key.name] = Revive(record, runtime_.allocator());
    is_whole &= !IsDamaged(*function) || !absl::IsResourceExhausted(function->signature_status);
  }
  const std::lock_guard lock(mutex_);
  Apply(container, functions);
  return is_whole;
}

void FunctionRegistry::Apply(std::string_view container, const FunctionLibrary& functions) {
  const std::string stored_name = StoredName(container);
  const auto entry =
      containers_
          .try_emplace(std::string(container), Container{.functions = {container, stored_name}})
          .first;
  Container& changed = entry->second;
  changed.functions.Apply(functions, runtime_.store().epoch());
  const int64_t charge = IsStored(container) ? changed.functions.bytes() : 0;
  runtime_.store().quota().Add(stored_name, charge - std::exchange(changed.charge, charge));
  if (changed.functions.library().empty()) containers_.erase(entry);
}

absl::Status FunctionRegistry::Store(std::string_view container, const FunctionLibrary& functions,
                                     Storage& storage) const {
  RecordKey key{.kind = RecordKind::kFunction, .container = StoredName(container)};
  for (const auto& [name, function] : functions) {
    key.name = name;
    if (function == nullptr) {
      RETURN_IF_ERROR(storage.Erase(key, 0));
    } else if (!IsDamaged(*function)) {
      RETURN_IF_ERROR(WriteRecord(storage, key, function->definition));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<LibraryChange> FunctionRegistry::Plan(std::string_view container,
                                                     const LibraryEdit& edit) const {
  const FunctionContainer empty(container, StoredName(container));
  const std::lock_guard lock(mutex_);
  const FunctionContainer* known = Find(container);
  const FunctionContainer& functions = known != nullptr ? *known : empty;
  ASSIGN_OR_RETURN(LibraryChange change, functions.Plan(edit));
  if (change.nodes > 0)
    RETURN_IF_ERROR(CheckNodeCount(runtime_, "the container", functions.nodes() + change.nodes));
  return change;
}

absl::StatusOr<FunctionRegistry::Committed> FunctionRegistry::Commit(
    std::string_view container, const LibraryEdit& edit,
    std::vector<WriteThrough::Change> resources) {
  const std::string stored_name = StoredName(container);
  const bool has_resources = !resources.empty();
  Committed committed;
  const FunctionLibrary& functions = committed.change.functions;
  std::optional<WriteThrough> write(std::in_place, runtime_.journal(), std::move(resources));
  Quota::Reservation room;
  const auto begin = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(committed.change, Plan(container, edit));
    Quota::Growth growth;
    if (IsStored(container)) growth.Add(stored_name, committed.change.bytes);
    RETURN_IF_ERROR(write->Begin(growth));
    ASSIGN_OR_RETURN(room, runtime_.store().quota().Reserve(growth));
    return absl::OkStatus();
  };
  const auto store = [&](Storage& storage) { return Store(container, functions, storage); };
  const auto end = [&](const absl::Status& outcome) {
    if (outcome.ok()) {
      // Under the mutex, no call can get a new function before the new resources are published, and
      // the old functions have their last epoch by then.
      const std::lock_guard lock(mutex_);
      Apply(container, functions);
      write->Publish();
    } else {
      write->Abandon(outcome);
    }
    room = {};
    write.reset();
  };

  if (Cluster* cluster = runtime_.cluster()) {
    const auto begin_and_store = [&](Storage& storage) -> absl::StatusOr<Catalog::Names> {
      RETURN_IF_ERROR(begin());
      RETURN_IF_ERROR(write->WriteTo(storage));
      RETURN_IF_ERROR(store(storage));
      return NamesOf(functions);
    };
    ASSIGN_OR_RETURN(committed.catalog_version,
                     cluster->catalog().ChangeFunctions(stored_name, begin_and_store, end));
    return committed;
  }
  const std::lock_guard lock(change_mutex_);
  absl::Status outcome = begin();
  if (outcome.ok() && (has_resources || !functions.empty()) && IsStored(container))
    outcome = write->Write(store);
  end(outcome);
  RETURN_IF_ERROR(outcome);
  return committed;
}

absl::Status FunctionRegistry::AwaitReplicas(const Committed& committed) {
  Cluster* cluster = runtime_.cluster();
  return cluster != nullptr ? cluster->catalog().AwaitReplicas(committed.catalog_version)
                            : absl::OkStatus();
}

absl::StatusOr<LibraryChange> FunctionRegistry::Edit(std::string_view container,
                                                     const LibraryEdit& edit) {
  ASSIGN_OR_RETURN(Committed committed, Commit(container, edit, {}));
  RETURN_IF_ERROR(AwaitReplicas(committed));
  return std::move(committed.change);
}

absl::Status FunctionRegistry::SetDurability(std::string_view container, Durability mode) {
  const std::string stored_name = StoredName(container);
  if (runtime_.cluster() != nullptr)
    return runtime_.journal().SetDurability(stored_name, mode,
                                            [](Storage&) { return absl::OkStatus(); });
  const std::lock_guard change_lock(change_mutex_);
  std::unique_lock lock(mutex_);
  const FunctionContainer* known = Find(container);
  const int64_t bytes = known != nullptr ? known->bytes() : 0;
  lock.unlock();
  const auto rewrite = [&](Storage& storage) -> absl::Status {
    RETURN_IF_ERROR(storage.EraseAll(RecordKind::kFunction, stored_name));
    return mode == Durability::kOff ? absl::OkStatus() : Store(container, List(container), storage);
  };
  RETURN_IF_ERROR(runtime_.journal().SetDurability(stored_name, mode, rewrite, bytes));
  lock.lock();
  // An empty change updates the quota for the new mode.
  Apply(container, {});
  return absl::OkStatus();
}

std::map<std::string, int64_t> FunctionRegistry::FunctionCounts() const {
  std::map<std::string, int64_t> counts;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, container] : containers_)
    counts.emplace(name, std::ssize(container.functions.library()));
  return counts;
}

std::vector<FunctionRegistry::Activity> FunctionRegistry::Activities() const {
  std::vector<Activity> activities;
  const std::lock_guard lock(mutex_);
  for (const auto& [container, entry] : containers_) {
    for (const auto& [name, function] : entry.functions.library()) {
      const Prepared* prepared = entry.functions.FindPrepared(name);
      activities.push_back({.container = container,
                            .function = name,
                            .callable = prepared != nullptr ? prepared->callable : nullptr});
    }
  }
  return activities;
}

FunctionLibrary FunctionRegistry::List(std::string_view container, std::string_view prefix) const {
  FunctionLibrary listed;
  const std::lock_guard lock(mutex_);
  const FunctionContainer* known = Find(container);
  if (known == nullptr) return listed;
  const FunctionLibrary& library = known->library();
  for (auto entry = library.lower_bound(prefix);
       entry != library.end() && entry->first.starts_with(prefix); ++entry)
    listed.insert(listed.end(), *entry);
  return listed;
}

absl::StatusOr<FunctionLibrary> FunctionRegistry::SourcesOf(std::string_view container,
                                                            std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const FunctionContainer* known = Find(container);
  if (known == nullptr || !known->library().contains(name)) return NoSuchFunction(container, name);
  return known->SourcesOf(name);
}

absl::StatusOr<FunctionRegistry::Prepared> FunctionRegistry::Compile(
    std::string_view container, std::string_view name, const FunctionLibrary& sources) const {
  Prepared prepared{.function = sources.find(name)->second,
                    .last_epoch = std::make_shared<std::atomic<uint64_t>>(0)};
  ASSIGN_OR_RETURN(const Module module,
                   LinkFunction(*prepared.function, sources, runtime_.allocator()));
  ASSIGN_OR_RETURN(prepared.callable, Callable::Create(module, runtime_, ResolverFor(container)));
  prepared.stateful_ops = std::make_shared<const StatefulOpCounts>(CountStatefulOps(module));
  return prepared;
}

absl::StatusOr<FunctionRegistry::Prepared> FunctionRegistry::Prepare(std::string_view container,
                                                                     std::string_view name) {
  // A replica that has just resumed from a pause would otherwise run a function that has been
  // replaced meanwhile.
  if (Cluster* cluster = runtime_.cluster(); cluster && cluster->membership().IsCatchingUp()) {
    if (runtime_.options().is_waiting != nullptr) runtime_.options().is_waiting();
    RETURN_IF_ERROR(cluster->membership().AwaitCatchingUp());
  }
  {
    const std::lock_guard lock(mutex_);
    const FunctionContainer* known = Find(container);
    if (const Prepared* prepared = known != nullptr ? known->FindPrepared(name) : nullptr)
      return *prepared;
  }
  const uint64_t epoch = runtime_.store().epoch();
  ASSIGN_OR_RETURN(const FunctionLibrary sources, SourcesOf(container, name));
  ASSIGN_OR_RETURN(Prepared prepared, Compile(container, name, sources));
  // This limit stays if the function was replaced during compilation. Otherwise Keep lifts it.
  *prepared.last_epoch = epoch;
  const std::lock_guard lock(mutex_);
  const auto entry = containers_.find(container);
  if (entry == containers_.end()) return prepared;
  return entry->second.functions.Keep(std::move(prepared), sources);
}

absl::Status FunctionRegistry::Call(
    std::string_view container, std::string_view name, const CallContext& context,
    absl::FunctionRef<absl::Status(const Prepared&, const CallContext&)> call) {
  while (true) {
    ASSIGN_OR_RETURN(const Prepared prepared, Prepare(container, name));
    const FunctionAccessPolicy access_policy(context.access_policy, prepared);
    CallContext permitted = context;
    permitted.access_policy = &access_policy;
    absl::Status status = call(prepared, permitted);
    if (status.ok() || !access_policy.has_refused()) return status;
  }
}

}  // namespace partita
