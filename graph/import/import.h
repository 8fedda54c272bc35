// From TensorFlow's messages to stored nodes and functions.

#ifndef PARTITA_GRAPH_IMPORT_IMPORT_H_
#define PARTITA_GRAPH_IMPORT_IMPORT_H_

#include <string_view>

#include "graph/import/library.h"

namespace tensorflow {
class GraphDef;
}  // namespace tensorflow

namespace partita {

struct ImportedGraph {
  StoredGraph::Nodes nodes;
  FunctionLibrary functions;
};

// Takes the message's content. Deprecated and private ops become current, public ones.
absl::StatusOr<ImportedGraph> ImportGraph(tensorflow::GraphDef&& graph, Allocator& allocator);

// From a FunctionDefLibrary. The functions keep their definitions.
absl::StatusOr<FunctionLibrary> ImportLibraryBytes(std::string_view bytes, Allocator& allocator);
absl::StatusOr<FunctionLibrary> ImportLibraryText(std::string_view text, Allocator& allocator);

// From a StoredFunction's definition.
absl::StatusOr<std::shared_ptr<const StoredFunction>> ImportDefinition(std::string_view bytes,
                                                                       Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_IMPORT_H_
