#include "server/api/native/native_inspection.h"

#include <map>

#include "absl/strings/str_join.h"
#include "formats/io/bytes.h"

namespace partita {
namespace {

void SetShape(const Shape& shape, v1::Shape& message) {
  message.mutable_sizes()->Assign(shape.dims().begin(), shape.dims().end());
}

void SetEdge(Value value, v1::Edge& edge) {
  edge.set_node(value.node);
  edge.set_output(value.index);
}

v1::GraphNode& AddNode(const Origin& origin, const Operation& operation,
                       const std::vector<int>& callees, v1::GraphListing& listing) {
  v1::GraphNode& node = *listing.add_nodes();
  node.set_name(EscapeInvalidUtf8(origin.Path()));
  node.set_op(operation.def->name);
  node.mutable_callees()->Assign(callees.begin(), callees.end());
  for (const Port& port : operation.outputs)
    node.add_outputs()->set_dtype(static_cast<v1::DataType>(port.dtype));
  return node;
}

class PlanLister {
 public:
  PlanLister(const Plan& plan, v1::GraphListing& listing) : plan_(plan), listing_(listing) {}

  void Run() {
    listing_.set_name(EscapeInvalidUtf8(plan_.name));
    listing_.set_argument_count(static_cast<int>(plan_.is_arg_used.size()));
    for (int i = 0; i < listing_.argument_count(); ++i) slots_[i] = Value::Argument(i);
    for (const Tensor& constant : plan_.constants) {
      v1::GraphNode& node = *listing_.add_nodes();
      node.set_op("Const");
      v1::Parameter& output = *node.add_outputs();
      output.set_dtype(static_cast<v1::DataType>(constant.dtype()));
      SetShape(constant.shape(), *output.mutable_shape());
    }
    for (const Placement& placement : plan_.placements) sources_[placement.slot] = placement.source;
    for (const Step& step : plan_.steps) AddStep(step);
    for (const Location& result : plan_.results) SetEdge(ValueAt(result), *listing_.add_results());
  }

 private:
  Value ValueAt(const Location& location) {
    if (location.is_constant) return {.node = location.index};
    const auto source = sources_.find(location.index);
    return slots_[source != sources_.end() ? source->second : location.index];
  }

  void AddStep(const Step& step) {
    const int index = listing_.nodes_size();
    v1::GraphNode& node = AddNode(*step.origin, *step.operation, step.callees, listing_);
    const auto name_of = [](std::string* out, const OriginalOp& part) { *out += part.def->name; };
    if (!step.original_ops.empty()) node.set_op(absl::StrJoin(step.original_ops, "+", name_of));
    node.set_device(step.device->full_name);
    for (int i = 0; i < step.num_operands; ++i)
      SetEdge(ValueAt(plan_.operands[step.first_operand + i]), *node.add_inputs());
    for (int i = 0; i < node.outputs_size(); ++i) {
      slots_[step.first_output + i] = {.node = index, .index = i};
      if (!step.bound) continue;
      if (const std::optional<Shape>& shape = step.bound->output_shapes()[i])
        SetShape(*shape, *node.mutable_outputs(i)->mutable_shape());
    }
  }

  const Plan& plan_;
  v1::GraphListing& listing_;
  std::map<int, Value> slots_;
  std::map<int, int> sources_;
};

}  // namespace

void ListGraphs(const Module& module, v1::DescribeFunctionResponse& response) {
  for (const Graph& graph : module.functions) {
    v1::GraphListing& listing = *response.add_graphs();
    listing.set_name(EscapeInvalidUtf8(graph.name));
    listing.set_argument_count(static_cast<int>(graph.arg_types.size()));
    for (const Node& node : graph.nodes) {
      v1::GraphNode& message = AddNode(*node.origin, *node.operation, node.callees, listing);
      message.set_device(EscapeInvalidUtf8(node.device));
      for (const Value input : node.inputs) SetEdge(input, *message.add_inputs());
      if (node.Is(kConstant))
        SetShape(node.attrs().TensorAttr("value").shape(),
                 *message.mutable_outputs(0)->mutable_shape());
    }
    for (const Value result : graph.results) SetEdge(result, *listing.add_results());
  }
}

void ListPlans(const Program& program, v1::DescribeFunctionResponse& response) {
  for (const std::shared_ptr<const Plan>& plan : program.plans)
    PlanLister(*plan, *response.add_graphs()).Run();
}

void DescribeDevice(const Device& device, const HostAllocator& host, v1::Device& message) {
  message.set_name(device.full_name);
  message.set_type(device.name.type.value_or(""));
  const auto set_memory = [&](const auto& memory) {
    message.set_memory_limit_bytes(static_cast<int64_t>(memory.budget()));
    message.set_memory_in_use_bytes(static_cast<int64_t>(memory.in_use()));
  };
  if (device.gpu == nullptr) {
    message.set_threads(device.runner->num_threads());
    set_memory(host);
    return;
  }
  set_memory(device.gpu->memory());
  message.set_description(EscapeInvalidUtf8(device.gpu->description()));
  const gpu::Gpu::Counts& counts = device.gpu->counts();
  message.set_uploaded_bytes(counts.uploaded_bytes);
  message.set_downloaded_bytes(counts.downloaded_bytes);
  message.set_replays(counts.replays);
  message.set_declined_ops(counts.declined_ops);
}

void DescribeUsage(const Callable::Usage& usage, v1::DescribeFunctionResponse& response) {
  v1::CallStatistics& statistics = *response.mutable_statistics();
  statistics.set_calls(usage.calls.count);
  statistics.set_failures(usage.failures);
  statistics.set_total_nanos(usage.calls.total.count());
  statistics.set_longest_nanos(usage.calls.longest.count());
  response.set_specialization_count(usage.specialization_count);
  for (const PlanCache::Specialization& plan : usage.specializations) {
    v1::Specialization& message = *response.add_specializations();
    message.set_calls(plan.calls);
    for (const Shape& shape : plan.arg_shapes) SetShape(shape, *message.add_input_shapes());
  }
}

}  // namespace partita
