#include "graph/ir/builder.h"

#include <algorithm>
#include <set>

#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"

namespace partita {
namespace {

constexpr int kInvalidNode = -2;

bool IsList(const ArgDef& arg) { return !arg.number_attr.empty() || !arg.type_list_attr.empty(); }

// Returns how many of the `total` tensors belong to each of the op's declared inputs.
absl::StatusOr<std::vector<size_t>> CountInputs(const OpDef& def, const Attrs& attrs,
                                                size_t total) {
  std::set<std::string> list_attrs;
  size_t num_lists = 0;
  for (const ArgDef& arg : def.inputs) {
    if (!IsList(arg)) continue;
    list_attrs.insert(arg.number_attr + arg.type_list_attr);
    ++num_lists;
  }
  const size_t in_lists = total - std::min(total, def.inputs.size() - num_lists);
  std::vector<size_t> counts;
  size_t counted = 0;
  for (const ArgDef& arg : def.inputs) {
    size_t count = IsList(arg) ? in_lists / num_lists : 1;
    const AttrValue* given = attrs.Find(arg.number_attr + arg.type_list_attr);
    if (list_attrs.size() > 1 && given != nullptr) {
      const auto* number = given->As<int64_t>();
      count = std::clamp<int64_t>(number ? *number : given->list_size(), 0, INT32_MAX);
    }
    counts.push_back(count);
    counted += count;
  }
  if (counted != total) return InvalidArgument("it has ", total, " inputs, but takes ", counted);
  return counts;
}

absl::Status InferAttrs(const OpDef& def, std::span<const DType> dtypes, Attrs& attrs) {
  ASSIGN_OR_RETURN(const std::vector<size_t> counts, CountInputs(def, attrs, dtypes.size()));
  // The loop runs backwards so that the first input decides a shared dtype. If two inputs disagree,
  // the error then names the later one.
  for (size_t i = def.inputs.size(); i-- > 0;) {
    const ArgDef& arg = def.inputs[i];
    const std::span<const DType> own = dtypes.last(counts[i]);
    dtypes = dtypes.first(dtypes.size() - own.size());
    if (!arg.number_attr.empty()) attrs.Set(arg.number_attr, static_cast<int64_t>(own.size()));
    if (!arg.type_attr.empty() && !own.empty()) attrs.Set(arg.type_attr, own[0]);
    if (!arg.type_list_attr.empty())
      attrs.Set(arg.type_list_attr, std::vector<DType>(own.begin(), own.end()));
  }
  return absl::OkStatus();
}

}  // namespace

DType Expr::dtype() const {
  return value_.node == kInvalidNode ? DType::kInvalid : builder_->graph().TypeOf(value_);
}

const Tensor* Expr::constant() const {
  return value_.node == kInvalidNode ? nullptr : builder_->graph().ConstantOf(value_);
}

Expr Outputs::operator[](int index) const {
  const bool exists =
      node_ != kInvalidNode && index >= 0 && index < builder_->graph().nodes[node_].num_outputs();
  return builder_->At(Value{.node = exists ? node_ : kInvalidNode, .index = index});
}

Exprs Outputs::all() const {
  Exprs outputs(node_ == kInvalidNode ? 0 : builder_->graph().nodes[node_].num_outputs());
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i] = (*this)[i];
  return outputs;
}

GraphBuilder::GraphBuilder(Graph graph) : graph_(std::move(graph)) {
  SetOrigin({.function = graph_.name}, "");
}

void GraphBuilder::SetOrigin(Origin origin, std::string device) {
  origin_ = std::make_shared<const Origin>(std::move(origin));
  device_ = std::move(device);
}

Exprs GraphBuilder::At(std::span<const Value> values) {
  Exprs exprs;
  for (const Value value : values) exprs.push_back(At(value));
  return exprs;
}

Expr GraphBuilder::AddArgument(DType dtype) {
  graph_.arg_types.push_back(dtype);
  return At(Value::Argument(static_cast<int>(graph_.arg_types.size()) - 1));
}

Exprs GraphBuilder::AddArguments(std::span<const DType> dtypes) {
  Exprs args;
  for (const DType dtype : dtypes) args.push_back(AddArgument(dtype));
  return args;
}

Expr GraphBuilder::AddConstant(Tensor value) {
  if (!value.valid()) Fail(InvalidArgument("a constant has no value"));
  if (!status_.ok()) return Outputs(*this, kInvalidNode)[0];
  return Add(ConstantNode({.origin = origin_, .device = device_}, std::move(value)))[0];
}

absl::StatusOr<Node> GraphBuilder::MakeNode(std::string_view op, std::span<const Expr> inputs,
                                            Attrs attrs) {
  const OpDef* def = AllOps().Find(op);
  if (def == nullptr) return Unimplemented("there is no such op");
  for (const Expr& input : inputs) {
    if (!input || &input.builder() != this || input.dtype() == DType::kInvalid)
      return InvalidArgument("an input is not a value of this graph");
  }
  RETURN_IF_ERROR(InferAttrs(*def, DTypesOf(inputs), attrs));
  ASSIGN_OR_RETURN(Operation operation, Operation::Create(*def, attrs));
  Node node{.origin = origin_,
            .operation = std::make_shared<const Operation>(std::move(operation)),
            .device = device_,
            .inputs = ValuesOf(inputs)};
  RETURN_IF_ERROR(CheckInputs(graph_, node));
  return node;
}

Outputs GraphBuilder::Add(std::string_view op, std::span<const Expr> inputs, Attrs attrs) {
  if (!status_.ok()) return {*this, kInvalidNode};
  absl::StatusOr<Node> node = MakeNode(op, inputs, std::move(attrs));
  Fail(WithContext(node.status(), op));
  return node.ok() ? Add(*std::move(node)) : Outputs(*this, kInvalidNode);
}

Outputs GraphBuilder::Add(Node node) { return {*this, graph_.Append(std::move(node))}; }

Outputs GraphBuilder::AddCaller(std::string_view op, std::span<const Expr> inputs,
                                std::vector<int> callees, std::vector<DType> output_types) {
  Attrs attrs;
  attrs.Set("Tout", std::move(output_types));
  // After linking, only Node::callees says which functions run.
  for (const AttrDef& attr : AllOps().Get(op).attrs) {
    if (attr.kind == AttrKind::kFunction) attrs.Set(attr.name, FunctionRef());
    if (attr.kind == AttrKind::kFunctions)
      attrs.Set(attr.name, std::vector<FunctionRef>(callees.size()));
  }
  const Outputs outputs = Add(op, inputs, std::move(attrs));
  if (status_.ok()) graph_.nodes.back().callees = std::move(callees);
  return outputs;
}

absl::StatusOr<Graph> GraphBuilder::Finish(std::span<const Expr> results) {
  RETURN_IF_ERROR(status_);
  graph_.results = ValuesOf(results);
  return std::move(graph_);
}

std::vector<DType> DTypesOf(std::span<const Expr> exprs) {
  std::vector<DType> dtypes;
  for (const Expr& expr : exprs) dtypes.push_back(expr.dtype());
  return dtypes;
}

std::vector<Value> ValuesOf(std::span<const Expr> exprs) {
  std::vector<Value> values;
  for (const Expr& expr : exprs) values.push_back(expr.value());
  return values;
}

}  // namespace partita
