// Part of linking TensorFlow 1's control flow: nodes that run only under conditions.

#ifndef PARTITA_GRAPH_LINK_GUARDED_GRAPH_H_
#define PARTITA_GRAPH_LINK_GUARDED_GRAPH_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/link/instantiator.h"

namespace partita {

// What must all hold for a node to run: each a bool scalar, and the value that it
// must have. A predicate's own guard is part of any guard that it is in.
using Guard = std::set<std::pair<Value, bool>>;

struct GuardedValue {
  Value value;
  Guard guard;
};

// Builds a graph from guarded nodes. Each run of nodes with one guard becomes an
// If, whose other branch gives placeholders that nothing looks at.
class GuardedGraph {
 public:
  GuardedGraph(std::string function, std::vector<DType> arg_types, Instantiator& instantiator);

  DType TypeOf(Value value) const { return graph_.TypeOf(value); }

  std::vector<Value> Add(Node node, const Guard& guard);
  // Nodes that these make are blamed on `cause`.
  Value Constant(const Node& cause, Tensor value);
  Value Placeholder(const Node& cause, DType dtype);
  // The value, checked to be a scalar.
  Value Predicate(const Node& cause, const GuardedValue& value);
  // The first of the values whose guard holds, and its position.
  std::vector<GuardedValue> Merge(const Node& cause, const std::vector<GuardedValue>& inputs);
  // Fails the call if the guard does not hold.
  void Require(const Node& cause, const Guard& guard);

  // An If or a While on these functions, which it adds to the module.
  Node If(const Node& cause, std::vector<Value> inputs, Graph then_branch, Graph else_branch);
  Node While(const Node& cause, std::vector<Value> inputs, Graph condition, Graph body);

  Graph Finish(std::vector<Value> results);

 private:
  Value AddOp(const Node& cause, std::string_view op, std::vector<Value> inputs);
  // A bool scalar that says whether the guard holds.
  Value Holds(const Node& cause, const Guard& guard);
  Guard EitherOf(const Node& cause, const Guard& a, const Guard& b);
  Node FunctionNode(const Node& cause, std::string_view op, const Attrs& attrs,
                    std::vector<Value> inputs, Graph first, Graph second);

  Instantiator& instantiator_;
  Graph graph_;
  // For each node, what says whether it runs. Nothing if it always does.
  std::vector<std::optional<Value>> conditions_;
  std::map<Guard, Value> holds_;
  std::map<Value, Value> predicates_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_GUARDED_GRAPH_H_
