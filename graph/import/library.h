#ifndef PARTITA_GRAPH_IMPORT_LIBRARY_H_
#define PARTITA_GRAPH_IMPORT_LIBRARY_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graph/import/stored_graph.h"
#include "kernels/framework/op_def.h"

namespace partita {

// A function as a client sent it. Immutable.
struct StoredFunction {
  // What the function says an input was traced for. Calls need not keep to it.
  struct InputHint {
    PartialShape shape;
    DType variable_dtype = DType::kInvalid;
    // For a resource: the one to use if a native call names none.
    std::string default_variable;
  };

  const std::string& name() const { return signature.name; }

  // It has kHasEffect if the function says that it is stateful.
  OpDef signature;
  // Why the signature is of no use, such as a dtype that Partita lacks.
  absl::Status signature_status;
  std::string description;
  // Those of the FunctionDef's own attributes that are strings.
  std::map<std::string, std::string> text_attrs;
  std::vector<InputHint> input_hints;

  StoredGraph body;
  // From an output's name to the tensor that it returns.
  std::map<std::string, std::string, std::less<>> returns;
  // Nodes that must run whether or not an output needs them.
  std::vector<std::string> control_returns;
  // The function that is its gradient, if its library names one.
  std::string gradient;
  // That, and the names that its nodes give as functions or as ops that Partita lacks.
  std::set<std::string> callees;

  // SHA-256 of the canonical FunctionDef, in hexadecimal.
  std::string fingerprint;
  // That FunctionDef, if the importer was asked to keep it.
  std::string definition;
};

using FunctionLibrary = std::map<std::string, std::shared_ptr<const StoredFunction>, std::less<>>;

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_LIBRARY_H_
