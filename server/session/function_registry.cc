#include "server/session/function_registry.h"

#include <algorithm>

#include "graph/import.h"
#include "graph/link.h"
#include "server/cluster/cluster.h"
#include "server/session/node_limit.h"
#include "server/state/record.h"

namespace partita {
namespace {

absl::Status NoSuchFunction(std::string_view container, std::string_view name) {
  return NotFound("there is no function '", name, "' in container '", container, "'");
}

// The function and all that it may call. A name that the library lacks maps to null.
FunctionLibrary SourcesOf(const FunctionLibrary& library, const std::string& root) {
  FunctionLibrary sources;
  std::vector<const std::string*> pending = {&root};
  while (!pending.empty()) {
    const std::string& name = *pending.back();
    pending.pop_back();
    const auto found = library.find(name);
    const bool is_new =
        sources.emplace(name, found == library.end() ? nullptr : found->second).second;
    if (!is_new || found == library.end()) continue;
    for (const std::string& callee : found->second->callees) pending.push_back(&callee);
  }
  return sources;
}

bool IsCurrent(const FunctionLibrary& sources, const FunctionLibrary& library) {
  return std::ranges::all_of(sources, [&](const auto& source) {
    const auto found = library.find(source.first);
    return source.second == (found == library.end() ? nullptr : found->second);
  });
}

// A damaged function keeps its name, so that calling it says what is wrong.
std::shared_ptr<const StoredFunction> Revive(const Contents::Function& definition,
                                             Allocator& allocator) {
  const auto function = definition.bytes.ok() ? ImportDefinition(*definition.bytes, allocator)
                                              : definition.bytes.status();
  if (function.ok()) return *function;
  auto damaged = std::make_shared<StoredFunction>();
  damaged->signature.name = definition.key.name;
  damaged->signature_status = function.status();
  return damaged;
}

bool IsDamaged(const StoredFunction& function) { return function.fingerprint.empty(); }

absl::StatusOr<FunctionRegistry::Registration> Merge(std::string_view container,
                                                     const FunctionLibrary& functions, bool replace,
                                                     FunctionLibrary& library) {
  FunctionRegistry::Registration registration;
  for (const auto& [name, function] : functions) {
    std::shared_ptr<const StoredFunction>& stored = library[name];
    if (stored != nullptr && stored->fingerprint == function->fingerprint) {
      registration.unchanged.push_back(name);
      continue;
    }
    if (stored != nullptr && !replace && !IsDamaged(*stored)) {
      return AlreadyExists("container '", container, "' has a different function named '", name,
                           "'; ask to replace it, or choose another name");
    }
    (stored == nullptr ? registration.added : registration.replaced).push_back(name);
    stored = function;
  }
  return registration;
}

absl::Status Remove(std::string_view container, const std::vector<std::string>& names,
                    FunctionLibrary& library) {
  for (const std::string& name : names) {
    if (!library.contains(name)) return NoSuchFunction(container, name);
  }
  for (const std::string& name : names) library.erase(name);
  for (const auto& [caller, function] : library) {
    for (const std::string& name : names) {
      if (function->callees.contains(name)) {
        return FailedPrecondition("function '", name, "' is called by '", caller,
                                  "'; delete them together");
      }
    }
  }
  return absl::OkStatus();
}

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
      return Follow(update.container, update.changed,
                    [&](const std::string& name) { return update.all.contains(name); });
    });
  }
  std::map<std::string, std::vector<Contents::Function>> stored;
  for (Contents::Function& function : runtime.journal().TakeDefinitions())
    stored[function.key.container].push_back(std::move(function));
  for (const auto& [container, functions] : stored)
    Follow(container, functions, [](const std::string& /*name*/) { return true; });
}

FunctionRegistry::~FunctionRegistry() {
  if (Cluster* cluster = runtime_.cluster()) cluster->catalog().set_listener({});
}

bool FunctionRegistry::Follow(std::string_view container,
                              std::span<const Contents::Function> changed,
                              absl::FunctionRef<bool(const std::string&)> is_stored) {
  container.remove_prefix(container.find('/') + 1);
  FunctionLibrary library = *Library(container);
  std::erase_if(library, [&](const auto& entry) { return !is_stored(entry.first); });
  bool is_whole = true;
  for (const Contents::Function& record : changed) {
    std::shared_ptr<const StoredFunction>& function = library[record.key.name];
    // One that was registered through this replica keeps its plans.
    if (function == nullptr || !record.bytes.ok() || function->definition != *record.bytes)
      function = Revive(record, runtime_.allocator());
    is_whole &= !IsDamaged(*function) || !absl::IsResourceExhausted(function->signature_status);
  }
  Publish(container, std::move(library));
  return is_whole;
}

absl::Status FunctionRegistry::Store(std::string_view container, const FunctionLibrary& stored,
                                     const FunctionLibrary& library, Storage& storage) const {
  const auto key_of = [&](const std::string& name) {
    return RecordKey{.kind = RecordKind::kFunction,
                     .container = ResolverFor(container).Container(""),
                     .name = name};
  };
  for (const auto& [name, function] : stored) {
    if (!library.contains(name)) RETURN_IF_ERROR(storage.Erase(key_of(name), 0));
  }
  for (const auto& [name, function] : library) {
    const auto old = stored.find(name);
    if (IsDamaged(*function) || (old != stored.end() && old->second == function)) continue;
    RETURN_IF_ERROR(WriteRecord(storage, key_of(name), function->definition));
  }
  return absl::OkStatus();
}

absl::Status FunctionRegistry::Edit(std::string_view container,
                                    absl::FunctionRef<absl::Status(FunctionLibrary&)> edit) {
  const std::string full_name = ResolverFor(container).Container("");
  std::shared_ptr<const FunctionLibrary> stored;
  FunctionLibrary library;
  const auto edit_copy = [&] {
    stored = Library(container);
    library = *stored;
    return edit(library);
  };
  const auto store = [&](Storage& storage) { return Store(container, *stored, library, storage); };
  const auto publish = [&] { Publish(container, std::move(library)); };
  if (Cluster* cluster = runtime_.cluster()) {
    const auto edit_and_store = [&](Storage& storage) -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(edit_copy());
      RETURN_IF_ERROR(store(storage));
      return library != *stored;
    };
    return cluster->catalog().Change(full_name, edit_and_store, publish);
  }
  const std::lock_guard lock(change_mutex_);
  RETURN_IF_ERROR(edit_copy());
  if (library == *stored) return absl::OkStatus();
  if (runtime_.store().DurabilityOf(full_name) != Durability::kOff)
    RETURN_IF_ERROR(runtime_.journal().Write(store));
  publish();
  return absl::OkStatus();
}

absl::Status FunctionRegistry::SetDurability(std::string_view container, Durability mode) {
  const std::string full_name = ResolverFor(container).Container("");
  const std::lock_guard lock(change_mutex_);
  return runtime_.journal().SetDurability(full_name, mode, [&](Storage& storage) -> absl::Status {
    if (runtime_.cluster() != nullptr) return absl::OkStatus();
    RETURN_IF_ERROR(storage.EraseAll(RecordKind::kFunction, full_name));
    if (mode == Durability::kOff) return absl::OkStatus();
    return Store(container, {}, *Library(container), storage);
  });
}

std::vector<std::string> FunctionRegistry::ContainerNames() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(containers_.size());
  for (const auto& [name, container] : containers_) names.push_back(name);
  return names;
}

std::vector<FunctionRegistry::Activity> FunctionRegistry::Activities() const {
  std::vector<Activity> activities;
  const std::lock_guard lock(mutex_);
  for (const auto& [container, entry] : containers_) {
    for (const auto& [name, function] : *entry.library) {
      const auto cached = entry.cache.find(name);
      activities.push_back(
          {.container = container,
           .function = name,
           .callable = cached != entry.cache.end() ? cached->second.prepared.callable : nullptr});
    }
  }
  return activities;
}

std::shared_ptr<const FunctionLibrary> FunctionRegistry::Library(std::string_view container) const {
  const std::lock_guard lock(mutex_);
  const auto found = containers_.find(container);
  return found == containers_.end() ? std::make_shared<const FunctionLibrary>()
                                    : found->second.library;
}

void FunctionRegistry::Publish(std::string_view container, FunctionLibrary library) {
  const std::lock_guard lock(mutex_);
  if (library.empty()) {
    containers_.erase(std::string(container));
    return;
  }
  Container& entry = containers_[std::string(container)];
  std::erase_if(entry.cache,
                [&](const auto& cached) { return !IsCurrent(cached.second.sources, library); });
  entry.library = std::make_shared<const FunctionLibrary>(std::move(library));
}

absl::StatusOr<FunctionRegistry::Registration> FunctionRegistry::Register(
    std::string_view container, const FunctionLibrary& functions, bool replace) {
  Registration registration;
  RETURN_IF_ERROR(Edit(container, [&](FunctionLibrary& library) -> absl::Status {
    ASSIGN_OR_RETURN(registration, Merge(container, functions, replace, library));
    if (registration.unchanged.size() == functions.size()) return absl::OkStatus();
    int64_t nodes = 0;
    for (const auto& [name, function] : library) nodes += CountNodes(*function);
    return CheckNodeCount(runtime_, "the container", nodes);
  }));
  return registration;
}

absl::Status FunctionRegistry::Delete(std::string_view container,
                                      const std::vector<std::string>& names) {
  return Edit(container,
              [&](FunctionLibrary& library) { return Remove(container, names, library); });
}

absl::StatusOr<std::shared_ptr<const StoredFunction>> FunctionRegistry::Find(
    std::string_view container, std::string_view name) const {
  const std::shared_ptr<const FunctionLibrary> library = Library(container);
  const auto found = library->find(name);
  if (found == library->end()) return NoSuchFunction(container, name);
  return found->second;
}

absl::StatusOr<FunctionRegistry::Prepared> FunctionRegistry::Prepare(std::string_view container,
                                                                     std::string_view name) {
  // A replica that has just thawed would otherwise run a function that was replaced meanwhile.
  if (Cluster* cluster = runtime_.cluster(); cluster && cluster->membership().IsCatchingUp()) {
    if (runtime_.options().is_waiting != nullptr) runtime_.options().is_waiting();
    RETURN_IF_ERROR(cluster->membership().AwaitCatchingUp());
  }
  std::shared_ptr<const FunctionLibrary> library;
  {
    const std::lock_guard lock(mutex_);
    const auto entry = containers_.find(container);
    if (entry == containers_.end()) return NoSuchFunction(container, name);
    const auto cached = entry->second.cache.find(name);
    if (cached != entry->second.cache.end()) return cached->second.prepared;
    library = entry->second.library;
  }
  const auto found = library->find(name);
  if (found == library->end()) return NoSuchFunction(container, name);
  CacheEntry fresh{.prepared = {.function = found->second},
                   .sources = SourcesOf(*library, found->first)};
  ASSIGN_OR_RETURN(const Module module,
                   LinkFunction(*found->second, *library, runtime_.allocator()));
  ASSIGN_OR_RETURN(fresh.prepared.callable,
                   Callable::Create(module, runtime_, ResolverFor(container),
                                    runtime_.devices().default_devices(), /*soft_placement=*/true));
  fresh.prepared.stateful_ops = std::make_shared<const StatefulOpCounts>(CountStatefulOps(module));

  const std::lock_guard lock(mutex_);
  const auto entry = containers_.find(container);
  if (entry == containers_.end() || !IsCurrent(fresh.sources, *entry->second.library))
    return fresh.prepared;
  return entry->second.cache.emplace(name, std::move(fresh)).first->second.prepared;
}

}  // namespace partita
