#include "server/compiler/analysis/known_variables.h"

namespace partita {

KnownVariables::KnownVariables(const AccessSet& access_set, const VariableAssumptions& assumptions)
    : access_set_(access_set), assumptions_(assumptions) {
  for (int number = 0; number < std::ssize(assumptions.variables); ++number) {
    const ResourceUse& use = access_set.uses[number];
    if (assumptions.variables[number].identity == nullptr) continue;
    if (use.argument >= 0) {
      by_argument_.emplace(use.argument, number);
    } else if (const Resource* target = TargetOf(use.handle)) {
      by_target_.emplace(target, number);
    }
  }
}

int KnownVariables::OfConstant(const Tensor& handle) const {
  const auto found = by_target_.find(TargetOf(handle));
  return found == by_target_.end() ? kUnknown : found->second;
}

int KnownVariables::OfArgument(int argument) const {
  const auto found = by_argument_.find(argument);
  return found == by_argument_.end() ? kUnknown : found->second;
}

int KnownVariables::Of(const Graph& entry, Value handle) const {
  if (handle.is_argument()) return OfArgument(handle.index);
  const Tensor* constant = entry.ConstantOf(handle);
  return constant == nullptr ? kUnknown : OfConstant(*constant);
}

}  // namespace partita
