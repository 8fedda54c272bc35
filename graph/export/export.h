// Exports the IR as FunctionDefs, which the daemon can store and TensorFlow can read.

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

// The parts of a FunctionDef that a Graph does not have.
struct FunctionHeader {
  // If this is empty, the name is the graph's name followed by a hash of the content.
  std::string name;
  std::string description;
  // These three may have fewer items than the graph has arguments or results. Names are changed as
  // needed to be unique and valid in TensorFlow.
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
  // A serialised FunctionDefLibrary of this function alone. Concatenating several gives one
  // library.
  std::string library;
};

// Exports one function. Program order becomes control edges: an access to a resource waits for the
// last write to it, a write also waits for the reads since then, and any other effect waits for the
// effect before it. `callee` is called for each of Node::callees.
absl::StatusOr<ExportedFunction> ExportFunction(
    const Graph& graph, const FunctionHeader& header,
    absl::FunctionRef<absl::StatusOr<const ExportedFunction*>(int)> callee);

}  // namespace partita

#endif  // PARTITA_GRAPH_EXPORT_EXPORT_H_
