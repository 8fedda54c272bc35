#include "graph/ir/node_errors.h"
#include "graph/ir/rewriter.h"
#include "kernels/framework/attr_value.h"
#include "kernels/ops/state/table.h"
#include "kernels/ops/state/variable.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

// A node whose inputs describe the resource cannot become a constant. It gets the resolved names,
// from which its kernel makes the handle.
absl::StatusOr<Node> Named(const Node& node, const ResourceHandle& handle) {
  Attrs attrs = node.attrs();
  attrs.Set("container", handle.container);
  attrs.Set("shared_name", handle.name);
  return DeriveNode(node, node.def().name, attrs, node.inputs);
}

// A table that asks for no name belongs to its session alone.
std::string_view ContainerOf(const Attrs& attrs, const Resolver& resolver) {
  constexpr std::string_view kShares = "use_node_name_sharing";
  const bool is_private = resolver.has_private_container() && attrs.Has(kShares) &&
                          !attrs.Bool(kShares) && attrs.String("shared_name").empty();
  return is_private ? Resolver::kPrivateContainer : attrs.String("container");
}

}  // namespace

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
    RETURN_IF_ERROR(WithNodeContext(spec.status(), node));
    ResourceHandle handle = resolver.Handle(ContainerOf(node.attrs(), resolver),
                                            shared_name.empty() ? node.origin->name : shared_name);
    handle.spec = *spec;
    ASSIGN_OR_RETURN(Node resolved, node.inputs.empty() ? ConstantNode(node, Tensor::Scalar(handle))
                                                        : Named(rewriter.Mapped(index), handle));
    rewriter.Replace(index, rewriter.Add(std::move(resolved)));
  }
  return rewriter.Finish();
}

}  // namespace partita
