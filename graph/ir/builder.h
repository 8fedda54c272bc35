// GraphBuilder appends nodes to a graph, and infers their dtype attributes from their inputs.
// Automatic differentiation, the linker and the C++ client build graphs with it. formula.h adds
// operators and other shorthand.

#ifndef PARTITA_GRAPH_IR_BUILDER_H_
#define PARTITA_GRAPH_IR_BUILDER_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"

namespace partita {

class GraphBuilder;

// A value together with the builder of its graph, so that operators can append nodes. A default
// Expr is empty, and converts to false.
class Expr {
 public:
  Expr() = default;
  Expr(GraphBuilder& builder, Value value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return builder_ != nullptr; }
  GraphBuilder& builder() const { return *builder_; }
  Value value() const { return value_; }
  // Returns kInvalid if the builder failed to make the value.
  DType dtype() const;
  // Returns null unless the value is a constant. The pointer is valid until a node is added.
  const Tensor* constant() const;

 private:
  GraphBuilder* builder_ = nullptr;
  Value value_;
};

using Exprs = std::vector<Expr>;

// The outputs of one node. If the node could not be made there are none, and any index gives an
// Expr whose dtype is kInvalid.
class Outputs {
 public:
  Outputs(GraphBuilder& builder, int node) : builder_(&builder), node_(node) {}

  Expr operator[](int index) const;
  Exprs all() const;

 private:
  GraphBuilder* builder_;
  int node_;
};

// The builder keeps its first error and from then on adds no ops, so a caller can write a whole
// formula and check status() or Finish once at the end.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph graph = {});
  // Each Expr points at its builder, so a builder cannot be copied.
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  const Graph& graph() const { return graph_; }
  Graph& graph() { return graph_; }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

  void ReplaceError(absl::Status error) { status_ = std::move(error); }

  // Sets the origin and the device of the nodes that are added from here on.
  void SetOrigin(Origin origin, std::string device);

  Expr At(Value value) { return {*this, value}; }
  Exprs At(std::span<const Value> values);
  Expr AddArgument(DType dtype);
  Exprs AddArguments(std::span<const DType> dtypes);
  Expr AddConstant(Tensor value);
  // Adds a node of the named op. If the op takes lists of inputs, they must all have the same
  // length, or else `attrs` must give their lengths.
  Outputs Add(std::string_view op, std::span<const Expr> inputs, Attrs attrs = {});
  Outputs Add(Node node);
  // Adds a call, If, Case or While whose `callees` are functions of the module.
  Outputs AddCaller(std::string_view op, std::span<const Expr> inputs, std::vector<int> callees,
                    std::vector<DType> output_types);

  absl::StatusOr<Graph> Finish(std::span<const Expr> results);

 private:
  absl::StatusOr<Node> MakeNode(std::string_view op, std::span<const Expr> inputs, Attrs attrs);

  Graph graph_;
  absl::Status status_;
  std::shared_ptr<const Origin> origin_;
  std::string device_;
};

std::vector<DType> DTypesOf(std::span<const Expr> exprs);
std::vector<Value> ValuesOf(std::span<const Expr> exprs);

}  // namespace partita

#endif  // PARTITA_GRAPH_IR_BUILDER_H_
