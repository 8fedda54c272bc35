#include "graph/link/body_linker.h"

#include <algorithm>

#include "graph/ir/node_errors.h"
#include "graph/ir/order.h"
#include "graph/link/reference_variables.h"
#include "graph/link/v1_control_flow.h"
#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// Replaces attribute placeholders, such as $T, by the values of the function's own attributes.
absl::StatusOr<Attrs> Substitute(const Attrs& attrs, const Attrs& values) {
  Attrs result = attrs;
  for (const auto& [name, value] : attrs.entries()) {
    if (const auto* placeholder = value->As<AttrPlaceholder>()) {
      const auto entry =
          std::ranges::find(values.entries(), placeholder->name, &Attrs::Entry::name);
      if (entry == values.entries().end()) {
        return InvalidArgument("attribute '", name, "' refers to $", placeholder->name,
                               ", which has no value");
      }
      result.Set(name, entry->value);
    } else if (const auto* function = value->As<FunctionRef>()) {
      ASSIGN_OR_RETURN(Attrs inner, Substitute(function->attrs, values));
      result.Set(name, FunctionRef{.name = function->name, .attrs = std::move(inner)});
    } else if (const auto* list = value->As<std::vector<FunctionRef>>()) {
      std::vector<FunctionRef> functions = *list;
      for (FunctionRef& item : functions) {
        ASSIGN_OR_RETURN(item.attrs, Substitute(item.attrs, values));
      }
      result.Set(name, std::move(functions));
    }
  }
  return result;
}

absl::StatusOr<Operation> CallOf(const Instance& instance) {
  Attrs attrs;
  attrs.Set("f", FunctionRef{.name = instance.function->name(), .attrs = instance.attrs});
  attrs.Set("Tin", DTypesOf(instance.inputs));
  attrs.Set("Tout", DTypesOf(instance.outputs));
  return Operation::Create(AllOps().Get("StatefulPartitionedCall"), attrs);
}

absl::Status CheckNode(const Graph& graph, const Node& node) {
  RETURN_IF_ERROR(CheckInputs(graph, node));
  if (node.Is(kConstant) &&
      node.attrs().TensorAttr("value").dtype() != node.operation->outputs[0].dtype) {
    return InvalidArgument("its value is ", node.attrs().TensorAttr("value").dtype(),
                           ", but its dtype is ", node.operation->outputs[0].dtype);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Value>> BodyLinker::FindValues(std::string_view name) {
  ASSIGN_OR_RETURN(const Value value, FindValue(name));
  return std::vector{value};
}

const OpDef* BodyLinker::FindOp(int node) const {
  const std::string& name = stored_.node(node).op();
  if (const OpDef* def = AllOps().Find(name)) return def;
  const StoredFunction* function = instantiator_.FindFunction(name);
  return function == nullptr ? nullptr : &function->signature;
}

absl::Status BodyLinker::WithStoredNodeContext(const absl::Status& status, int node) const {
  if (status.ok()) return status;
  return WithNodeContext(status, {.name = stored_.node(node).name(), .function = function_},
                         stored_.node(node).op());
}

absl::StatusOr<Attrs> BodyLinker::AttrsOf(int node) {
  ASSIGN_OR_RETURN(const Attrs attrs, stored_.node(node).attrs(instantiator_.allocator()));
  return Substitute(attrs, attrs_);
}

absl::StatusOr<std::vector<Port>> BodyLinker::PeekOutputs(int node) {
  const OpDef* def = FindOp(node);
  if (def == nullptr) return Unimplemented("no such op");
  ASSIGN_OR_RETURN(const Attrs attrs, AttrsOf(node));
  ASSIGN_OR_RETURN(Operation operation, Operation::Create(*def, attrs));
  return std::move(operation.outputs);
}

absl::Status BodyLinker::Resolve(int node, Reached& reached) {
  const StoredNode& stored = stored_.node(node);
  ASSIGN_OR_RETURN(const Attrs attrs, AttrsOf(node));
  Operation operation;
  if (const OpDef* def = AllOps().Find(stored.op())) {
    ASSIGN_OR_RETURN(operation, Operation::Create(*def, attrs));
    reached.outputs = operation.outputs;
  } else {
    ASSIGN_OR_RETURN(const Instance instance,
                     Instance::Create(*instantiator_.FindFunction(stored.op()), attrs));
    ASSIGN_OR_RETURN(operation, CallOf(instance));
    reached.outputs = instance.outputs;
  }
  if (operation.def->Is(kHasRandomStream)) operation.random_stream = stored.random_stream();
  if (operation.def->RunsFunctions()) {
    ASSIGN_OR_RETURN(reached.node.callees,
                     instantiator_.RequestCallees(operation, *reached.node.origin));
  } else if (const AttrValue* gradient = attrs.Find("_gradient_op_type")) {
    if (const auto* name = gradient->As<std::string>()) reached.node.gradient_op = *name;
  }
  for (const auto& [name, value] : operation.attrs.entries()) {
    const auto* function = value->As<FunctionRef>();
    if (function == nullptr || operation.def->RunsFunctions()) continue;
    ASSIGN_OR_RETURN(operation.function, instantiator_.LinkForKernel(*function));
  }
  reached.node.operation = std::make_shared<const Operation>(std::move(operation));
  return absl::OkStatus();
}

BodyLinker::Reached& BodyLinker::Reach(int node) {
  const auto [entry, is_new] = reached_.try_emplace(node);
  Reached& reached = entry->second;
  if (!is_new) return reached;
  const StoredNode& stored = stored_.node(node);
  reached.node.origin =
      std::make_shared<const Origin>(Origin{.name = stored.name(), .function = function_});
  reached.node.device = stored.device();
  unconnected_.push_back(node);
  if (FindOp(node) == nullptr) {
    instantiator_.ReportMissingOp(stored.op(), *reached.node.origin);
  } else {
    instantiator_.ReportFault(WithStoredNodeContext(Resolve(node, reached), node));
  }
  if (reached.node.operation == nullptr) instantiator_.SearchFunctionsOf(stored);
  return reached;
}

std::vector<Value> BodyLinker::ReachOutputs(int node, std::string_view output) {
  const Reached& reached = Reach(node);
  std::vector<Value> values;
  for (int i = 0; i < std::ssize(reached.outputs); ++i) {
    if (reached.outputs[i].arg->name == output) values.push_back({.node = node, .index = i});
  }
  return values;
}

absl::StatusOr<Value> BodyLinker::ReachOutput(int node, std::string_view output, int index) {
  const Reached& reached = Reach(node);
  if (reached.node.operation == nullptr) return Value();
  const std::vector<Port>& ports = reached.outputs;
  const auto is_wanted = [&](const Port& port) {
    return output.empty() || port.arg->name == output;
  };
  const int64_t position = (std::ranges::find_if(ports, is_wanted) - ports.begin()) + index;
  if (position >= std::ssize(ports) || !is_wanted(ports[position])) {
    return InvalidArgument("node '", stored_.node(node).name(), "' has no output ", output,
                           output.empty() ? "" : ":", index);
  }
  return Value{.node = node, .index = static_cast<int>(position)};
}

void BodyLinker::Require(int node) { Reach(node).node.must_run = true; }

absl::Status BodyLinker::ConnectInputs(int node) {
  Node& linked = reached_.at(node).node;
  for (const std::string_view input : stored_.node(node).inputs()) {
    if (!input.starts_with('^')) {
      const absl::StatusOr<std::vector<Value>> values = FindValues(input);
      if (!values.ok())
        return WithStoredNodeContext(
            InvalidArgument("input '", input, "': ", values.status().message()), node);
      linked.inputs.insert(linked.inputs.end(), values->begin(), values->end());
      continue;
    }
    const std::optional<int> control = stored_.Find(input.substr(1));
    if (control ? IsSupplied(*control) : IsArgument(input.substr(1))) continue;
    if (!control)
      return WithStoredNodeContext(InvalidArgument("control input '", input, "' names no node"),
                                   node);
    Require(*control);
    linked.control_inputs.push_back(*control);
  }
  return absl::OkStatus();
}

Graph BodyLinker::Collect(std::vector<DType> arg_types, std::vector<Value> results) {
  Graph graph{.name = function_, .arg_types = std::move(arg_types), .results = std::move(results)};
  absl::flat_hash_map<int, int> position;
  for (auto& [node, reached] : reached_) {
    position[node] = static_cast<int>(graph.nodes.size());
    graph.nodes.push_back(std::move(reached.node));
  }
  Renumber(graph, [&](int node) { return position.at(node); });
  return graph;
}

absl::StatusOr<Graph> BodyLinker::Finish(std::vector<DType> arg_types, std::vector<Value> results) {
  while (!unconnected_.empty()) {
    RETURN_IF_ERROR(HeapGuard::Check());
    const int node = unconnected_.back();
    unconnected_.pop_back();
    RETURN_IF_ERROR(ConnectInputs(node));
  }
  if (has_failed()) return absl::AbortedError("an earlier fault stands");
  Graph graph = Collect(std::move(arg_types), std::move(results));
  for (const Node& node : graph.nodes)
    RETURN_IF_ERROR(WithNodeContext(CheckNode(graph, node), node));
  const BackEdges back_edges = CutBackEdges(graph);
  RETURN_IF_ERROR(SortNodes(graph));
  ASSIGN_OR_RETURN(graph, LowerReferenceVariables(graph));
  if (HasDataflowOps(graph)) return LowerDataflow(graph, back_edges, instantiator_);
  for (Node& node : graph.nodes) node.control_inputs.clear();
  return graph;
}

}  // namespace partita
