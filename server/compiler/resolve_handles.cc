#include "graph/blame.h"
#include "graph/rewriter.h"
#include "kernels/ops/table.h"
#include "kernels/ops/variable.h"
#include "server/compiler/passes.h"

namespace partita {

absl::StatusOr<Graph> ResolveHandles(const Graph& graph, const Resolver& resolver) {
  Rewriter rewriter(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (!node.Is(kNamesResource) || node.attrs().String("shared_name") == kAnonymousName) {
      rewriter.Keep(index);
      continue;
    }
    const std::string& shared_name = node.attrs().String("shared_name");
    const auto spec = TableSpec::Of(node.def().name, node.attrs());
    RETURN_IF_ERROR(Blame(spec.status(), node));
    ResourceHandle handle = resolver.Handle(node.attrs().String("container"),
                                            shared_name.empty() ? node.origin->name : shared_name);
    handle.spec = *spec;
    rewriter.Replace(index, rewriter.Add(ConstantNode(node, Tensor::Scalar(handle))));
  }
  return rewriter.Finish();
}

}  // namespace partita
