#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_INPUTS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_INPUTS_H_

#include <optional>
#include <vector>

#include "graph/ir/graph.h"

namespace partita {

// A node's inputs as far as they are known at compile time, in the form that shape rules and kernel
// factories take.
class KnownInputs {
 public:
  // Returns nothing unless every input has a static shape, and every input whose elements the shape
  // rule reads is a constant.
  static std::optional<KnownInputs> Of(const Graph& graph, const Node& node);

  std::span<const Tensor* const> tensors() const { return addresses_; }
  bool are_constant() const;

 private:
  std::vector<Tensor> facts_;
  // These point into `facts_`, whose elements keep their addresses when the vector is moved.
  std::vector<const Tensor*> addresses_;
};

// The OpContext of a node for which KnownInputs::Of succeeds, so that a pass can call the op's own
// helpers.
class StaticOp {
 public:
  StaticOp(const Graph& graph, const Node& node)
      : inputs_(KnownInputs::Of(graph, node).value()), op_(*node.operation, inputs_.tensors()) {}

  const OpContext& operator*() const { return op_; }

 private:
  KnownInputs inputs_;
  OpContext op_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_INPUTS_H_
