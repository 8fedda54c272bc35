#ifndef PARTITA_GRAPH_IR_REWRITER_H_
#define PARTITA_GRAPH_IR_REWRITER_H_

#include <vector>

#include "graph/ir/graph.h"

namespace partita {

// Builds a new graph from a source graph, which is how passes transform the IR. A pass visits the
// source's nodes in order and keeps, replaces or skips each one. The rewriter remembers what each
// value of the source has become, so later nodes pick up the replacements.
//
//   Rewriter rewriter(graph);
//   for (int index = 0; index < std::ssize(graph.nodes); ++index) {
//     if (graph.nodes[index].Is(kIdentity)) {
//       rewriter.Replace(index, rewriter.Mapped(index).inputs);
//     } else {
//       rewriter.Keep(index);
//     }
//   }
//   return rewriter.Finish();
class Rewriter {
 public:
  // The source must outlive the rewriter.
  explicit Rewriter(const Graph& source);

  // The new graph so far.
  const Graph& graph() const { return graph_; }

  // Returns the value of the new graph that a value of the source has become.
  Value Map(Value value) const {
    return value.is_argument() ? value : replacements_[value.node][value.index];
  }
  // Returns a copy of a source node whose inputs are values of the new graph.
  Node Mapped(int node) const;

  // Appends a node to the new graph and returns its outputs.
  std::vector<Value> Add(Node node);
  // Makes later uses of a source node's outputs refer to these values of the new graph.
  void Replace(int node, std::vector<Value> outputs) { replacements_[node] = std::move(outputs); }
  // Copies a source node to the new graph unchanged.
  void Keep(int node) { Replace(node, Add(Mapped(node))); }
  // Gives the new graph one more argument.
  Value AddArgument(DType dtype, const Shape& shape);
  void SetArgumentShape(int argument, std::optional<Shape> shape);
  // Sets must_run on the producer of a value of the new graph, so that it is never pruned.
  void MarkMustRun(Value value);

  Graph Finish();
  // Finishes with these values of the new graph as results, in place of the source's results.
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
