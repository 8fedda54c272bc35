// Servable::Load.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compat/saved_model.pb.h"
#include "formats/bytes.h"
#include "formats/checkpoint_reader.h"
#include "formats/tensor_proto.h"
#include "formats/text.h"
#include "server/models/batching_config.h"
#include "server/models/servable.h"
#include "server/state/no_storage.h"

namespace partita {
namespace {

namespace fs = std::filesystem;
namespace tf = tensorflow;

absl::StatusOr<Signature::Port> DecodePort(const tf::TensorInfo& info) {
  if (!info.has_name()) return Signature::Port();
  Signature::Port port{.tensor = info.name()};
  ASSIGN_OR_RETURN(port.dtype, DecodeDType(info.dtype()));
  if (port.dtype == DType::kResource) return InvalidArgument("'", info.name(), "' is a handle");
  if (info.has_tensor_shape()) {
    ASSIGN_OR_RETURN(port.shape, DecodePartialShape(info.tensor_shape()));
  }
  return port;
}

absl::StatusOr<Signature> DecodeSignature(const std::string& name, const std::string& bytes,
                                          Allocator& allocator) {
  tf::SignatureDef proto;
  if (!proto.ParseFromString(bytes)) return DataLoss("it is damaged");
  Signature signature{.name = name, .method = proto.method_name()};
  for (const auto& [alias, info] : proto.inputs()) {
    ASSIGN_OR_RETURN(signature.inputs[alias], DecodePort(info));
    if (const auto fallback = proto.defaults().find(alias); fallback != proto.defaults().end()) {
      ASSIGN_OR_RETURN(signature.inputs[alias].fallback, DecodeTensor(fallback->second, allocator));
    }
  }
  for (const auto& [alias, info] : proto.outputs()) {
    ASSIGN_OR_RETURN(signature.outputs[alias], DecodePort(info));
  }
  return signature;
}

// The names that the module reads from a checkpoint.
std::set<std::string> RestoredNames(const Module& module) {
  std::set<std::string> names;
  for (const Graph& graph : module.functions) {
    for (const Node& node : graph.nodes) {
      const Tensor* listed =
          node.def().name == "RestoreV2" ? graph.ConstantOf(node.inputs[1]) : nullptr;
      if (listed == nullptr) continue;
      for (const std::string& name : listed->values<std::string>()) names.insert(name);
    }
  }
  return names;
}

}  // namespace

class ServableLoader {
 public:
  ServableLoader(Servable& servable, const Cancellation& cancellation)
      : servable_(servable),
        loading_(servable.model_.loading),
        prefix_(servable.folder_ / "variables/variables"),
        cancellation_(cancellation) {}

  absl::Status Run() {
    RETURN_IF_ERROR(ReadModel());
    RETURN_IF_ERROR(ReadBatching());
    for (const auto& [name, bytes] : servable_.model_.signatures) {
      if (!IsOpSignature(name)) Note(AddSignature(name, bytes), "signature '", name, "'");
    }
    if (servable_.signatures_.empty() && faults_.empty())
      return InvalidArgument("it has no signature");
    CheckAssets();
    absl::StatusOr<Step> restore = LinkRestore();
    absl::StatusOr<Step> init = LinkStep(loading_.init_ops, "");
    Note(restore.status(), "restoring");
    Note(init.status(), "initialising");
    if (!loading_.restore_op.empty()) CheckCheckpoint(restore.ok() ? restore->module : Module());
    RETURN_IF_ERROR(Verdict());
    return SetUpState({.restore = *std::move(restore),
                       .init = *std::move(init),
                       .checksum = checksum_,
                       .files = &servable_.files_});
  }

 private:
  using Step = ModelState::Step;

  template <typename... Context>
  void Note(const absl::Status& status, const Context&... context) {
    if (!status.ok()) faults_.push_back(WithContext(status, context...));
  }

  absl::Status Verdict() const {
    if (faults_.empty()) return absl::OkStatus();
    const auto add = [](std::string* out, const absl::Status& fault) { *out += fault.message(); };
    return {faults_[0].code(), absl::StrJoin(faults_, "; ", add)};
  }

  absl::Status ReadModel() {
    std::error_code ignored;
    const fs::path binary = servable_.folder_ / "saved_model.pb";
    const fs::path text = servable_.folder_ / "saved_model.pbtxt";
    const bool is_text = !fs::exists(binary, ignored) && fs::exists(text, ignored);
    ASSIGN_OR_RETURN(std::string content, ReadWholeFile(is_text ? text : binary));
    checksum_ = Crc32c(content);
    if (is_text) content = DecodeKnownText(std::move(content));
    absl::StatusOr<std::vector<Model>> models =
        ImportModels(content, is_text ? Encoding::kText : Encoding::kBinary, servable_.allocator());
    RETURN_IF_ERROR(WithContext(models.status(), (is_text ? text : binary).string()));
    std::vector<std::string> offered;
    for (Model& model : *models) {
      if (std::set(model.tags.begin(), model.tags.end()) == servable_.options_.tags) {
        servable_.model_ = std::move(model);
        return absl::OkStatus();
      }
      offered.push_back(absl::StrJoin(model.tags, ","));
    }
    return NotFound("it has no graph with the tags '", absl::StrJoin(servable_.options_.tags, ","),
                    "', only with '", absl::StrJoin(offered, "' or '"),
                    "'; see --saved_model_tags");
  }

  absl::Status ReadBatching() {
    if (!servable_.batching_ || !servable_.options_.reads_batching_files) return absl::OkStatus();
    std::error_code ignored;
    const fs::path path = servable_.folder_ / "batching_params.pbtxt";
    if (!fs::exists(path, ignored)) return absl::OkStatus();
    ASSIGN_OR_RETURN(servable_.batching_,
                     ReadBatchingFile(path, *servable_.batching_, servable_.options_.inform));
    return absl::OkStatus();
  }

  absl::Status AddSignature(const std::string& name, const std::string& bytes) {
    ASSIGN_OR_RETURN(Signature decoded, DecodeSignature(name, bytes, servable_.allocator()));
    const Signature& signature = servable_.signatures_[name] = std::move(decoded);
    ASSIGN_OR_RETURN(servable_.whole_[&signature], servable_.MakeEntry(signature, {}));
    return absl::OkStatus();
  }

  std::string AssetPath(const std::string& file) const {
    return servable_.folder_ / "assets" / file;
  }

  void CheckAssets() {
    std::error_code ignored;
    for (const auto& [tensor, file] : loading_.assets) {
      if (!fs::exists(AssetPath(file), ignored)) Note(NotFound("it is missing"), AssetPath(file));
    }
  }

  // Both steps get the assets' paths.
  absl::StatusOr<Step> LinkStep(std::vector<std::string> targets,
                                const std::string& prefix_tensor) {
    Cut cut{.targets = std::move(targets)};
    Step step;
    for (const auto& [tensor, file] : loading_.assets) {
      cut.feeds.push_back(tensor);
      step.paths.push_back(Tensor::Scalar(AssetPath(file)));
    }
    if (!prefix_tensor.empty()) {
      cut.feeds.push_back(prefix_tensor);
      step.paths.push_back(Tensor::Scalar(prefix_));
    }
    ASSIGN_OR_RETURN(step.module, LinkCut(servable_.model_.graph, cut,
                                          std::vector(cut.feeds.size(), DType::kString),
                                          servable_.model_.functions, servable_.allocator()));
    return step;
  }

  absl::StatusOr<Step> LinkRestore() {
    if (loading_.restore_op.empty()) return LinkStep({}, "");
    return LinkStep({loading_.restore_op}, loading_.prefix_tensor);
  }

  void CheckCheckpoint(const Module& restore) {
    const absl::StatusOr<CheckpointReader> reader =
        CheckpointReader::Open(servable_.files_, prefix_, servable_.allocator());
    Note(reader.status(), "the checkpoint");
    if (!reader.ok()) return;
    checksum_ = Crc32c(ReadWholeFile(prefix_ + ".index").value_or(""), checksum_);
    // A damaged index could claim billions.
    constexpr int kMostShardsChecked = 4096;
    for (int shard = 0; shard < std::min(reader->num_shards(), kMostShardsChecked); ++shard) {
      const std::string path =
          absl::StrFormat("%s.data-%05d-of-%05d", prefix_, shard, reader->num_shards());
      Note(servable_.files_.Open(path).status(), "the checkpoint");
    }
    std::set<std::string> missing = RestoredNames(restore);
    for (const std::string& name : reader->Names()) missing.erase(name);
    if (!missing.empty())
      Note(NotFound("it lacks '", absl::StrJoin(missing, "', '"), "'"), "the checkpoint");
  }

  absl::Status SetUpState(ModelState::Source source) {
    const bool is_replica = servable_.runtime_.cluster() != nullptr;
    auto state =
        std::make_unique<ModelState>(servable_.runtime_, servable_.resolver_, servable_.name_,
                                     servable_.is_durable_, std::move(source));
    // Only the owner could set up what replicas store.
    if (!is_replica || !servable_.is_durable_) {
      RETURN_IF_ERROR(state->SetUp(cancellation_));
      CheckVariables();
    }
    if (is_replica && (servable_.is_durable_ || ChangesState()))
      servable_.owned_state_ = std::move(state);
    return Verdict();
  }

  bool ChangesState() const {
    return std::ranges::any_of(servable_.whole_, [](const auto& item) {
      const auto& entry = item.second;
      return entry != nullptr &&
             std::ranges::any_of(entry->function->footprint().uses, &ResourceUse::writes);
    });
  }

  // Finds those that a signature reads, and that nothing sets.
  void CheckVariables() {
    std::set<const Resource*> provided;
    for (const auto& [cell, state] : servable_.runtime_.store().List(
             servable_.resolver_.realm_prefix(), ResourceStore::Match::kByPrefix))
      provided.insert(cell.get());
    std::map<const Resource*, std::string> read;
    for (const auto& [signature, entry] : servable_.whole_) {
      if (entry == nullptr) continue;
      for (const ResourceUse& use : entry->function->footprint().uses) {
        const Resource* target = TargetOf(use.handle);
        // A table starts empty.
        if (target == nullptr || use.handle.scalar<ResourceHandle>().spec != nullptr) continue;
        read[target] = use.handle.scalar<ResourceHandle>().name;
        if (use.writes) provided.insert(target);
      }
    }
    std::set<std::string> missing;
    for (const auto& [target, name] : read) {
      if (!provided.contains(target)) missing.insert(name);
    }
    if (!missing.empty())
      Note(FailedPrecondition("'", absl::StrJoin(missing, "', '"), "'"),
           "nothing sets the variables");
  }

  Servable& servable_;
  const Loading& loading_;
  const std::string prefix_;
  const Cancellation& cancellation_;
  uint32_t checksum_ = 0;
  std::vector<absl::Status> faults_;
};

absl::StatusOr<std::shared_ptr<Servable>> Servable::Load(Runtime& runtime, const Options& options,
                                                         const ModelConfig& config, int64_t version,
                                                         const fs::path& folder,
                                                         const Cancellation& cancellation) {
  if (config.is_durable && !runtime.has_storage()) return NoStorage::Refusal();
  std::shared_ptr<Servable> servable(new Servable(runtime, options, config, version, folder));
  RETURN_IF_ERROR(ServableLoader(*servable, cancellation).Run());
  return servable;
}

}  // namespace partita
