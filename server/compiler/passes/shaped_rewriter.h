#ifndef PARTITA_SERVER_COMPILER_PASSES_SHAPED_REWRITER_H_
#define PARTITA_SERVER_COMPILER_PASSES_SHAPED_REWRITER_H_

#include <string_view>
#include <vector>

#include "graph/ir/rewriter.h"

namespace partita {

// A Rewriter for passes that create nodes on values with static shapes. It infers the new nodes'
// dtype attributes and output shapes. Giving an op a dtype that it does not take is a fatal error.
class ShapedRewriter : public Rewriter {
 public:
  explicit ShapedRewriter(const Graph& source) : Rewriter(source), source_(source) {}

  // Gives the nodes that are created from here on the origin and device of this source node. It
  // must be called before the first is created.
  void SetOriginFrom(int node) { original_ = &source_.nodes[node]; }
  // Like Replace, for a node with one output. It also carries must_run over to the replacement, and
  // lets a newly created replacement appear in traces as the original op.
  void Substitute(int node, Value value);

  // The remaining methods take and return values of the new graph.
  Shape ShapeOf(Value value) const { return graph().KnownTensorOf(value).shape(); }
  // Returns null for an argument. The pointer is valid until a node is added.
  const Node* ProducerOf(Value value) const {
    return value.is_argument() ? nullptr : &graph().nodes[value.node];
  }
  // Creates a node without adding it. `op` may be one that only the compiler makes.
  Node MakeNode(std::string_view op, std::vector<Value> inputs, Attrs attrs = {}) const;
  // Sets the node's output shapes. Returns false if its inputs are unknown or do not fit the op.
  bool InferShapes(Node& node) const;
  // Creates and adds a node, and returns its first output.
  Value Op(std::string_view op, std::vector<Value> inputs, Attrs attrs = {});
  Value Constant(Tensor value);
  Value Integers(const Dims& values);
  // `dtype` must be float32 or float64.
  Value Scalar(DType dtype, double value);
  // These two add no node if the value already has the shape.
  Value Reshaped(Value value, const Shape& shape);
  Value Broadcast(Value value, const Shape& shape);

 private:
  const Node& OriginNode() const;

  const Graph& source_;
  const Node* original_ = nullptr;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_SHAPED_REWRITER_H_
