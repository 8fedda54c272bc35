#include "graph/link/model_file.h"

#include <algorithm>
#include <map>

#include "compat/saved_model.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "graph/import/import.h"
#include "graph/import/proto_text.h"

namespace partita {
namespace {

namespace tf = tensorflow;

constexpr std::string_view kInitSignature = "__saved_model_init_op";
constexpr std::string_view kTrainSignature = "__saved_model_train_op";

// Collects the dense tensors that make up a value, each with the number of its dtype.
void Flatten(const tf::TensorInfo& info, std::map<std::string, int>& tensors) {
  if (info.has_name()) tensors[info.name()] = info.dtype();
  if (info.has_coo_sparse()) {
    tensors[info.coo_sparse().values_tensor_name()] = info.dtype();
    tensors[info.coo_sparse().indices_tensor_name()] = tf::DT_INT64;
    tensors[info.coo_sparse().dense_shape_tensor_name()] = tf::DT_INT64;
  }
  for (const tf::TensorInfo& component : info.composite_tensor().components())
    Flatten(component, tensors);
}

std::map<std::string, int> TensorsOf(
    const google::protobuf::Map<std::string, tf::TensorInfo>& infos) {
  std::map<std::string, int> tensors;
  for (const auto& [name, info] : infos) Flatten(info, tensors);
  return tensors;
}

// An unknown dtype breaks only this signature, so it is left for the linker to report.
EntryPoint ImportSignature(std::string_view name, const tf::SignatureDef& proto) {
  EntryPoint entry{.description = absl::StrCat("signature '", name, "'")};
  for (const auto& [tensor, number] : TensorsOf(proto.inputs())) {
    entry.subgraph.feeds.push_back(tensor);
    entry.feed_types.push_back(DecodeDType(number).value_or(DType::kInvalid));
  }
  const bool names_nodes = IsOpSignature(name);
  for (const auto& [tensor, number] : TensorsOf(proto.outputs()))
    (names_nodes ? entry.subgraph.targets : entry.subgraph.fetches).push_back(tensor);
  return entry;
}

// A model may name its initialiser in several ways, and the first one found is used.
std::vector<std::string> FindInitOps(const tf::MetaGraphDef& proto) {
  std::vector<std::string> ops;
  if (const auto init = proto.signature_def().find(kInitSignature);
      init != proto.signature_def().end()) {
    for (const auto& [node, number] : TensorsOf(init->second.outputs())) ops.push_back(node);
  }
  for (const char* name : {"saved_model_main_op", "legacy_init_op"}) {
    const auto collection = proto.collection_def().find(name);
    if (!ops.empty() || collection == proto.collection_def().end()) continue;
    ops.assign(collection->second.node_list().value().begin(),
               collection->second.node_list().value().end());
  }
  return ops;
}

LoadingOps ImportLoading(const tf::MetaGraphDef& proto) {
  LoadingOps loading{.restore_op = proto.saver_def().restore_op_name(),
                     .prefix_tensor = proto.saver_def().filename_tensor_name(),
                     .init_ops = FindInitOps(proto)};
  for (const tf::AssetFileDef& asset : proto.asset_file_def())
    loading.assets[asset.tensor_info().name()] = asset.filename();
  const auto older = proto.collection_def().find("saved_model_assets");
  if (!loading.assets.empty() || older == proto.collection_def().end()) return loading;
  for (const google::protobuf::Any& packed : older->second.any_list().value()) {
    if (tf::AssetFileDef asset; packed.UnpackTo(&asset))
      loading.assets[asset.tensor_info().name()] = asset.filename();
  }
  return loading;
}

void ImportSignatures(const tf::MetaGraphDef& proto, Model& model) {
  const std::map signatures(proto.signature_def().begin(), proto.signature_def().end());
  for (const auto& [name, signature] : signatures) {
    model.signatures[name] = signature.SerializeAsString();
    if (name == kInitSignature) continue;
    model.entry_points.push_back(ImportSignature(name, signature));
  }
  model.loading = ImportLoading(proto);
  EntryPoint loading{.description = "loading", .subgraph = {.targets = model.loading.init_ops}};
  if (!model.loading.restore_op.empty())
    loading.subgraph.targets.push_back(model.loading.restore_op);
  if (!model.entry_points.empty() && !loading.subgraph.targets.empty())
    model.entry_points.insert(model.entry_points.begin(), std::move(loading));
}

// Protobuf messages often parse as one another. Only a real GraphDef has nodes that all have both a
// name and an op.
bool HasNodes(const tf::GraphDef& graph) {
  const auto is_node = [](const tf::NodeDef& node) {
    return !node.name().empty() && !node.op().empty();
  };
  return !graph.node().empty() && std::ranges::all_of(graph.node(), is_node);
}

// Parses any of the four kinds of message, and wraps it in a SavedModel.
absl::StatusOr<tf::SavedModel> Parse(std::string_view content, Encoding encoding) {
  absl::Status syntax;
  const auto parses_as = [&](google::protobuf::Message& message) {
    if (encoding == Encoding::kBinary) return message.ParseFromString(content);
    const absl::Status status = ParseProtoText(content, UnknownFields::kSkip, message);
    syntax.Update(status);
    return status.ok();
  };
  tf::SavedModel model;
  if (parses_as(model) && !model.meta_graphs().empty() &&
      HasNodes(model.meta_graphs(0).graph_def()))
    return model;
  model.Clear();
  tf::MetaGraphDef& meta_graph = *model.add_meta_graphs();
  if (parses_as(meta_graph) && HasNodes(meta_graph.graph_def())) return model;
  meta_graph.Clear();
  tf::GraphDef& graph = *meta_graph.mutable_graph_def();
  if (parses_as(graph) && HasNodes(graph)) return model;
  graph.Clear();
  tf::FunctionDefLibrary& library = *graph.mutable_library();
  if (parses_as(library) && !library.function().empty() && library.function(0).has_signature())
    return model;
  return InvalidArgument("it is not a SavedModel, MetaGraphDef, GraphDef or FunctionDefLibrary",
                         syntax.ok() ? "" : ": ", syntax.message());
}

}  // namespace

bool IsOpSignature(std::string_view name) {
  return name == kInitSignature || name == kTrainSignature;
}

absl::StatusOr<std::vector<Model>> ImportModels(std::string_view content, Encoding encoding,
                                                Allocator& allocator) {
  ASSIGN_OR_RETURN(tf::SavedModel proto, Parse(content, encoding));
  std::vector<Model> models;
  for (tf::MetaGraphDef& meta_graph : *proto.mutable_meta_graphs()) {
    Model& model = models.emplace_back();
    const auto& tags = meta_graph.meta_info_def().tags();
    model.tags.assign(tags.begin(), tags.end());
    ImportSignatures(meta_graph, model);
    ASSIGN_OR_RETURN(ImportedGraph graph,
                     ImportGraph(std::move(*meta_graph.mutable_graph_def()), allocator));
    RETURN_IF_ERROR(model.graph.Append(std::move(graph.nodes)));
    model.functions = std::move(graph.functions);
  }
  return models;
}

}  // namespace partita
