// Reads the files in which TensorFlow saves graphs.

#ifndef PARTITA_GRAPH_LINK_MODEL_FILE_H_
#define PARTITA_GRAPH_LINK_MODEL_FILE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/link/link.h"

namespace partita {

// A subgraph that a model's user runs: a signature, or the ops that load the model.
struct EntryPoint {
  // Such as "signature 'serving_default'".
  std::string description;
  SubgraphSpec subgraph;
  std::vector<DType> feed_types;
};

// The ops that must run before a model's signatures: restoring the checkpoint, and initialising.
struct LoadingOps {
  // These two are empty if there is no checkpoint. The tensor is fed the checkpoint's path prefix.
  std::string restore_op;
  std::string prefix_tensor;
  std::vector<std::string> init_ops;
  // Maps each tensor that is fed an asset's path to the name of that file in the folder `assets`.
  std::map<std::string, std::string> assets;
};

// One MetaGraphDef, imported but not linked.
struct Model {
  std::vector<std::string> tags;
  StoredGraph graph;
  FunctionLibrary functions;
  // The signatures, and what must run before them. Empty if the model has no signature.
  std::vector<EntryPoint> entry_points;
  LoadingOps loading;
  // Serialised SignatureDefs by name, including those for which IsOpSignature holds.
  std::map<std::string, std::string> signatures;
};

// Whether a signature of that name stands for a node to run, rather than for tensors.
bool IsOpSignature(std::string_view name);

enum class Encoding : uint8_t { kBinary, kText };

// Imports a SavedModel, which may hold several models, or a MetaGraphDef, GraphDef or
// FunctionDefLibrary. It tells which of them it is from the content.
absl::StatusOr<std::vector<Model>> ImportModels(std::string_view content, Encoding encoding,
                                                Allocator& allocator);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_MODEL_FILE_H_
