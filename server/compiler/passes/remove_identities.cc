#include "graph/ir/rewriter.h"
#include "server/compiler/passes/passes.h"

namespace partita {

Graph RemoveIdentities(const Graph& graph) {
  Rewriter rewriter(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (node.Is(kNoOp)) continue;
    if (!node.Is(kIdentity)) {
      rewriter.Keep(index);
      continue;
    }
    std::vector<Value> inputs = rewriter.Mapped(index).inputs;
    if (node.must_run) {
      for (const Value input : inputs) rewriter.MarkMustRun(input);
    }
    rewriter.Replace(index, std::move(inputs));
  }
  return rewriter.Finish();
}

}  // namespace partita
