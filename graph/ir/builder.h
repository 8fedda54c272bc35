// Appends nodes to a graph, working out their dtype attributes from their inputs.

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

// A value of a graph that is being built. By default, no value at all.
class Expr {
 public:
  Expr() = default;
  Expr(GraphBuilder& builder, Value value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return builder_ != nullptr; }
  GraphBuilder& builder() const { return *builder_; }
  Value value() const { return value_; }
  // kInvalid if the builder failed to make it.
  DType dtype() const;
  // Null unless it is a constant. Good until the graph next grows.
  const Tensor* constant() const;

 private:
  GraphBuilder* builder_ = nullptr;
  Value value_;
};

using Exprs = std::vector<Expr>;

// A node's outputs. If it could not be made there are none, and any index gives a dud.
class Outputs {
 public:
  Outputs(GraphBuilder& builder, int node) : builder_(&builder), node_(node) {}

  Expr operator[](int index) const;
  Exprs all() const;

 private:
  GraphBuilder* builder_;
  int node_;
};

// Keeps its first error and from then on adds nothing, so that a formula needs one check.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph graph = {});
  // Exprs point at it.
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  const Graph& graph() const { return graph_; }
  Graph& graph() { return graph_; }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

  void ReplaceError(absl::Status error) { status_ = std::move(error); }

  // For the nodes that follow.
  void SetOrigin(Origin origin, std::string device);

  Expr At(Value value) { return {*this, value}; }
  Exprs At(std::span<const Value> values);
  Expr AddArgument(DType dtype);
  Exprs AddArguments(std::span<const DType> dtypes);
  Expr AddConstant(Tensor value);
  // Inputs that differ in number must be all the lists of the op, or have their counts in `attrs`.
  Outputs Add(std::string_view op, std::span<const Expr> inputs, Attrs attrs = {});
  Outputs Add(Node node);
  // A call, If, Case or While that runs functions of the module.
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
