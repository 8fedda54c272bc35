// Predicated nodes, which v1_control_flow.cc uses to turn Switch and Merge into If.

#ifndef PARTITA_GRAPH_LINK_GUARDED_GRAPH_H_
#define PARTITA_GRAPH_LINK_GUARDED_GRAPH_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/link/instantiator.h"

namespace partita {

// The conditions that must all hold for a node to run. Each is a bool scalar and the value that it
// must have. A guard that holds a predicate also holds that predicate's own guard.
using Guard = std::set<std::pair<Value, bool>>;

struct GuardedValue {
  Value value;
  Guard guard;
};

// Builds a graph from guarded nodes. Finish turns each run of consecutive nodes with the same guard
// into an If, whose else branch returns dummy values that nothing reads.
class GuardedGraph {
 public:
  GuardedGraph(std::string function, std::vector<DType> arg_types, Instantiator& instantiator);

  DType TypeOf(Value value) const { return graph_.TypeOf(value); }

  std::vector<Value> Add(Node node, const Guard& guard);
  // Errors in the nodes that these methods add are reported as errors of `cause`.
  Value Constant(const Node& cause, Tensor value);
  Value Placeholder(const Node& cause, DType dtype);
  // Returns the value, after a run-time check that it is a scalar.
  Value Predicate(const Node& cause, const GuardedValue& value);
  // Returns the two outputs of a Merge: the first input whose guard holds, and its position.
  std::vector<GuardedValue> Merge(const Node& cause, const std::vector<GuardedValue>& inputs);
  // Adds an assertion that fails the call if the guard does not hold.
  void Require(const Node& cause, const Guard& guard);

  // These two add the functions to the module, and return a node that runs them.
  Node If(const Node& cause, std::vector<Value> inputs, Graph then_branch, Graph else_branch);
  Node While(const Node& cause, std::vector<Value> inputs, Graph condition, Graph body);

  Graph Finish(std::vector<Value> results);

 private:
  Value AddOp(const Node& cause, std::string_view op, std::vector<Value> inputs);
  // Returns a bool scalar that says whether the guard holds.
  Value Holds(const Node& cause, const Guard& guard);
  Guard EitherOf(const Node& cause, const Guard& a, const Guard& b);
  Node FunctionNode(const Node& cause, std::string_view op, const Attrs& attrs,
                    std::vector<Value> inputs, Graph first, Graph second);

  Instantiator& instantiator_;
  Graph graph_;
  // For each node, the value that says whether it runs. Empty if it always runs.
  std::vector<std::optional<Value>> conditions_;
  std::map<Guard, Value> holds_;
  std::map<Value, Value> predicates_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_GUARDED_GRAPH_H_
