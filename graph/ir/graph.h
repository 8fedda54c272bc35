// The intermediate representation (IR) that every stage shares. A Module is a list of functions,
// and each function is a Graph: a list of nodes in static single assignment (SSA) form. The linker
// (graph/link) makes a Module from stored nodes, and the passes in server/compiler rewrite it.

#ifndef PARTITA_GRAPH_IR_GRAPH_H_
#define PARTITA_GRAPH_IR_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/framework/op_context.h"

namespace partita {

// An SSA value: output `index` of a node, or argument `index` of the graph.
struct Value {
  static constexpr int kArgument = -1;

  static Value Argument(int index) { return {.node = kArgument, .index = index}; }
  bool is_argument() const { return node == kArgument; }

  friend auto operator<=>(const Value&, const Value&) = default;

  int node = kArgument;
  int index = 0;
};

// The source location of a node. It survives every pass, so that errors and traces can name the
// node that the user wrote.
struct Origin {
  // Joins the names of the inlined calls that lead to the node, and the node's own, with slashes.
  std::string Path() const;

  std::string name;
  // The function that holds the node. It is empty for a node of a session's top-level graph.
  std::string function;
  // The call from which the node was inlined, if any.
  std::shared_ptr<const Origin> call_site;
};

// An op of the user's graph that the compiler has fused into, or replaced by, another node.
struct OriginalOp {
  std::shared_ptr<const Origin> origin;
  const OpDef* def = nullptr;
};

// One application of an op to values.
struct Node {
  const OpDef& def() const { return *operation->def; }
  bool Is(OpTrait trait) const { return def().Is(trait); }
  bool Is(OpRole role) const { return def().role == role; }
  const Attrs& attrs() const { return operation->attrs; }
  int num_outputs() const { return static_cast<int>(operation->outputs.size()); }

  std::shared_ptr<const Origin> origin;
  std::shared_ptr<const Operation> operation;
  // The device that the graph asks for. It may be partial or empty until ResolveDevices has run.
  std::string device;
  std::vector<Value> inputs;
  // Control edges exist only during linking. After that, the order of the nodes implies them.
  std::vector<int> control_inputs;
  // The functions that the node runs, as indices into the module: the one function of a call, the
  // then and else branches of an If, the branches of a Case, or the condition and body of a While.
  std::vector<int> callees;
  // The op whose gradient replaces this node's own, if the client has overridden it.
  std::string gradient_op;
  // The node was a target or a control input, so it runs even if none of its outputs is used.
  bool must_run = false;
  // The static shapes that the compiler has proved. Empty if it has proved none.
  OpContext::OutputShapes output_shapes;
  // If the compiler has made this node from others, these are those others in program order.
  std::vector<OriginalOp> original_ops;
};

// A function. Its nodes are in program order: each comes after its inputs, and
// nodes that touch state take effect in this order.
struct Graph {
  DType TypeOf(Value value) const {
    return value.is_argument() ? arg_types[value.index]
                               : nodes[value.node].operation->outputs[value.index].dtype;
  }
  // Returns null unless the value is a constant.
  const Tensor* ConstantOf(Value value) const;
  // Returns what is known of the value at compile time: its constant tensor, or else a tensor with
  // only a dtype and shape (Tensor::MetadataOnly), or else an invalid tensor.
  Tensor KnownTensorOf(Value value) const;
  std::vector<Value> OutputsOf(int node) const;

  // Adds a node at the end, and returns its index.
  int Append(Node node);

  std::string name;
  std::vector<DType> arg_types;
  // The static shapes of the arguments of a specialised function. Empty in a generic one.
  std::vector<std::optional<Shape>> arg_shapes;
  std::vector<Node> nodes;
  std::vector<Value> results;
};

// A function and all the functions that it can reach. The first is the entry function, which no
// node calls.
struct Module {
  std::vector<Graph> functions;
};

// Checks that the number and dtypes of the node's inputs are those that its operation takes.
absl::Status CheckInputs(const Graph& graph, const Node& node);
std::vector<DType> ResultTypes(const Graph& graph);
std::vector<DType> DTypesOf(const std::vector<Port>& ports);

// Whether any attribute is a tensor. If so, Attrs::ToString shows only its start, and cannot serve
// as a key.
bool HoldsTensor(const Attrs& attrs);

// Returns the items at these positions, such as a subset of a function's arguments.
template <typename T>
std::vector<T> Pick(const std::vector<T>& from, const std::vector<int>& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (const int position : positions) picked.push_back(from[position]);
  return picked;
}

// Records in `whole` that it does the work of `part`, or of the ops that `part` was itself made
// from.
void AddOriginalOps(const Node& part, Node& whole);

// Makes a node of another op that has the origin and device of `original`.
absl::StatusOr<Node> DeriveNode(const Node& original, std::string_view op, const Attrs& attrs,
                                std::vector<Value> inputs);
Node ConstantNode(const Node& original, Tensor value);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_GRAPH_H_
