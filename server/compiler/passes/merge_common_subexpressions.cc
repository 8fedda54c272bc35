#include "absl/container/flat_hash_map.h"
#include "graph/ir/rewriter.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/passes/passes.h"

namespace partita {

Graph MergeCommonSubexpressions(const Graph& graph) {
  Rewriter rewriter(graph);
  absl::flat_hash_map<std::string, std::vector<Value>> computed;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    Node node = rewriter.Mapped(index);
    // Lists are not merged. Each of two lists can be changed in place, but a shared one must be
    // copied.
    const bool can_merge = !node.Is(kStateful) && node.num_outputs() > 0 &&
                           node.operation->outputs[0].dtype != DType::kVariant;
    const std::string computation = can_merge ? ComputationKey(node) : "";
    if (computation.empty()) {
      rewriter.Replace(index, rewriter.Add(std::move(node)));
      continue;
    }
    std::string key;
    for (const Value input : node.inputs) absl::StrAppend(&key, input.node, ":", input.index, ",");
    std::vector<Value>& outputs = computed[absl::StrCat(key, " ", computation)];
    if (outputs.empty()) outputs = rewriter.Add(std::move(node));
    if (graph.nodes[index].must_run) rewriter.MarkMustRun(outputs[0]);
    rewriter.Replace(index, outputs);
  }
  return rewriter.Finish();
}

}  // namespace partita
