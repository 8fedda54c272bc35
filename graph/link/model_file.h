// The files in which TensorFlow saves graphs.

#ifndef PARTITA_GRAPH_LINK_MODEL_FILE_H_
#define PARTITA_GRAPH_LINK_MODEL_FILE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/link/link.h"

namespace partita {

// A part of a model that its user runs.
struct EntryPoint {
  // Such as "signature 'serving_default'".
  std::string description;
  Cut cut;
  std::vector<DType> feed_types;
};

// What must run before a model's signatures.
struct LoadingOps {
  // Empty if it has no checkpoint. The tensor takes the checkpoint's prefix.
  std::string restore_op;
  std::string prefix_tensor;
  std::vector<std::string> init_ops;
  // Tensors that take the paths of files in the folder `assets`, and those files' names.
  std::map<std::string, std::string> assets;
};

struct Model {
  std::vector<std::string> tags;
  StoredGraph graph;
  FunctionLibrary functions;
  // Its signatures, and what must run before them. Empty if it has no signature.
  std::vector<EntryPoint> entry_points;
  LoadingOps loading;
  // Serialised SignatureDefs, by name. Also those that IsOpSignature.
  std::map<std::string, std::string> signatures;
};

// Whether a signature of that name stands for a node to run, rather than for tensors.
bool IsOpSignature(std::string_view name);

enum class Encoding : uint8_t { kBinary, kText };

// From a SavedModel, which may hold several, a MetaGraphDef, a GraphDef or a
// FunctionDefLibrary. The content says which it is.
absl::StatusOr<std::vector<Model>> ImportModels(std::string_view content, Encoding encoding,
                                                Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_MODEL_FILE_H_
