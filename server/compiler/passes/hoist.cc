// Hoisting of call-invariant work, such as prepacking weights, out of the entry function.

#include <map>
#include <ranges>
#include <set>

#include "graph/ir/rewriter.h"
#include "server/compiler/analysis/disjoint_sets.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// Copies one connected group of call-invariant nodes to a function of its own.
class HoistedFunctionWriter {
 public:
  HoistedFunctionWriter(const Graph& entry, const KnownVariables& variables)
      : entry_(entry), variables_(variables) {
    graph_.name = absl::StrCat(entry.name, " (hoisted)");
  }

  // Nodes must be copied in program order.
  void Copy(int index) {
    Node node = entry_.nodes[index];
    std::string inputs;
    if (node.Is(kReadsWholeVariable)) {
      const int variable = variables_.Of(entry_, node.inputs[0]);
      hoisted_.variables.push_back(variable);
      inputs = absl::StrCat(absl::Hex(variables_[variable].identity),
                            variables_[variable].description.shape());
      node.inputs[0] = CopyHandle(node.inputs[0]);
    } else {
      for (Value& input : node.inputs) {
        CopyFromOutside(input.node);
        input.node = positions_[input.node];
        absl::StrAppend(&inputs, input.node, ":", input.index, ",");
      }
    }
    const std::string computation = ComputationKey(node);
    absl::StrAppend(&hoisted_.fingerprint, inputs, " ", computation.size(), " ", computation, ";");
    positions_[index] = graph_.Append(std::move(node));
  }

  void AddResult(Value value) {
    graph_.results.push_back({.node = positions_[value.node], .index = value.index});
    absl::StrAppend(&hoisted_.fingerprint, positions_[value.node], ":", value.index, ";");
    hoisted_.bytes = SaturatingAdd(hoisted_.bytes,
                                   static_cast<int64_t>(entry_.KnownTensorOf(value).byte_size()));
  }

  HoistedFunction Finish(Module& module) {
    hoisted_.function = static_cast<int>(module.functions.size());
    module.functions.push_back(std::move(graph_));
    return std::move(hoisted_);
  }

 private:
  // Copies an input of the group, which is a constant, a variable read, or a reshape of one of
  // those. A chain of reshapes may have any length, so it is copied from its start, without
  // recursion.
  void CopyFromOutside(int index) {
    std::vector<int> missing;
    while (!positions_.contains(index)) {
      missing.push_back(index);
      if (!entry_.nodes[index].Is(kReshapesInput)) break;
      index = entry_.nodes[index].inputs[0].node;
    }
    for (const int node : std::views::reverse(missing)) Copy(node);
  }

  Value CopyHandle(Value handle) {
    if (!handle.is_argument()) return {.node = graph_.Append(entry_.nodes[handle.node])};
    hoisted_.arguments.push_back(handle.index);
    graph_.arg_types.push_back(DType::kResource);
    graph_.arg_shapes.push_back(entry_.arg_shapes[handle.index]);
    return Value::Argument(static_cast<int>(graph_.arg_types.size()) - 1);
  }

  const Graph& entry_;
  const KnownVariables& variables_;
  Graph graph_;
  HoistedFunction hoisted_;
  // Maps the entry's node indices to those of the new function.
  std::map<int, int> positions_;
};

// Marks the call-invariant nodes that are worth hoisting. Constants and variable reads do no work,
// and a reshape is hoisted only together with its input.
std::vector<bool> FindHoisted(const Graph& entry, const KnownVariables& variables) {
  std::vector<bool> is_hoisted = FindCallInvariantNodes(entry, variables);
  for (size_t index = 0; index < entry.nodes.size(); ++index) {
    const Node& node = entry.nodes[index];
    if (!is_hoisted[index]) continue;
    if (node.Is(kConstant) || node.Is(kReadsWholeVariable)) is_hoisted[index] = false;
    if (node.Is(kReshapesInput)) is_hoisted[index] = is_hoisted[node.inputs[0].node];
  }
  return is_hoisted;
}

struct HoistGroup {
  std::vector<int> nodes;
  std::set<Value> results;
};

// Each connected group gets its own function, so that a change to one variable invalidates only the
// results that depend on it.
std::map<int, HoistGroup> FindGroups(const Graph& entry, const std::vector<bool>& is_hoisted) {
  const auto is_hoisted_value = [&](Value value) {
    return !value.is_argument() && is_hoisted[value.node];
  };
  DisjointSets sets(entry.nodes.size());
  for (int index = 0; index < std::ssize(entry.nodes); ++index) {
    for (const Value input : entry.nodes[index].inputs) {
      if (is_hoisted[index] && is_hoisted_value(input)) sets.Join(index, input.node);
    }
  }
  std::map<int, HoistGroup> groups;
  const auto need = [&](const std::vector<Value>& values) {
    for (const Value value : values) {
      if (is_hoisted_value(value)) groups[sets.Find(value.node)].results.insert(value);
    }
  };
  for (int index = 0; index < std::ssize(entry.nodes); ++index) {
    if (is_hoisted[index]) {
      groups[sets.Find(index)].nodes.push_back(index);
    } else {
      need(entry.nodes[index].inputs);
    }
  }
  need(entry.results);
  return groups;
}

}  // namespace

std::vector<HoistedFunction> Hoist(Module& module, const KnownVariables& variables) {
  const std::vector<bool> is_hoisted = FindHoisted(module.functions[0], variables);
  if (std::find(is_hoisted.begin(), is_hoisted.end(), true) == is_hoisted.end()) return {};
  const Graph entry = std::move(module.functions[0]);
  Rewriter rewriter(entry);
  std::vector<HoistedFunction> hoisted_functions;
  for (const auto& [root, group] : FindGroups(entry, is_hoisted)) {
    HoistedFunctionWriter writer(entry, variables);
    std::map<int, std::vector<Value>> replacements;
    for (const int index : group.nodes) writer.Copy(index);
    for (const Value result : group.results) {
      writer.AddResult(result);
      std::vector<Value>& outputs = replacements[result.node];
      outputs.resize(entry.nodes[result.node].num_outputs());
      outputs[result.index] =
          rewriter.AddArgument(entry.TypeOf(result), *KnownShape(entry, result));
    }
    for (auto& [index, outputs] : replacements) rewriter.Replace(index, std::move(outputs));
    hoisted_functions.push_back(writer.Finish(module));
  }
  for (int index = 0; index < std::ssize(entry.nodes); ++index) {
    if (!is_hoisted[index]) rewriter.Keep(index);
  }
  module.functions[0] = RemoveDeadNodes(rewriter.Finish());
  return hoisted_functions;
}

}  // namespace partita
