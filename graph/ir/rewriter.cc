#include "graph/ir/rewriter.h"

namespace partita {

Rewriter::Rewriter(const Graph& source)
    : source_(source),
      graph_{.name = source.name, .arg_types = source.arg_types, .arg_shapes = source.arg_shapes},
      replacements_(source.nodes.size()) {
  graph_.nodes.reserve(source.nodes.size());
}

Node Rewriter::Mapped(int node) const {
  Node copy = source_.nodes[node];
  for (Value& input : copy.inputs) input = Map(input);
  copy.control_inputs.clear();
  return copy;
}

std::vector<Value> Rewriter::Add(Node node) {
  return graph_.OutputsOf(graph_.Append(std::move(node)));
}

Value Rewriter::AddArgument(DType dtype, const Shape& shape) {
  const int argument = static_cast<int>(graph_.arg_types.size());
  graph_.arg_types.push_back(dtype);
  SetArgumentShape(argument, shape);
  return Value::Argument(argument);
}

void Rewriter::SetArgumentShape(int argument, std::optional<Shape> shape) {
  graph_.arg_shapes.resize(graph_.arg_types.size());
  graph_.arg_shapes[argument] = std::move(shape);
}

void Rewriter::MarkMustRun(Value value) {
  if (!value.is_argument()) graph_.nodes[value.node].must_run = true;
}

Graph Rewriter::Finish() {
  std::vector<Value> results = source_.results;
  for (Value& result : results) result = Map(result);
  return Finish(std::move(results));
}

Graph Rewriter::Finish(std::vector<Value> results) {
  graph_.results = std::move(results);
  return std::move(graph_);
}

}  // namespace partita
