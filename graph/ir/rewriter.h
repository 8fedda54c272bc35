#ifndef PARTITA_GRAPH_IR_REWRITER_H_
#define PARTITA_GRAPH_IR_REWRITER_H_

#include <vector>

#include "graph/ir/graph.h"

namespace partita {

// Builds a graph from another. A pass goes through the source's nodes in order
// and keeps, replaces or skips each.
class Rewriter {
 public:
  // The source must outlive the rewriter.
  explicit Rewriter(const Graph& source);

  // The new graph so far.
  const Graph& graph() const { return graph_; }

  // What a value of the source has become.
  Value Map(Value value) const {
    return value.is_argument() ? value : replacements_[value.node][value.index];
  }
  // A copy of a node of the source that takes its inputs from the new graph.
  Node Mapped(int node) const;

  // Appends a node to the new graph and returns its outputs.
  std::vector<Value> Add(Node node);
  void Replace(int node, std::vector<Value> outputs) { replacements_[node] = std::move(outputs); }
  void Keep(int node) { Replace(node, Add(Mapped(node))); }
  // Gives the new graph one more argument.
  Value AddArgument(DType dtype, const Shape& shape);
  void SetArgumentShape(int argument, std::optional<Shape> shape);
  // Keeps the producer of a value of the new graph from being pruned.
  void MarkMustRun(Value value);

  Graph Finish();
  // With other results than the source's.
  Graph Finish(std::vector<Value> results);

 protected:
  Node& mutable_node(int node) { return graph_.nodes[node]; }

 private:
  const Graph& source_;
  Graph graph_;
  std::vector<std::vector<Value>> replacements_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_REWRITER_H_
