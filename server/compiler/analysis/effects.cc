#include "server/compiler/analysis/effects.h"

#include <algorithm>

namespace partita {
namespace {

Effects OfOp(const OpDef& op) {
  const auto scope = [&](OpTrait trait) {
    if (op.Is(kRunsUnknownFunctions)) return EffectScope::kAny;
    return op.Is(trait) ? EffectScope::kInputs : EffectScope::kNone;
  };
  return {.uses = scope(kReadsResource),
          .writes = scope(kWritesResource),
          .reshapes = scope(kReplacesResource)};
}

}  // namespace

EffectAnalysis::EffectAnalysis(const Module& module) : of_functions_() {
  for (const Graph& function : std::span(module.functions).subspan(1)) {
    for (const Node& node : function.nodes) {
      const Effects own = OfOp(node.def());
      for (const auto part : {&Effects::uses, &Effects::writes, &Effects::reshapes}) {
        if (own.*part != EffectScope::kNone) of_functions_.*part = EffectScope::kAny;
      }
    }
  }
}

Effects EffectAnalysis::Of(const Node& node) const {
  return node.def().RunsFunctions() ? of_functions_ : OfOp(node.def());
}

bool EffectAnalysis::MayWrite(const Graph& function) const {
  return std::ranges::any_of(
      function.nodes, [&](const Node& node) { return Of(node).writes != EffectScope::kNone; });
}

}  // namespace partita
