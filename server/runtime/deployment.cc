#include "server/runtime/deployment.h"

#include <set>

#include "kernels/resources/table_state.h"
#include "kernels/resources/variable_state.h"
#include "server/runtime/variables.h"

namespace partita {
namespace {

using Requirement = Deployment::Requirement;
using StatePointer = std::shared_ptr<const ResourceState>;

bool IsTable(const Requirement& needed) { return needed.key_dtype != DType::kInvalid; }

std::string SpellTable(DType key_dtype, DType value_dtype) {
  return absl::StrCat("a table from ", key_dtype, " to ", value_dtype);
}

// Describes how the resource differs from the requirement. Returns an empty string if it fits.
std::string Misfit(const ResourceState& state, const Requirement& needed) {
  std::string has = absl::StrCat("a ", state.kind().name);
  if (const auto* variable = state.As<VariableState>()) {
    if (!IsTable(needed) && variable->dtype() == needed.dtype &&
        needed.shape.Accepts(variable->shape()))
      return "";
    has = absl::StrCat(variable->dtype(), variable->shape());
  } else if (const auto* table = state.As<TableState>()) {
    const TableSpec& spec = table->table().spec();
    if (spec.key_dtype == needed.key_dtype && spec.value_dtype == needed.dtype) return "";
    has = SpellTable(spec.key_dtype, spec.value_dtype);
  }
  if (IsTable(needed))
    return absl::StrCat(has, ", but the function needs ",
                        SpellTable(needed.key_dtype, needed.dtype));
  return absl::StrCat(has, ", but the function needs ", needed.dtype,
                      needed.shape.has_rank() ? absl::StrCat(needed.shape) : "");
}

absl::StatusOr<bool> IsKept(const Deployment& deployment, const Requirement& needed,
                            const ResourceState* stored) {
  if (stored == nullptr || deployment.overwrite) return false;
  const std::string misfit = Misfit(*stored, needed);
  if (misfit.empty()) return true;
  return FailedPrecondition("'", needed.name, "' is stored as ", misfit);
}

// Checks the committed state, without waiting for a lock.
absl::StatusOr<bool> IsKept(const Deployment& deployment, const Requirement& needed,
                            const Variables& variables) {
  ASSIGN_OR_RETURN(const StatePointer stored, variables.Find(needed.name));
  return IsKept(deployment, needed, stored.get());
}

absl::Status CheckNames(const Deployment& deployment) {
  std::set<std::string_view> names;
  for (const Requirement& needed : deployment.resources) {
    if (needed.name.empty()) return InvalidArgument("a resource has no name");
    if (!names.insert(needed.name).second)
      return InvalidArgument("two resources are named '", needed.name, "'");
  }
  return absl::OkStatus();
}

// Builds the resource from the uploaded tensors. Returns null if the upload lacks them.
absl::StatusOr<StatePointer> TakeState(const Requirement& needed, Uploads::Tensors& values) {
  const auto value = values.extract({needed.name, false});
  const auto keys = values.extract({needed.name, true});
  if (value.empty() || (IsTable(needed) && keys.empty())) return nullptr;
  StatePointer state;
  if (IsTable(needed)) {
    ASSIGN_OR_RETURN(
        state, TableState::Of(needed.name, keys.mapped(), value.mapped(), /*is_mutable=*/true));
  } else {
    state = std::make_shared<const VariableState>(value.mapped());
  }
  const std::string misfit = Misfit(*state, needed);
  if (misfit.empty()) return state;
  return InvalidArgument("'", needed.name, "' was uploaded as ", misfit);
}

}  // namespace

absl::StatusOr<Deployment::Outcome> PlanDeployment(Runtime& runtime,
                                                   const FunctionRegistry& registry,
                                                   const Deployment& deployment,
                                                   const CallContext& context) {
  RETURN_IF_ERROR(CheckNames(deployment));
  Deployment::Outcome outcome;
  ASSIGN_OR_RETURN(outcome.functions, registry.Plan(deployment.container, deployment.functions));
  const Variables variables(runtime, registry.ResolverFor(deployment.container), context);
  for (const Requirement& needed : deployment.resources) {
    ASSIGN_OR_RETURN(const bool is_kept, IsKept(deployment, needed, variables));
    if (!is_kept) outcome.uploaded.push_back(needed.name);
  }
  return outcome;
}

absl::StatusOr<Deployment::Outcome> Deploy(Runtime& runtime, FunctionRegistry& registry,
                                           const Deployment& deployment, Uploads::Tensors values,
                                           const CallContext& context) {
  RETURN_IF_ERROR(CheckNames(deployment));
  const Resolver resolver = registry.ResolverFor(deployment.container);
  // The resources that are kept must be on disk before the functions that need them are.
  CallContext waiting = context;
  waiting.pending_flush = nullptr;
  const Variables variables(runtime, resolver, waiting);
  TransactionOptions options = TransactionFor(runtime, resolver, waiting, /*writes=*/true);
  std::vector<std::pair<const Requirement*, StatePointer>> supplied;
  for (const Requirement& needed : deployment.resources) {
    RETURN_IF_ERROR(context.cancellation->Check());
    ASSIGN_OR_RETURN(StatePointer state, TakeState(needed, values));
    if (state != nullptr) {
      options.claims.push_back({.cell = resolver.CellOf({.name = needed.name}), .writes = true});
      supplied.emplace_back(&needed, std::move(state));
      continue;
    }
    ASSIGN_OR_RETURN(const bool is_kept, IsKept(deployment, needed, variables));
    if (!is_kept) {
      return NotFound(
          "the upload has no value for '", needed.name,
          "': it was not sent whole, or the upload has expired or its container has moved");
    }
  }

  Deployment::Outcome outcome;
  FunctionRegistry::Committed committed;
  // The transaction only holds the locks. The registry makes the commit.
  RETURN_IF_ERROR(
      Transaction::Run(std::move(options), [&](Transaction& transaction) -> absl::Status {
        std::vector<WriteThrough::Change> changes;
        for (const auto& [needed, state] : supplied) {
          const std::shared_ptr<Cell> cell = resolver.CellOf({.name = needed->name});
          ASSIGN_OR_RETURN(const ResourceState* stored, transaction.ReadState({.target = cell}));
          ASSIGN_OR_RETURN(const bool is_kept, IsKept(deployment, *needed, stored));
          changes.push_back({.cell = cell, .before = stored, .after = is_kept ? nullptr : state});
          if (!is_kept) outcome.uploaded.push_back(needed->name);
        }
        RETURN_IF_ERROR(context.cancellation->Check());
        ASSIGN_OR_RETURN(committed, registry.Commit(deployment.container, deployment.functions,
                                                    std::move(changes)));
        return absl::OkStatus();
      }));
  RETURN_IF_ERROR(registry.AwaitReplicas(committed));
  outcome.functions = std::move(committed.change);
  return outcome;
}

}  // namespace partita
