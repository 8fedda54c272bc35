#ifndef PARTITA_CLIENT_CPP_GRAPH_SCOPE_H_
#define PARTITA_CLIENT_CPP_GRAPH_SCOPE_H_

#include <memory>
#include <vector>

#include "client/cpp/concrete_function.h"

namespace partita::client {

// While a GraphScope lives, this thread's ops build a graph, as in TensorFlow 1. GraphToFunctionDef
// makes functions from parts of it.
class GraphScope {
 public:
  GraphScope();
  GraphScope(const GraphScope&) = delete;
  GraphScope& operator=(const GraphScope&) = delete;
  ~GraphScope();

  Array Placeholder(const TensorSpec& spec);

 private:
  struct Recording;
  std::unique_ptr<Recording> recording_;
};

// Makes a function of the nodes between `inputs` and `outputs`. These must all be symbols of one
// graph, whose scope may have ended. An input may be the output of any node. Tensors and variables
// that the nodes use are captured.
absl::StatusOr<ConcreteFunction> GraphToFunctionDef(const std::vector<Array>& inputs,
                                                    const std::vector<Array>& outputs,
                                                    const FunctionOptions& options = {});

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_GRAPH_SCOPE_H_
