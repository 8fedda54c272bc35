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

// A FunctionDef as a client sent it, imported but not linked. Immutable.
struct StoredFunction {
  // The shape and dtype for which an input was traced. Calls need not match them.
  struct InputHint {
    PartialShape shape;
    DType variable_dtype = DType::kInvalid;
    // For a resource argument, the variable to use if a native call names none.
    std::string default_variable;
  };

  const std::string& name() const { return signature.name; }

  // The inputs, outputs and attributes, in the form of an op. It has the trait kHasEffect if the
  // function says that it is stateful.
  OpDef signature;
  // Set if the signature is unusable, for example because Partita lacks one of its dtypes.
  absl::Status signature_status;
  std::string description;
  // Those of the FunctionDef's own attributes that are strings.
  std::map<std::string, std::string> text_attrs;
  std::vector<InputHint> input_hints;

  StoredGraph body;
  // Maps each output's name to the name of the tensor that it returns.
  std::map<std::string, std::string, std::less<>> returns;
  // Nodes that must run whether or not an output needs them.
  std::vector<std::string> control_returns;
  // The name of its gradient function, if its library gives one.
  std::string gradient;
  // The functions that it may call: its gradient function, those that its nodes' attributes name,
  // and any op name that is not a known op.
  std::set<std::string> callees;

  // SHA-256 of the canonical FunctionDef, in hexadecimal.
  std::string fingerprint;
  // The canonical FunctionDef itself, if the importer was asked to keep it.
  std::string definition;
};

using FunctionLibrary = std::map<std::string, std::shared_ptr<const StoredFunction>, std::less<>>;

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_LIBRARY_H_
