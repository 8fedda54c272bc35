#include "server/models/servable/prerequisites.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "kernels/ops/state/table.h"

namespace partita {
namespace {

const Plan& EntryOf(const Callable& function) { return *function.generic_program().plans[0]; }

// Returns the steps of the entry that take each resource. One that only callees name has none.
std::map<const Resource*, std::vector<const Step*>> FindUsers(const Callable& function) {
  const Plan& plan = EntryOf(function);
  std::map<const Resource*, std::vector<const Step*>> users;
  for (const Step& step : plan.steps) {
    for (const Location& operand : plan.OperandsOf(step)) {
      if (operand.is_constant) users[TargetOf(plan.constants[operand.index])].push_back(&step);
    }
  }
  return users;
}

// Whether the step may initialise a variable. An update such as AssignAdd cannot, as it needs a
// value.
bool MayAssign(const Step* step) {
  return !step->callees.empty() || step->operation->def->Is(kReplacesResource);
}

bool MayDoWithoutValue(const Step* step) {
  const OpDef& def = *step->operation->def;
  return def.Is(kIf) || def.Is(kCase) || def.name == "VarIsInitializedOp";
}

}  // namespace

absl::Status CheckPlaceholders(const Callable& function) {
  for (const Step& step : EntryOf(function).steps) {
    if (!step.operation->def->Is(kPlaceholder)) continue;
    return InvalidArgument("You must feed a value for placeholder tensor '", step.origin->Path(),
                           "', which is not among the signature's inputs");
  }
  return absl::OkStatus();
}

std::set<const Resource*> FindSettable(const Callable& function) {
  auto users = FindUsers(function);
  std::set<const Resource*> settable;
  for (const ResourceUse& use : function.access_set().uses) {
    const Resource* target = TargetOf(use.handle);
    if (target == nullptr || !use.writes) continue;
    const bool is_variable = use.handle.scalar<ResourceHandle>().spec == nullptr;
    if (!is_variable || users[target].empty() || std::ranges::any_of(users[target], MayAssign))
      settable.insert(target);
  }
  return settable;
}

absl::Status CheckResources(const Callable& function, const std::set<const Resource*>& provided) {
  auto users = FindUsers(function);
  std::set<std::string> variables;
  std::set<std::string> tables;
  for (const ResourceUse& use : function.access_set().uses) {
    const Resource* target = TargetOf(use.handle);
    if (target == nullptr || provided.contains(target)) continue;
    if (!users[target].empty() && std::ranges::all_of(users[target], MayDoWithoutValue)) continue;
    const auto& handle = use.handle.scalar<ResourceHandle>();
    const auto* table = dynamic_cast<const TableSpec*>(handle.spec.get());
    if (handle.spec == nullptr) variables.insert(handle.name);
    // A mutable table needs no initialiser, since it starts empty.
    if (table != nullptr && !table->is_mutable) tables.insert(handle.name);
  }
  std::vector<std::string> faults;
  if (!variables.empty()) {
    faults.push_back(
        absl::StrCat("nothing sets the variables: '", absl::StrJoin(variables, "', '"), "'"));
  }
  if (!tables.empty()) {
    faults.push_back(absl::StrCat("Table not initialized: the model's init op leaves out '",
                                  absl::StrJoin(tables, "', '"), "'"));
  }
  return faults.empty() ? absl::OkStatus() : FailedPrecondition(absl::StrJoin(faults, "; "));
}

}  // namespace partita
