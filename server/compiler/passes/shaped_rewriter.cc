#include "server/compiler/passes/shaped_rewriter.h"

#include "absl/log/absl_check.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/all_ops.h"
#include "server/compiler/analysis/known_inputs.h"

namespace partita {

void ShapedRewriter::Substitute(int node, Value value) {
  const Node& original = source_.nodes[node];
  if (original.must_run) MarkMustRun(value);
  const Node* producer = ProducerOf(value);
  if (producer != nullptr && producer->origin == original.origin &&
      producer->original_ops.empty() && !producer->Is(kReshapesInput))
    AddOriginalOps(original, mutable_node(value.node));
  Replace(node, {value});
}

const Node& ShapedRewriter::OriginNode() const {
  ABSL_CHECK(original_ != nullptr) << "call SetOriginFrom before creating a node";
  return *original_;
}

Node ShapedRewriter::MakeNode(std::string_view op, std::vector<Value> inputs, Attrs attrs) const {
  const OpDef& def = GetOpDef(op);
  for (size_t i = 0; i < def.inputs.size(); ++i) {
    const std::string& type_attr = def.inputs[i].type_attr;
    if (!type_attr.empty()) attrs.Set(type_attr, graph().TypeOf(inputs[i]));
  }
  Node node{.origin = OriginNode().origin,
            .operation = std::make_shared<const Operation>(Operation::Create(def, attrs).value()),
            .device = OriginNode().device,
            .inputs = std::move(inputs)};
  InferShapes(node);
  return node;
}

bool ShapedRewriter::InferShapes(Node& node) const {
  node.output_shapes.clear();
  const std::optional<KnownInputs> inputs = KnownInputs::Of(graph(), node);
  if (!inputs) return false;
  OpContext op(*node.operation, inputs->tensors());
  if (!node.def().shape_rule(op).ok()) return false;
  node.output_shapes = op.output_shapes();
  return true;
}

Value ShapedRewriter::Op(std::string_view op, std::vector<Value> inputs, Attrs attrs) {
  return Add(MakeNode(op, std::move(inputs), std::move(attrs)))[0];
}

Value ShapedRewriter::Constant(Tensor value) {
  return Add(ConstantNode(OriginNode(), std::move(value)))[0];
}

Value ShapedRewriter::Integers(const Dims& values) {
  return Constant(Tensor::Of<int64_t>({std::ssize(values)}, std::span<const int64_t>(values)));
}

Value ShapedRewriter::Scalar(DType dtype, double value) {
  return Constant(dtype == DType::kFloat32 ? Tensor::Scalar(static_cast<float>(value))
                                           : Tensor::Scalar(value));
}

Value ShapedRewriter::Reshaped(Value value, const Shape& shape) {
  if (ShapeOf(value) == shape) return value;
  if (const Tensor* constant = graph().ConstantOf(value))
    return Constant(constant->Reshaped(shape));
  const Node* producer = ProducerOf(value);
  if (producer != nullptr && producer->Is(kReshapesInput) && KnownInputs::Of(graph(), *producer))
    value = producer->inputs[0];
  return ShapeOf(value) == shape ? value : Op("Reshape", {value, Integers(shape.dims())});
}

Value ShapedRewriter::Broadcast(Value value, const Shape& shape) {
  if (ShapeOf(value).num_elements() == shape.num_elements()) return Reshaped(value, shape);
  return Op("BroadcastTo", {value, Integers(shape.dims())});
}

}  // namespace partita
