// The one IR. Link makes it from stored nodes, and the compiler's passes rewrite it.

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

// An output of a node, or an argument of the graph.
struct Value {
  static constexpr int kArgument = -1;

  static Value Argument(int index) { return {.node = kArgument, .index = index}; }
  bool is_argument() const { return node == kArgument; }

  friend auto operator<=>(const Value&, const Value&) = default;

  int node = kArgument;
  int index = 0;
};

// Where a node comes from. It survives every pass, for errors and traces.
struct Origin {
  // The names of the inlined calls that lead to the node, and then its own.
  std::string Path() const;

  std::string name;
  // Empty in a session's own graph.
  std::string function;
  // The call that it was inlined from, if any.
  std::shared_ptr<const Origin> call_site;
};

// A node whose work another has taken over.
struct Absorbed {
  std::shared_ptr<const Origin> origin;
  const OpDef* def = nullptr;
};

struct Node {
  const OpDef& def() const { return *operation->def; }
  bool Is(OpTrait trait) const { return def().Is(trait); }
  bool Is(OpRole role) const { return def().role == role; }
  const Attrs& attrs() const { return operation->attrs; }
  int num_outputs() const { return static_cast<int>(operation->outputs.size()); }

  std::shared_ptr<const Origin> origin;
  std::shared_ptr<const Operation> operation;
  // As requested, and so perhaps partial or empty.
  std::string device;
  std::vector<Value> inputs;
  // Only while linking. After that, the order of the nodes says it.
  std::vector<int> control_inputs;
  // Functions of the module: a call's one; then and else; Case's branches;
  // condition and body.
  std::vector<int> callees;
  // The op whose gradient the client gave it in place of its own, if any.
  std::string gradient_op;
  // It was a target or a control input, so it runs even if no output is used.
  bool must_run = false;
  // What the compiler has proved. Empty if nothing.
  OpContext::OutputShapes output_shapes;
  // For a node that the compiler has made of others, those others in order.
  std::vector<Absorbed> absorbed;
};

// A function. Its nodes are in program order: each comes after its inputs, and
// nodes that touch state take effect in this order.
struct Graph {
  DType TypeOf(Value value) const {
    return value.is_argument() ? arg_types[value.index]
                               : nodes[value.node].operation->outputs[value.index].dtype;
  }
  // Null unless the value is a constant.
  const Tensor* ConstantOf(Value value) const;
  // What is known before a call: a constant, a Tensor::Described, or no tensor.
  Tensor FactOf(Value value) const;
  std::vector<Value> OutputsOf(int node) const;

  // Adds a node at the end, and returns its index.
  int Append(Node node);

  std::string name;
  std::vector<DType> arg_types;
  // What is known in a specialised function; empty otherwise.
  std::vector<std::optional<Shape>> arg_shapes;
  std::vector<Node> nodes;
  std::vector<Value> results;
};

// A function and all that it can reach. The first is the entry, which no node calls.
struct Module {
  std::vector<Graph> functions;
};

// Whether the node has the inputs that its operation takes.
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

// Notes that `whole` does the work of `part`, and of all that `part` stood for.
void Absorb(const Node& part, Node& whole);

// A node of another op that stands in for `original`, with its origin and device.
absl::StatusOr<Node> DeriveNode(const Node& original, std::string_view op, const Attrs& attrs,
                                std::vector<Value> inputs);
Node ConstantNode(const Node& original, Tensor value);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_GRAPH_H_
