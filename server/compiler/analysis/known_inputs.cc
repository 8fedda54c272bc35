#include "server/compiler/analysis/known_inputs.h"

#include <algorithm>

namespace partita {

std::optional<KnownInputs> KnownInputs::Of(const Graph& graph, const Node& node) {
  KnownInputs known;
  known.facts_.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor& fact = known.facts_.emplace_back(graph.KnownTensorOf(node.inputs[i]));
    if (!fact.valid() || (node.operation->inputs[i].arg->is_host && !fact.has_data()))
      return std::nullopt;
    known.addresses_.push_back(&fact);
  }
  return known;
}

bool KnownInputs::are_constant() const { return std::ranges::all_of(facts_, &Tensor::has_data); }

}  // namespace partita
