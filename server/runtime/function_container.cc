#include "server/runtime/function_container.h"

#include "kernels/framework/attr_value.h"
#include "server/runtime/node_limit.h"

namespace partita {
namespace {

int64_t NodesOf(const StoredFunction* function) {
  return function != nullptr ? CountNodes(*function) : 0;
}

}  // namespace

absl::Status NoSuchFunction(std::string_view container, std::string_view name) {
  return NotFound("there is no function '", name, "' in container '", container, "'");
}

std::shared_ptr<const StoredFunction> FunctionContainer::Find(std::string_view name) const {
  const auto found = library_.find(name);
  return found != library_.end() ? found->second : nullptr;
}

int64_t FunctionContainer::BytesOf(const StoredFunction* function) const {
  if (function == nullptr) return 0;
  return Quota::ChargeForRecord(stored_name_, function->name(), std::ssize(function->definition));
}

absl::StatusOr<LibraryChange> FunctionContainer::Plan(const LibraryEdit& edit) const {
  LibraryChange change;
  for (const auto& [name, function] : edit.put) {
    const std::shared_ptr<const StoredFunction> stored = Find(name);
    if (stored != nullptr && stored->fingerprint == function->fingerprint) {
      change.unchanged.push_back(name);
      continue;
    }
    if (stored != nullptr && !edit.replace && !IsDamaged(*stored)) {
      return AlreadyExists("container '", name_, "' has a different function named '", name,
                           "'; ask to replace it, or choose another name");
    }
    (stored == nullptr ? change.added : change.replaced).push_back(name);
    change.functions.emplace(name, function);
  }
  RETURN_IF_ERROR(PlanRemovals(edit, change));
  for (const auto& [name, function] : change.functions) {
    const std::shared_ptr<const StoredFunction> stored = Find(name);
    change.nodes += NodesOf(function.get()) - NodesOf(stored.get());
    change.bytes += BytesOf(function.get()) - BytesOf(stored.get());
  }
  return change;
}

absl::Status FunctionContainer::PlanRemovals(const LibraryEdit& edit, LibraryChange& change) const {
  const std::set<std::string_view> required(edit.remove.begin(), edit.remove.end());
  for (const std::string_view name : required) {
    if (!library_.contains(name)) return NoSuchFunction(name_, name);
  }
  std::set<std::string_view> going = required;
  for (const std::string& name : edit.remove_if_unused) {
    if (library_.contains(name) && !edit.put.contains(name)) going.insert(name);
  }
  if (going.empty()) return absl::OkStatus();

  // Pairs of a callee, and a caller of it that is not being removed.
  std::vector<std::pair<std::string_view, std::string_view>> needed;
  for (const std::string_view name : going) {
    for (auto edge = callers_.lower_bound({std::string(name), ""});
         edge != callers_.end() && edge->first == name; ++edge) {
      if (going.contains(edge->second) || edit.put.contains(edge->second)) continue;
      needed.emplace_back(name, edge->second);
      break;
    }
  }
  const auto need_callees = [&](const StoredFunction& caller) {
    for (const std::string& callee : caller.callees) needed.emplace_back(callee, caller.name());
  };
  for (const auto& [name, function] : edit.put) need_callees(*function);
  while (!needed.empty()) {
    const auto [name, caller] = needed.back();
    needed.pop_back();
    if (required.contains(name))
      return FailedPrecondition("function '", name, "' is called by '", caller,
                                "'; delete them together");
    if (going.erase(name) > 0) need_callees(*Find(name));
  }
  for (const std::string_view name : going) change.functions.emplace(name, nullptr);
  return absl::OkStatus();
}

void FunctionContainer::Apply(const FunctionLibrary& functions, uint64_t epoch) {
  for (const auto& [name, function] : functions) {
    DropDependents(name, epoch);
    const std::shared_ptr<const StoredFunction> stored = Find(name);
    nodes_ += NodesOf(function.get()) - NodesOf(stored.get());
    bytes_ += BytesOf(function.get()) - BytesOf(stored.get());
    if (stored != nullptr) {
      for (const std::string& callee : stored->callees) callers_.erase({callee, name});
      library_.erase(name);
    }
    if (function != nullptr) {
      for (const std::string& callee : function->callees) callers_.emplace(callee, name);
      library_.emplace(name, function);
    }
  }
}

void FunctionContainer::DropDependents(const std::string& name, uint64_t epoch) {
  while (true) {
    const auto edge = dependents_.lower_bound({name, ""});
    if (edge == dependents_.end() || edge->first != name) return;
    const auto entry = compiled_.extract(edge->second);
    *entry.mapped().prepared.last_epoch = epoch;
    for (const std::string& source : entry.mapped().depends_on)
      dependents_.erase({source, entry.key()});
  }
}

FunctionLibrary FunctionContainer::SourcesOf(std::string_view name) const {
  FunctionLibrary sources;
  std::vector<std::string_view> pending = {name};
  while (!pending.empty()) {
    const auto found = library_.find(pending.back());
    pending.pop_back();
    if (found == library_.end() || !sources.insert(*found).second) continue;
    pending.insert(pending.end(), found->second->callees.begin(), found->second->callees.end());
    for (const AttrDef& attr : found->second->signature.attrs) {
      const FunctionRef* fallback =
          attr.default_value != nullptr ? attr.default_value->As<FunctionRef>() : nullptr;
      if (fallback != nullptr) pending.push_back(fallback->name);
    }
  }
  return sources;
}

const PreparedFunction* FunctionContainer::FindPrepared(std::string_view name) const {
  const auto found = compiled_.find(name);
  return found != compiled_.end() ? &found->second.prepared : nullptr;
}

PreparedFunction FunctionContainer::Keep(PreparedFunction prepared,
                                         const FunctionLibrary& sources) {
  const std::string name = prepared.function->name();
  if (const PreparedFunction* known = FindPrepared(name)) return *known;
  if (SourcesOf(name) != sources) return prepared;
  std::set<std::string> depends_on;
  for (const auto& [source, function] : sources) {
    depends_on.insert(source);
    depends_on.insert(function->callees.begin(), function->callees.end());
  }
  *prepared.last_epoch = std::numeric_limits<uint64_t>::max();
  const CompiledEntry& entry =
      compiled_[name] = {.prepared = std::move(prepared), .depends_on = std::move(depends_on)};
  for (const std::string& source : entry.depends_on) dependents_.emplace(source, name);
  return entry.prepared;
}

}  // namespace partita
