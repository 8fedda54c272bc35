#ifndef PARTITA_CLIENT_CPP_INTERNAL_DEFINITION_H_
#define PARTITA_CLIENT_CPP_INTERNAL_DEFINITION_H_

#include <memory>
#include <string>
#include <vector>

#include "graph/export/export.h"

namespace partita::client::internal {

// A traced and exported function, with all the functions that it calls. Immutable.
struct Definition {
  using Pointer = std::shared_ptr<const Definition>;

  // `callee` is asked for each of Node::callees. The gradient may be null.
  static absl::StatusOr<Pointer> Create(Graph graph, FunctionHeader header, Pointer gradient,
                                        absl::FunctionRef<absl::StatusOr<Pointer>(int)> callee);

  const std::string& name() const { return exported.ref.name; }
  // Returns a serialised FunctionDefLibrary of its callees, followed by the function itself.
  std::string Library() const;

  // Its nodes' callees are positions in `callees`.
  Graph graph;
  std::vector<Pointer> callees;
  Pointer gradient;
  ExportedFunction exported;
  // A hash of the exported FunctionDef.
  size_t hash = 0;
  // Whether a call matters even if its results are not used.
  bool has_effect = false;
};

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_DEFINITION_H_
