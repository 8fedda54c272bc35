// Differentiates a stored function, and exports the result as FunctionDefs that can be stored
// beside it. The differentiation itself is in graph/autodiff.

#ifndef PARTITA_GRAPH_LINK_DERIVATIVES_H_
#define PARTITA_GRAPH_LINK_DERIVATIVES_H_

#include <string>
#include <vector>

#include "graph/import/library.h"

namespace partita {

struct DerivativeRequest {
  // The names of the new functions start with this.
  std::string prefix;
  // The inputs to differentiate with respect to. If empty, all that have a gradient.
  std::vector<std::string> inputs;
  // The outputs to differentiate. If empty, all that are floats or complex.
  std::vector<std::string> outputs;
};

// The names of the three new functions, and their definitions.
struct Derivatives {
  // (inputs) -> (outputs, saved values)
  std::string forward;
  // (the variables that it needs, saved values, d_outputs) -> (d_inputs)
  std::string backward;
  // (inputs, d_outputs) -> (outputs, d_inputs). Each d_output is broadcast.
  std::string gradient;
  // A serialised FunctionDefLibrary of those three and the new functions that they call.
  std::string library;
};

absl::StatusOr<Derivatives> Differentiate(const StoredFunction& function,
                                          const FunctionLibrary& library,
                                          const DerivativeRequest& request, Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_DERIVATIVES_H_
