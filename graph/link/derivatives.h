// A stored function's derivative, as functions that can be stored beside it.

#ifndef PARTITA_GRAPH_LINK_DERIVATIVES_H_
#define PARTITA_GRAPH_LINK_DERIVATIVES_H_

#include <string>
#include <vector>

#include "graph/import/library.h"

namespace partita {

struct DerivativeRequest {
  // The functions' names start with it.
  std::string prefix;
  // The inputs to give gradients for. If there are none: each that has one.
  std::vector<std::string> inputs;
  // The outputs to take gradients of. If there are none: each float or complex one.
  std::vector<std::string> outputs;
};

struct Derivatives {
  // (inputs) -> (outputs, saved values)
  std::string forward;
  // (the variables that it needs, saved values, d_outputs) -> (d_inputs)
  std::string backward;
  // (inputs, d_outputs) -> (outputs, d_inputs). Each d_output is broadcast.
  std::string gradient;
  // A FunctionDefLibrary of those three and their parts.
  std::string library;
};

absl::StatusOr<Derivatives> Differentiate(const StoredFunction& function,
                                          const FunctionLibrary& library,
                                          const DerivativeRequest& request, Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_DERIVATIVES_H_
