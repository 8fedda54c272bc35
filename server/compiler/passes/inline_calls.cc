#include <algorithm>

#include "graph/ir/node_errors.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

constexpr size_t kMaxInlineDepth = 32;
// These limit the growth of the module. A chain of functions that each call the next one twice
// would otherwise double it at every level.
constexpr int64_t kGrowthFactor = 8;
constexpr int64_t kFreeGrowth = 100'000;

// Fills in the unspecified parts of a node's device from its caller's. A malformed name is passed
// on, for ResolveDevices to refuse.
std::string DeviceWithin(const std::string& inner, const std::string& outer) {
  if (inner.empty() || outer.empty()) return inner.empty() ? outer : inner;
  const absl::StatusOr<DeviceName> inner_name = DeviceName::Parse(inner);
  const absl::StatusOr<DeviceName> outer_name = DeviceName::Parse(outer);
  if (!inner_name.ok() || !outer_name.ok()) return inner_name.ok() ? outer : inner;
  return inner_name->Within(*outer_name).ToString();
}

class Inliner {
 public:
  Inliner(const Module& source, int first_inlined)
      : source_(source), first_inlined_(first_inlined) {
    for (const Graph& function : source.functions)
      budget_ += kGrowthFactor * std::ssize(function.nodes);
  }

  Module Run() {
    Module module;
    Keep(0, "");
    for (size_t next = 0; next < kept_.size(); ++next) {
      const auto [index, device] = kept_[next];
      const Graph& function = source_.functions[index];
      Graph graph{.name = function.name,
                  .arg_types = function.arg_types,
                  .arg_shapes = function.arg_shapes};
      std::vector<Value> args(function.arg_types.size());
      for (int i = 0; i < std::ssize(args); ++i) args[i] = Value::Argument(i);
      graph.results = Expand(index, args, nullptr, device, graph);
      module.functions.push_back(std::move(graph));
    }
    return module;
  }

 private:
  // A function, and the device of the nodes that run it.
  using Instance = std::pair<int, std::string>;

  // Schedules an instance to stay a function, and returns its index in the new module.
  int Keep(int function, const std::string& device) {
    const Instance instance(function, device);
    if (const auto known = new_index_.find(instance); known != new_index_.end())
      return known->second;
    if (!device.empty()) {
      if (budget_ <= 0) return Keep(function, "");
      budget_ -= std::ssize(source_.functions[function].nodes) + 1;
    }
    kept_.push_back(instance);
    return new_index_[instance] = static_cast<int>(kept_.size()) - 1;
  }

  bool ShouldInline(const Node& node) {
    if (!node.Is(kCall) || node.callees[0] < first_inlined_) return false;
    const int callee = node.callees[0];
    const int64_t size = std::ssize(source_.functions[callee].nodes);
    if (stack_.size() >= kMaxInlineDepth || std::ranges::count(stack_, callee) > 0 ||
        size > budget_)
      return false;
    budget_ -= size;
    return true;
  }

  // Appends the function's nodes to `out`, and returns its results.
  std::vector<Value> Expand(int index, const std::vector<Value>& args, const Node* call,
                            const std::string& device, Graph& out) {
    const Graph& function = source_.functions[index];
    std::vector<std::vector<Value>> outputs(function.nodes.size());
    const auto map = [&](std::vector<Value> values) {
      for (Value& value : values)
        value = value.is_argument() ? args[value.index] : outputs[value.node][value.index];
      return values;
    };
    stack_.push_back(index);
    for (size_t i = 0; i < function.nodes.size(); ++i) {
      Node node = function.nodes[i];
      node.inputs = map(std::move(node.inputs));
      node.device = DeviceWithin(node.device, device);
      if (call != nullptr) {
        node.origin = std::make_shared<const Origin>(Origin{.name = node.origin->name,
                                                            .function = node.origin->function,
                                                            .call_site = call->origin});
      }
      if (ShouldInline(node)) {
        outputs[i] = Expand(node.callees[0], node.inputs, &node, node.device, out);
        continue;
      }
      for (int& callee : node.callees) callee = Keep(callee, node.device);
      outputs[i] = out.OutputsOf(out.Append(std::move(node)));
    }
    stack_.pop_back();
    std::vector<Value> results = map(function.results);
    for (const Value result : results) {
      if (call != nullptr && call->must_run && !result.is_argument())
        out.nodes[result.node].must_run = true;
    }
    return results;
  }

  const Module& source_;
  const int first_inlined_;
  int64_t budget_ = kFreeGrowth;
  std::vector<int> stack_;
  std::vector<Instance> kept_;
  std::map<Instance, int> new_index_;
};

}  // namespace

Module InlineCalls(const Module& module, int first_inlined) {
  return Inliner(module, first_inlined).Run();
}

}  // namespace partita
