#include "graph/ir/graph.h"

#include <algorithm>

#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"

namespace partita {

std::string Origin::Path() const {
  return call_site == nullptr ? name : absl::StrCat(call_site->Path(), "/", name);
}

const Tensor* Graph::ConstantOf(Value value) const {
  if (value.is_argument() || !nodes[value.node].Is(kConstant)) return nullptr;
  return &nodes[value.node].attrs().TensorAttr("value");
}

Tensor Graph::KnownTensorOf(Value value) const {
  if (value.is_argument()) {
    if (arg_shapes.empty() || !arg_shapes[value.index]) return {};
    return Tensor::MetadataOnly(TypeOf(value), *arg_shapes[value.index]);
  }
  if (const Tensor* constant = ConstantOf(value)) return *constant;
  const OpContext::OutputShapes& shapes = nodes[value.node].output_shapes;
  if (shapes.empty() || !shapes[value.index]) return {};
  return Tensor::MetadataOnly(TypeOf(value), *shapes[value.index]);
}

std::vector<Value> Graph::OutputsOf(int node) const {
  std::vector<Value> outputs(nodes[node].num_outputs());
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i] = {.node = node, .index = i};
  return outputs;
}

int Graph::Append(Node node) {
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

absl::Status CheckInputs(const Graph& graph, const Node& node) {
  const std::vector<Port>& ports = node.operation->inputs;
  if (node.inputs.size() != ports.size()) {
    return InvalidArgument("it has ", node.inputs.size(), " inputs, but takes ", ports.size());
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    const DType given = graph.TypeOf(node.inputs[i]);
    if (given != ports[i].dtype) {
      return InvalidArgument("input ", i, " ('", ports[i].arg->name, "') is ", given,
                             ", but must be ", ports[i].dtype);
    }
  }
  return absl::OkStatus();
}

std::vector<DType> ResultTypes(const Graph& graph) {
  std::vector<DType> dtypes;
  dtypes.reserve(graph.results.size());
  for (const Value result : graph.results) dtypes.push_back(graph.TypeOf(result));
  return dtypes;
}

std::vector<DType> DTypesOf(const std::vector<Port>& ports) {
  std::vector<DType> dtypes;
  dtypes.reserve(ports.size());
  for (const Port& port : ports) dtypes.push_back(port.dtype);
  return dtypes;
}

bool HoldsTensor(const Attrs& attrs) {
  return std::ranges::any_of(attrs.entries(), [](const Attrs::Entry& entry) {
    return entry.value->kind() == AttrKind::kTensor || entry.value->kind() == AttrKind::kTensors;
  });
}

void AddOriginalOps(const Node& part, Node& whole) {
  if (part.original_ops.empty())
    whole.original_ops.push_back({.origin = part.origin, .def = &part.def()});
  whole.original_ops.insert(whole.original_ops.end(), part.original_ops.begin(),
                            part.original_ops.end());
}

absl::StatusOr<Node> DeriveNode(const Node& original, std::string_view op, const Attrs& attrs,
                                std::vector<Value> inputs) {
  ASSIGN_OR_RETURN(Operation operation, Operation::Create(AllOps().Get(op), attrs));
  return Node{.origin = original.origin,
              .operation = std::make_shared<const Operation>(std::move(operation)),
              .device = original.device,
              .inputs = std::move(inputs)};
}

Node ConstantNode(const Node& original, Tensor value) {
  Attrs attrs;
  attrs.Set("dtype", value.dtype());
  attrs.Set("value", std::move(value));
  return DeriveNode(original, "Const", attrs, {}).value();
}

}  // namespace partita
