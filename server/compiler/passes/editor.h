#ifndef PARTITA_SERVER_COMPILER_PASSES_EDITOR_H_
#define PARTITA_SERVER_COMPILER_PASSES_EDITOR_H_

#include <string_view>
#include <vector>

#include "graph/ir/rewriter.h"

namespace partita {

// A Rewriter for passes that write new nodes on values of known shapes. It works out their type
// attributes and output shapes. The ops must take the dtypes that they are given.
class Editor : public Rewriter {
 public:
  explicit Editor(const Graph& source) : Rewriter(source), source_(source) {}

  // From now on, new nodes get the origin and device of this node of the source.
  void StandInFor(int node) { original_ = &source_.nodes[node]; }
  // Replace, for a node with one output. If the node had to run, so does its replacement, and a
  // replacement that is new takes its place in traces.
  void Substitute(int node, Value value);

  // These take and give values of the new graph.
  Shape ShapeOf(Value value) const { return graph().FactOf(value).shape(); }
  // Null for an argument. Good until a node is added.
  const Node* ProducerOf(Value value) const {
    return value.is_argument() ? nullptr : &graph().nodes[value.node];
  }
  // A node that has yet to be added. `op` may be an internal one.
  Node MakeNode(std::string_view op, std::vector<Value> inputs, Attrs attrs = {}) const;
  // Sets the node's output shapes. False if its inputs do not fit.
  bool InferShapes(Node& node) const;
  Value Op(std::string_view op, std::vector<Value> inputs, Attrs attrs = {});
  Value Constant(Tensor value);
  Value Integers(const Dims& values);
  // A float32 or float64.
  Value Scalar(DType dtype, double value);
  Value Reshaped(Value value, const Shape& shape);
  Value Broadcast(Value value, const Shape& shape);

 private:
  const Graph& source_;
  const Node* original_ = nullptr;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_EDITOR_H_
