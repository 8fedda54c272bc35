// Import is the first stage: it turns TensorFlow's messages into stored nodes and functions. It
// checks little, since a graph may hold nodes that no call ever reaches. See graph/link/link.h for
// the next stage.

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

// Consumes the message. Deprecated and private ops become current, public ones.
absl::StatusOr<ImportedGraph> ImportGraph(tensorflow::GraphDef&& graph, Allocator& allocator);

// These two parse a FunctionDefLibrary, and fill in each StoredFunction::definition.
absl::StatusOr<FunctionLibrary> ImportLibraryBytes(std::string_view bytes, Allocator& allocator);
absl::StatusOr<FunctionLibrary> ImportLibraryText(std::string_view text, Allocator& allocator);

// Parses a StoredFunction::definition that was read back from storage.
absl::StatusOr<std::shared_ptr<const StoredFunction>> ImportDefinition(std::string_view bytes,
                                                                       Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_IMPORT_H_
