#include "graph/ir/rewriter.h"
#include "kernels/framework/attr_value.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

bool GathersRows(const Graph& graph, const Node& node) {
  if (!node.Is(kGathers) || !kIndexTypes.contains(graph.TypeOf(node.inputs[1]))) return false;
  if (node.attrs().Has("batch_dims") && node.attrs().Int("batch_dims") != 0) return false;
  if (node.inputs.size() == 2) return true;
  const Tensor* axis = graph.ConstantOf(node.inputs[2]);
  return axis != nullptr && axis->rank() == 0 && IntegerAt(*axis, 0) == 0;
}

// Marks the variable reads that are used only by gathers of rows, with no write in between.
std::vector<bool> FindReadsToDrop(const Graph& graph, const EffectAnalysis& effects) {
  std::vector<bool> is_gathered(graph.nodes.size());
  std::vector<bool> is_needed(graph.nodes.size());
  int last_write = -1;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      if (input.is_argument() || !graph.nodes[input.node].Is(kReadsWholeVariable)) continue;
      const bool can_gather = i == 0 && input.node > last_write && GathersRows(graph, node);
      (can_gather ? is_gathered : is_needed)[input.node] = true;
    }
    if (effects.Of(node).writes != EffectScope::kNone) last_write = index;
  }
  for (const Value result : graph.results) {
    if (!result.is_argument()) is_needed[result.node] = true;
  }
  for (size_t index = 0; index < is_gathered.size(); ++index)
    is_gathered[index] = is_gathered[index] && !is_needed[index];
  return is_gathered;
}

}  // namespace

absl::StatusOr<Graph> GatherFromVariables(Graph graph, const EffectAnalysis& effects) {
  const std::vector<bool> is_dropped = FindReadsToDrop(graph, effects);
  if (std::find(is_dropped.begin(), is_dropped.end(), true) == is_dropped.end()) return graph;
  Rewriter rewriter(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (is_dropped[index]) continue;
    if (!node.Is(kGathers) || node.inputs[0].is_argument() || !is_dropped[node.inputs[0].node]) {
      rewriter.Keep(index);
      continue;
    }
    const Node& read = graph.nodes[node.inputs[0].node];
    Attrs attrs;
    attrs.Set("dtype", graph.TypeOf(node.inputs[0]));
    attrs.Set("Tindices", graph.TypeOf(node.inputs[1]));
    ASSIGN_OR_RETURN(Node gather,
                     DeriveNode(node, "ResourceGather", attrs,
                                {rewriter.Map(read.inputs[0]), rewriter.Map(node.inputs[1])}));
    gather.must_run = node.must_run || read.must_run;
    gather.output_shapes = node.output_shapes;
    rewriter.Replace(index, rewriter.Add(std::move(gather)));
  }
  return rewriter.Finish();
}

}  // namespace partita
