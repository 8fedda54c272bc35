#include "server/models/servable/skipped_nodes.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "kernels/ops/all_ops.h"

namespace partita {
namespace {

// Walks back from the fetches and targets as far as the feeds, but not past a node for which
// `passes` is false. Names that the graph lacks are left for the linker to report.
std::set<int> WalkInputs(const StoredGraph& graph, const SubgraphSpec& subgraph,
                         absl::FunctionRef<bool(int)> passes) {
  std::set<Value> fed;
  for (const std::string& feed : subgraph.feeds)
    fed.insert(FindTensor(graph, feed).value_or(Value()));
  std::vector<std::string_view> pending(subgraph.fetches.begin(), subgraph.fetches.end());
  pending.insert(pending.end(), subgraph.targets.begin(), subgraph.targets.end());
  std::set<int> reached;
  while (!pending.empty()) {
    std::string_view name = pending.back();
    pending.pop_back();
    const bool is_control = absl::ConsumePrefix(&name, "^");
    const absl::StatusOr<Value> tensor = FindTensor(graph, name);
    if (!tensor.ok() || (!is_control && fed.contains(*tensor))) continue;
    if (!reached.insert(tensor->node).second || !passes(tensor->node)) continue;
    const std::vector<std::string>& inputs = graph.node(tensor->node).inputs();
    pending.insert(pending.end(), inputs.begin(), inputs.end());
  }
  return reached;
}

std::set<int> FindDependencies(const StoredGraph& graph, const SubgraphSpec& subgraph) {
  return WalkInputs(graph, subgraph, [](int) { return true; });
}

std::set<int> Members(const StoredGraph& graph, const std::vector<std::string>& targets) {
  const auto is_group = [&](int node) { return graph.node(node).op() == "NoOp"; };
  std::set<int> nodes = WalkInputs(graph, {.targets = targets}, is_group);
  std::erase_if(nodes, is_group);
  return nodes;
}

}  // namespace

std::vector<std::string> Ungroup(const StoredGraph& graph,
                                 const std::vector<std::string>& targets) {
  std::vector<std::string> names;
  for (const int node : Members(graph, targets)) names.push_back(graph.node(node).name());
  return names;
}

std::set<int> FindAssigned(const StoredGraph& graph, const std::vector<std::string>& targets) {
  std::set<int> variables;
  for (const int member : Members(graph, targets)) {
    const StoredNode& node = graph.node(member);
    if ((node.op() != "Assign" && node.op() != "AssignVariableOp") || node.inputs().empty())
      continue;
    if (const absl::StatusOr<Value> variable = FindTensor(graph, node.inputs()[0]); variable.ok())
      variables.insert(variable->node);
  }
  return variables;
}

bool SkippedNodes::MayGiveResource(int node) const {
  const OpDef* def = AllOps().Find(graph_.node(node).op());
  if (def == nullptr) return true;
  if (def->Is(kConstant)) return false;
  const absl::StatusOr<Attrs> attrs = graph_.node(node).attrs(allocator_);
  if (!attrs.ok()) return true;
  const absl::StatusOr<Operation> operation = Operation::Create(*def, *attrs);
  return !operation.ok() || std::ranges::any_of(operation->outputs, [](const Port& port) {
    return port.dtype == DType::kResource || port.arg->is_ref;
  });
}

void SkippedNodes::SkipTensor(const std::string& tensor, const absl::Status& cause) {
  const std::string& text = *causes_.emplace(cause.message()).first;
  if (const absl::StatusOr<Value> value = FindTensor(graph_, tensor); value.ok())
    cause_of_node_.emplace(value->node, &text);
}

void SkippedNodes::SkipTarget(const std::string& target, const absl::Status& cause,
                              const std::set<int>& set_later) {
  const std::string& text = *causes_.emplace(cause.message()).first;
  for (const int node : FindDependencies(graph_, {.targets = {target}})) {
    if (!set_later.contains(node) && MayGiveResource(node)) cause_of_node_.emplace(node, &text);
  }
}

absl::Status SkippedNodes::Check(const SubgraphSpec& subgraph) const {
  if (cause_of_node_.empty()) return absl::OkStatus();
  for (const int node : FindDependencies(graph_, subgraph)) {
    if (const auto cause = cause_of_node_.find(node); cause != cause_of_node_.end())
      return FailedPrecondition(*cause->second);
  }
  return absl::OkStatus();
}

}  // namespace partita
