// From the IR to FunctionDefs, which TensorFlow reads too.

#ifndef PARTITA_GRAPH_EXPORT_EXPORT_H_
#define PARTITA_GRAPH_EXPORT_EXPORT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/import/library.h"
#include "graph/ir/graph.h"
#include "kernels/framework/attr_value.h"

namespace partita {

struct FunctionHeader {
  // If it is empty, the name is the graph's with a hash of the content.
  std::string name;
  std::string description;
  // All three may be short. Names are made unique, and fit for TensorFlow.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<StoredFunction::InputHint> input_hints;
  Attrs attrs;
  // The name of its gradient function, if it has one.
  std::string gradient;
};

struct ExportedFunction {
  FunctionRef ref;
  bool is_stateful = false;
  // A FunctionDefLibrary of this function alone. Several, joined, are one library.
  std::string library;
};

// The order of the nodes becomes control edges: an access to a resource waits for the last
// write to it, a write also for the reads since, and any other effect for the one before.
// `callee` is asked for each of Node::callees.
absl::StatusOr<ExportedFunction> ExportFunction(
    const Graph& graph, const FunctionHeader& header,
    absl::FunctionRef<absl::StatusOr<const ExportedFunction*>(int)> callee);

}  // namespace partita

#endif  // PARTITA_GRAPH_EXPORT_EXPORT_H_
