#ifndef PARTITA_GRAPH_AUTODIFF_SYMBOLIC_GRADIENT_H_
#define PARTITA_GRAPH_AUTODIFF_SYMBOLIC_GRADIENT_H_

#include "graph/autodiff/differentiator.h"

namespace partita::autodiff {

// Builds the function that a SymbolicGradient node runs. It takes the arguments of `forward` and a
// gradient for each result, runs `forward` again, and returns a gradient for each argument.
absl::StatusOr<Graph> SymbolicGradient(const Graph& forward, const Operation& operation,
                                       Differentiator& differentiator);

}  // namespace partita::autodiff

#endif  // PARTITA_GRAPH_AUTODIFF_SYMBOLIC_GRADIENT_H_
