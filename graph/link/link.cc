#include "graph/link/link.h"

#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "graph/link/body_linker.h"
#include "graph/link/module_linker.h"

namespace partita {

absl::StatusOr<Value> FindTensor(const StoredGraph& graph, std::string_view name) {
  int index = 0;
  const size_t colon = name.rfind(':');
  const bool has_index = colon != std::string_view::npos &&
                         absl::SimpleAtoi(name.substr(colon + 1), &index) && index >= 0;
  const std::string_view node_name = has_index ? name.substr(0, colon) : name;
  const std::optional<int> node = graph.Find(node_name);
  if (!node) return NotFound("the graph has no node '", node_name, "'");
  return Value{.node = *node, .index = has_index ? index : 0};
}

namespace {

class SubgraphLinker final : public BodyLinker {
 public:
  SubgraphLinker(const StoredGraph& graph, Instantiator& instantiator)
      : BodyLinker(graph, "", {}, instantiator) {}

  absl::StatusOr<Graph> Link(const SubgraphSpec& subgraph, const std::vector<DType>& feed_types) {
    for (int i = 0; i < std::ssize(subgraph.feeds); ++i) {
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), subgraph.feeds[i]));
      RETURN_IF_ERROR(CheckFeed(tensor, feed_types[i]));
      RETURN_IF_ERROR(Substitute(tensor, Value::Argument(i), subgraph.feeds[i]));
    }
    for (const std::string& name : subgraph.finished) {
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), name));
      finished_.insert(tensor.node);
    }
    for (const auto& [from, to] : subgraph.connections) {
      ASSIGN_OR_RETURN(const Value source, FindValue(from));
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), to));
      RETURN_IF_ERROR(Substitute(tensor, source, to));
    }
    std::vector<Value> results;
    for (const std::string& fetch : subgraph.fetches) {
      ASSIGN_OR_RETURN(results.emplace_back(), FindValue(fetch));
    }
    for (const std::string& target : subgraph.targets) {
      ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), target));
      if (!IsSupplied(tensor.node)) Require(tensor.node);
    }
    return Finish(feed_types, std::move(results));
  }

  SubgraphSpec AroundLastNode() {
    const int last = stored().size() - 1;
    const std::string& name = stored().node(last).name();
    SubgraphSpec subgraph{.feeds = stored().node(last).inputs(), .targets = {name}};
    // If the node is invalid, linking it reports the error.
    const size_t count = PeekOutputs(last).value_or(std::vector<Port>()).size();
    for (size_t i = 0; i < count; ++i) subgraph.fetches.push_back(absl::StrCat(name, ":", i));
    return subgraph;
  }

 private:
  absl::Status Substitute(Value tensor, Value substitute, std::string_view name) {
    if (!substitutes_.emplace(tensor, substitute).second)
      return InvalidArgument("'", name, "' is fed more than once");
    return absl::OkStatus();
  }

  // A fed node does not run, so it is no error if its op is unknown or invalid.
  absl::Status CheckFeed(Value tensor, DType dtype) {
    const absl::StatusOr<std::vector<Port>> outputs = PeekOutputs(tensor.node);
    if (!outputs.ok()) return absl::OkStatus();
    if (tensor.index >= std::ssize(*outputs))
      return WithStoredNodeContext(InvalidArgument("it has no output ", tensor.index, " to feed"),
                                   tensor.node);
    const DType wanted = (*outputs)[tensor.index].dtype;
    if (wanted != dtype)
      return WithStoredNodeContext(InvalidArgument("it was fed ", dtype, ", but is ", wanted),
                                   tensor.node);
    return absl::OkStatus();
  }

  absl::StatusOr<Value> FindValue(std::string_view name) override {
    ASSIGN_OR_RETURN(const Value tensor, FindTensor(stored(), name));
    const auto substitute = substitutes_.find(tensor);
    if (substitute != substitutes_.end()) return substitute->second;
    return ReachOutput(tensor.node, "", tensor.index);
  }

  bool IsSupplied(int node) const override {
    if (finished_.contains(node)) return true;
    const OpDef* def = FindOp(node);
    return def != nullptr && def->Is(kPlaceholder) &&
           substitutes_.contains({.node = node, .index = 0});
  }

  std::map<Value, Value> substitutes_;
  std::set<int> finished_;
};

}  // namespace

absl::StatusOr<Module> LinkSubgraph(const StoredGraph& graph, const SubgraphSpec& subgraph,
                                    const std::vector<DType>& feed_types,
                                    const FunctionLibrary& library, Allocator& allocator) {
  Instantiator instantiator(library, allocator);
  return ModuleLinker(instantiator)
      .Complete(SubgraphLinker(graph, instantiator).Link(subgraph, feed_types));
}

absl::Status CheckSubgraph(const StoredGraph& graph, const SubgraphSpec& subgraph) {
  for (const std::vector<std::string>* names :
       {&subgraph.feeds, &subgraph.fetches, &subgraph.targets}) {
    for (const std::string& name : *names) RETURN_IF_ERROR(FindTensor(graph, name).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> LinkFunction(const StoredFunction& function, const FunctionLibrary& library,
                                    Allocator& allocator) {
  Instantiator instantiator(library, allocator);
  return LinkModule(function, instantiator);
}

absl::StatusOr<Module> LinkLastNode(const StoredGraph& graph, const std::vector<DType>& feed_types,
                                    const FunctionLibrary& library, Allocator& allocator) {
  Instantiator instantiator(library, allocator);
  SubgraphLinker linker(graph, instantiator);
  return ModuleLinker(instantiator).Complete(linker.Link(linker.AroundLastNode(), feed_types));
}

}  // namespace partita
