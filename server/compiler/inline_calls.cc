#include <algorithm>

#include "graph/blame.h"
#include "server/compiler/passes.h"

namespace partita {
namespace {

constexpr size_t kMaxInlineDepth = 32;
// Functions that each call the next twice would otherwise double at every level.
constexpr int64_t kGrowthFactor = 8;
constexpr int64_t kFreeGrowth = 100'000;

absl::StatusOr<std::string> DeviceWithin(const std::string& inner, const std::string& outer) {
  if (inner.empty() || outer.empty()) return inner.empty() ? outer : inner;
  ASSIGN_OR_RETURN(const DeviceName inner_name, DeviceName::Parse(inner));
  ASSIGN_OR_RETURN(const DeviceName outer_name, DeviceName::Parse(outer));
  return inner_name.Within(outer_name).ToString();
}

class Inliner {
 public:
  Inliner(const Module& source, int first_inlined)
      : source_(source), first_inlined_(first_inlined) {
    for (const Graph& function : source.functions)
      budget_ += kGrowthFactor * std::ssize(function.nodes);
  }

  absl::StatusOr<Module> Run() {
    Module module;
    Keep(0);
    for (size_t next = 0; next < kept_.size(); ++next) {
      const int index = kept_[next];
      const Graph& function = source_.functions[index];
      Graph graph{.name = function.name,
                  .arg_types = function.arg_types,
                  .arg_shapes = function.arg_shapes};
      std::vector<Value> args(function.arg_types.size());
      for (int i = 0; i < std::ssize(args); ++i) args[i] = Value::Argument(i);
      ASSIGN_OR_RETURN(graph.results, Expand(index, args, nullptr, graph));
      module.functions.push_back(std::move(graph));
    }
    return module;
  }

 private:
  // The function's index in the new module.
  int Keep(int function) {
    const auto [entry, is_new] = new_index_.emplace(function, kept_.size());
    if (is_new) kept_.push_back(function);
    return entry->second;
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
  absl::StatusOr<std::vector<Value>> Expand(int index, const std::vector<Value>& args,
                                            const Node* call, Graph& out) {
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
      if (call != nullptr) RETURN_IF_ERROR(Adopt(*call, node));
      if (ShouldInline(node)) {
        ASSIGN_OR_RETURN(outputs[i], Expand(node.callees[0], node.inputs, &node, out));
        continue;
      }
      for (int& callee : node.callees) callee = Keep(callee);
      for (int output = 0; output < node.num_outputs(); ++output) {
        outputs[i].push_back({.node = static_cast<int>(out.nodes.size()), .index = output});
      }
      out.nodes.push_back(std::move(node));
    }
    stack_.pop_back();
    std::vector<Value> results = map(function.results);
    for (const Value result : results) {
      if (call != nullptr && call->must_run && !result.is_argument())
        out.nodes[result.node].must_run = true;
    }
    return results;
  }

  static absl::Status Adopt(const Node& call, Node& node) {
    node.origin = std::make_shared<const Origin>(Origin{
        .name = node.origin->name, .function = node.origin->function, .call_site = call.origin});
    absl::StatusOr<std::string> device = DeviceWithin(node.device, call.device);
    RETURN_IF_ERROR(Blame(device.status(), node));
    node.device = *std::move(device);
    return absl::OkStatus();
  }

  const Module& source_;
  const int first_inlined_;
  int64_t budget_ = kFreeGrowth;
  std::vector<int> stack_;
  std::vector<int> kept_;
  std::map<int, int> new_index_;
};

}  // namespace

absl::StatusOr<Module> InlineCalls(const Module& module, int first_inlined) {
  return Inliner(module, first_inlined).Run();
}

}  // namespace partita
