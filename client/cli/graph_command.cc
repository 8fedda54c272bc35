// Draws a function or its plan in Graphviz's DOT language.

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/signature.h"

namespace partita::cli {
namespace {

// Graphviz reads escapes such as \N and entities such as &lt; in a label, and refuses a very
// long one.
std::string Label(std::initializer_list<std::string_view> lines) {
  constexpr size_t kLongestLine = 500;
  std::vector<std::string> escaped;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    const std::string shown =
        Printable(line.substr(0, kLongestLine)) + (line.size() > kLongestLine ? "..." : "");
    escaped.push_back(absl::StrReplaceAll(shown, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}));
  }
  return absl::StrCat("label=\"", absl::StrJoin(escaped, "\\n"), "\"");
}

// Draws each graph as a DOT cluster. Identifiers are built from indices, so names appear only in
// labels, where they are escaped.
class Drawing {
 public:
  explicit Drawing(const v1::DescribeFunctionResponse& description) : description_(description) {}

  std::string Draw() {
    dot_ =
        "digraph {\n  compound=true;\n  node [shape=box];\n"
        "  edge [fontsize=10, labelfontsize=8, labeldistance=2];\n";
    for (graph_ = 0; graph_ < description_.graphs_size(); ++graph_) DrawCluster();
    // Calls are drawn last, because an edge that is declared inside a cluster pulls both of its
    // ends into that cluster.
    for (graph_ = 0; graph_ < description_.graphs_size(); ++graph_) DrawCalls();
    return dot_ + "}\n";
  }

 private:
  const v1::GraphListing& graph() const { return description_.graphs(graph_); }

  std::string Id(std::string_view kind, int index) const {
    return absl::StrCat("g", graph_, "_", kind, index);
  }

  // Whether any node calls the current graph. The top-level function is called only if it is
  // recursive.
  bool IsCalled() const {
    for (const v1::GraphListing& caller : description_.graphs()) {
      for (const v1::GraphNode& node : caller.nodes()) {
        if (std::ranges::count(node.callees(), graph_) > 0) return true;
      }
    }
    return false;
  }

  void DrawCluster() {
    absl::StrAppend(&dot_, "  subgraph cluster_", graph_, " {\n    ", Label({graph().name()}),
                    ";\n");
    if (graph_ > 0 || IsCalled())
      absl::StrAppend(&dot_, "    ", Id("entry", 0), " [shape=point, style=invis];\n");
    for (int i = 0; i < graph().argument_count(); ++i)
      DrawPort("argument", i, description_.function().inputs());
    for (int i = 0; i < graph().nodes_size(); ++i) {
      const v1::GraphNode& node = graph().nodes(i);
      absl::StrAppend(&dot_, "    ", Id("node", i), " [",
                      Label({node.name(), node.op(), node.device()}), "];\n");
      for (int input = 0; input < node.inputs_size(); ++input)
        DrawEdge(node.inputs(input), Id("node", i), node.inputs_size() > 1 ? input : -1);
    }
    for (int i = 0; i < graph().results_size(); ++i) {
      DrawPort("result", i, description_.function().outputs());
      DrawEdge(graph().results(i), Id("result", i), -1);
    }
    dot_ += "  }\n";
  }

  // Draws an argument or a result. Only those of the top-level function have names.
  void DrawPort(std::string_view kind, int index,
                const google::protobuf::RepeatedPtrField<v1::Parameter>& parameters) {
    const std::string label = graph_ == 0 && index < parameters.size()
                                  ? Label({parameters[index].name(), FormatType(parameters[index])})
                                  : Label({absl::StrCat(kind, " ", index)});
    absl::StrAppend(&dot_, "    ", Id(kind, index), " [shape=ellipse, ", label, "];\n");
  }

  // `position` is the index of the input, or -1 if the node has only one.
  void DrawEdge(const v1::Edge& edge, std::string_view head, int position) {
    const bool is_argument = edge.node() < 0;
    std::vector<std::string> attributes;
    if (!is_argument && edge.node() < graph().nodes_size()) {
      const auto& outputs = graph().nodes(edge.node()).outputs();
      if (edge.output() >= 0 && edge.output() < outputs.size())
        attributes.push_back(Label({FormatType(outputs[edge.output()])}));
      if (outputs.size() > 1) attributes.push_back(absl::StrCat("taillabel=", edge.output()));
    }
    if (position >= 0) attributes.push_back(absl::StrCat("headlabel=", position));
    absl::StrAppend(&dot_, "    ",
                    is_argument ? Id("argument", edge.output()) : Id("node", edge.node()), " -> ",
                    head, " [", absl::StrJoin(attributes, ", "), "];\n");
  }

  void DrawCalls() {
    for (int i = 0; i < graph().nodes_size(); ++i) {
      for (const int callee : graph().nodes(i).callees()) {
        absl::StrAppend(&dot_, "  ", Id("node", i), " -> g", callee, "_entry0 [style=dashed",
                        callee == graph_ ? "" : absl::StrCat(", lhead=cluster_", callee), "];\n");
      }
    }
  }

  const v1::DescribeFunctionResponse& description_;
  int graph_ = 0;
  std::string dot_;
};

}  // namespace

absl::Status DrawGraph(const CommandContext& context, const std::string& name, bool of_plan,
                       const std::string& path) {
  if (!path.empty()) RETURN_IF_ERROR(context.CheckDestination(path));
  ASSIGN_OR_RETURN(const v1::DescribeFunctionResponse description,
                   context.Describe(name, of_plan ? v1::VIEW_PLAN : v1::VIEW_NODES));
  if (description.graphs().empty())
    return FailedPrecondition("'", name, "' cannot be drawn: ", description.problem());
  const std::string dot = Drawing(description).Draw();
  if (!path.empty() || !context.output.is_json())
    RETURN_IF_ERROR(WriteOutput(path.empty() ? "-" : path, dot));
  context.output.json().AddText("dot", dot);
  return context.output.AddReply(description);
}

}  // namespace partita::cli
