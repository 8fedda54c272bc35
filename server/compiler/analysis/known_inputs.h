#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_INPUTS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_INPUTS_H_

#include <optional>
#include <vector>

#include "graph/ir/graph.h"

namespace partita {

// A node's inputs as far as they are known before a call, if that is enough to
// run its shape rule and make its kernel.
class KnownInputs {
 public:
  static std::optional<KnownInputs> Of(const Graph& graph, const Node& node);

  std::span<const Tensor* const> tensors() const { return addresses_; }
  bool are_constant() const;

 private:
  std::vector<Tensor> facts_;
  // Into facts_, whose elements stay put when it is moved.
  std::vector<const Tensor*> addresses_;
};

// A node whose inputs are known, as its shape rule sees it.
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
