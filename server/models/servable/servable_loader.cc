// Implements Servable::Load: reads a SavedModel, compiles its signatures, and restores its state.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compat/checkpoint.pb.h"
#include "formats/checkpoint/checkpoint_reader.h"
#include "formats/io/bytes.h"
#include "formats/io/text.h"
#include "server/models/servable/batching_config.h"
#include "server/models/servable/prerequisites.h"
#include "server/models/servable/servable.h"
#include "server/state/storage/no_storage.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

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

// Returns the checkpoint's shards that hold those tensors, or slices of any tensor.
std::set<int> ShardsOf(const CheckpointReader& reader, const std::set<std::string>& names) {
  std::set<int> shards;
  for (const auto& [key, value] : reader.index()) {
    tensorflow::BundleEntryProto entry;
    if ((names.contains(key) || key.starts_with('\0')) && entry.ParseFromString(value) &&
        entry.size() > 0)
      shards.insert(entry.shard_id());
  }
  return shards;
}

// A dangling link counts as missing. Other errors are left for the file's reader to report.
absl::Status CheckExists(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error) || error ? absl::OkStatus() : NotFound(path, " is missing");
}

}  // namespace

class ServableLoader {
 public:
  ServableLoader(Servable& servable, const Cancellation& cancellation)
      : servable_(servable),
        graph_(servable.model_.graph),
        loading_(servable.model_.loading),
        skipped_(servable.skipped_),
        prefix_(servable.folder_ / "variables/variables"),
        cancellation_(cancellation) {}

  absl::Status Run() {
    RETURN_IF_ERROR(ReadModel());
    RETURN_IF_ERROR(ReadBatching());
    for (const auto& [tensor, file] : loading_.assets) {
      const absl::Status status = CheckExists(AssetPath(file));
      if (!status.ok()) skipped_.SkipTensor(tensor, status);
    }
    absl::StatusOr<Step> restore = LinkRestore();
    absl::StatusOr<Step> init = LinkUsable("initialising", loading_.init_ops, "");
    Note(restore.status());
    Note(init.status());
    if (has_checkpoint_) CheckCheckpoint(restore.ok() ? restore->module : Module());
    for (const auto& [name, bytes] : servable_.model_.signatures) {
      if (!IsOpSignature(name)) RETURN_IF_ERROR(AddSignature(name, bytes));
    }
    if (servable_.signatures_.empty()) Note(InvalidArgument("it has no signature"));
    RETURN_IF_ERROR(Verdict());
    RETURN_IF_ERROR(SetUpState({.restore = *std::move(restore),
                                .init = *std::move(init),
                                .checksum = checksum_,
                                .files = &servable_.files_}));
    LogProblems();
    return absl::OkStatus();
  }

 private:
  using Step = ModelState::Step;

  using Entry = Servable::Entry;

  // Records an error that fails the load, whichever signatures can run.
  void Note(const absl::Status& status) {
    if (!status.ok()) faults_.push_back(status);
  }

  bool CanServe() const {
    const auto chosen = servable_.signatures_.find(kDefaultSignature);
    if (chosen != servable_.signatures_.end()) return usable_.contains(&chosen->second);
    // Without a default signature, any usable one will do. But a folder whose checkpoint has not
    // been copied yet must not take over.
    return !usable_.empty() && !needs_missing_checkpoint_;
  }

  absl::Status Verdict() const {
    if (faults_.empty() && CanServe()) return absl::OkStatus();
    std::vector<absl::Status> causes = faults_;
    for (const auto& [name, signature] : servable_.signatures_) {
      if (!signature.problem.ok())
        causes.push_back(WithContext(signature.problem, "signature '", name, "'"));
    }
    const auto add = [](std::string* out, const absl::Status& cause) { *out += cause.message(); };
    std::string text = absl::StrJoin(causes, "; ", add);
    for (const std::string& cause : skipped_.causes()) {
      if (text.find(cause) == std::string::npos) absl::StrAppend(&text, "; ", cause);
    }
    return {causes.at(0).code(), text};
  }

  void LogProblems() const {
    const auto log = [&](const auto&... parts) {
      servable_.options_.inform(absl::StrCat("model '", servable_.name_, "', version ",
                                             servable_.version_, ": ", parts...));
    };
    for (const std::string& cause : skipped_.causes()) log("loading goes on, although ", cause);
    for (const auto& [name, signature] : servable_.signatures_) {
      if (!signature.problem.ok()) log(CannotRun(signature, signature.problem).message());
    }
  }

  absl::Status ReadModel() {
    std::error_code ignored;
    const fs::path binary = servable_.folder_ / "saved_model.pb";
    const fs::path text = servable_.folder_ / "saved_model.pbtxt";
    const bool is_text = !fs::exists(binary, ignored) && fs::exists(text, ignored);
    if (!is_text && !CheckExists(binary).ok()) {
      return NotFound("Could not find SavedModel .pb or .pbtxt at supplied export directory path: ",
                      servable_.folder_.string(), "; there is no saved_model.pb");
    }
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
    return NotFound("Could not find meta graph def matching supplied tags: { ",
                    absl::StrJoin(servable_.options_.tags, " "), " }, only with '",
                    absl::StrJoin(offered, "' or '"), "'; see --saved_model_tags");
  }

  absl::Status ReadBatching() {
    if (!servable_.batching_ || !servable_.options_.reads_batching_files) return absl::OkStatus();
    const fs::path path = servable_.folder_ / "batching_params.pbtxt";
    // As in TensorFlow Serving, the daemon's parameters give it only the number of threads.
    const BatchingOptions defaults{.max_running_batches = servable_.batching_->max_running_batches};
    servable_.batching_.reset();
    if (!CheckExists(path).ok()) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        servable_.batching_,
        ReadBatchingFile(path, defaults, servable_.options_.inform, BatchingPart::kQueue));
    return absl::OkStatus();
  }

  absl::Status AddSignature(const std::string& name, const std::string& bytes) {
    ASSIGN_OR_RETURN(Signature decoded,
                     DecodeSignature(name, bytes, graph_, servable_.allocator()));
    Signature& signature = servable_.signatures_[name] = std::move(decoded);
    const absl::StatusOr<std::shared_ptr<Entry>> whole = servable_.MakeEntry(signature, {});
    signature.problem = whole.ok() ? CheckPlaceholders(*(*whole)->function) : whole.status();
    if (signature.problem.ok()) {
      entries_[&signature] = servable_.whole_[&signature] = *whole;
      usable_.insert(&signature);
      return absl::OkStatus();
    }
    needs_missing_checkpoint_ |= signature.problem.message() == missing_checkpoint_.message();
    const std::shared_ptr<Entry> part = MakeUsablePart(signature);
    if (part == nullptr) return absl::OkStatus();
    entries_[&signature] = part;
    // A sparse or ragged output, which no request could ever get, is intended, and callers filter
    // it out.
    const auto is_sparse = [](const auto& output) { return output.second.tensor.empty(); };
    if (whole.ok() || std::ranges::any_of(signature.outputs, is_sparse)) usable_.insert(&signature);
    return absl::OkStatus();
  }

  // Compiles those outputs of a broken signature that an output filter can still get. Returns null
  // if there are none.
  std::shared_ptr<Entry> MakeUsablePart(const Signature& signature) const {
    if (signature.outputs.size() < 2) return nullptr;
    std::set<std::string> filter;
    for (const auto& [name, port] : signature.outputs) {
      const std::shared_ptr<Entry> entry = servable_.MakeEntry(signature, {name}).value_or(nullptr);
      if (entry != nullptr && CheckPlaceholders(*entry->function).ok()) filter.insert(name);
    }
    return filter.empty() ? nullptr : servable_.MakeEntry(signature, filter).value_or(nullptr);
  }

  std::string AssetPath(const std::string& file) const {
    // The strings are concatenated, since operator/ would drop the folder if the name starts with a
    // slash.
    return (servable_.folder_ / "assets" / "").string() + file;
  }

  // The restore step and the init step are both fed the assets' paths.
  absl::StatusOr<Step> LinkStep(std::vector<std::string> targets,
                                const std::string& prefix_tensor) {
    SubgraphSpec subgraph{.targets = std::move(targets)};
    RETURN_IF_ERROR(skipped_.Check(subgraph));
    Step step;
    for (const auto& [tensor, file] : loading_.assets) {
      if (!FindTensor(graph_, tensor).ok()) continue;
      subgraph.feeds.push_back(tensor);
      step.paths.push_back(Tensor::Scalar(AssetPath(file)));
    }
    if (!prefix_tensor.empty()) {
      subgraph.feeds.push_back(prefix_tensor);
      step.paths.push_back(Tensor::Scalar(prefix_));
    }
    ASSIGN_OR_RETURN(step.module, LinkSubgraph(graph_, subgraph,
                                               std::vector(subgraph.feeds.size(), DType::kString),
                                               servable_.model_.functions, servable_.allocator()));
    return step;
  }

  // Links the targets, and skips each part that needs a missing op or file. Any other error is the
  // model's own, and TensorFlow would refuse the model too.
  absl::StatusOr<Step> LinkUsable(std::string_view task, const std::vector<std::string>& targets,
                                  const std::string& prefix_tensor) {
    const auto needs_skipped = [](const absl::Status& status) {
      return absl::IsFailedPrecondition(status);
    };
    const auto may_skip = [&](const absl::Status& status) {
      return needs_skipped(status) || absl::IsUnimplemented(status);
    };
    absl::StatusOr<Step> step = LinkStep(targets, prefix_tensor);
    if (may_skip(step.status())) {
      std::vector<std::string> kept;
      for (const std::string& target : Ungroup(graph_, targets)) {
        const absl::Status status = LinkStep({target}, prefix_tensor).status();
        if (!may_skip(status)) {
          kept.push_back(target);
          continue;
        }
        skipped_.SkipTarget(target, needs_skipped(status) ? status : WithContext(status, task));
        // The checksum changes, so that stored state which lacks this part never passes for
        // complete.
        checksum_ = Crc32c(target, checksum_);
      }
      step = LinkStep(std::move(kept), prefix_tensor);
    }
    RETURN_IF_ERROR(WithContext(step.status(), task));
    return step;
  }

  // As in TensorFlow, nothing is restored if there is no index.
  absl::StatusOr<Step> LinkRestore() {
    if (loading_.restore_op.empty()) return LinkStep({}, "");
    missing_checkpoint_ = CheckExists(prefix_ + ".index");
    has_checkpoint_ = missing_checkpoint_.ok();
    if (has_checkpoint_)
      return LinkUsable("restoring", {loading_.restore_op}, loading_.prefix_tensor);
    // What the init ops overwrite would get nothing from a checkpoint either.
    skipped_.SkipTarget(loading_.restore_op, missing_checkpoint_,
                        FindAssigned(graph_, loading_.init_ops));
    return LinkStep({}, "");
  }

  // A checkpoint that lacks a tensor belongs to another graph, whether or not a signature needs
  // that tensor.
  void CheckCheckpoint(const Module& restore) {
    const auto note = [&](const absl::Status& status) {
      Note(WithContext(status, "the checkpoint"));
    };
    const absl::StatusOr<CheckpointReader> reader =
        CheckpointReader::Open(servable_.files_, prefix_, servable_.allocator());
    note(reader.status());
    if (!reader.ok()) return;
    checksum_ = Crc32c(ReadWholeFile(prefix_ + ".index").value_or(""), checksum_);
    std::set<std::string> names = RestoredNames(restore);
    for (const int shard : ShardsOf(*reader, names)) {
      const std::string path =
          absl::StrFormat("%s.data-%05d-of-%05d", prefix_, shard, reader->num_shards());
      note(servable_.files_.Open(path).status());
    }
    for (const std::string& name : reader->Names()) names.erase(name);
    if (!names.empty()) note(NotFound("it lacks '", absl::StrJoin(names, "', '"), "'"));
  }

  absl::Status SetUpState(ModelState::Source source) {
    const bool is_replica = servable_.runtime_.cluster() != nullptr;
    const bool has_owner = is_replica && (servable_.is_durable_ || ChangesState());
    if (has_owner || servable_.is_durable_) source.folder = servable_.folder_;
    auto state =
        std::make_unique<ModelState>(servable_.runtime_, servable_.resolver_, servable_.name_,
                                     servable_.is_durable_, std::move(source));
    // On replicas, durable state is initialised later by its owner. See ModelState::EnsureOwned.
    if (!is_replica || !servable_.is_durable_) {
      if (servable_.is_durable_)
        servable_.keeps_state_ = state->IsMarked({.cancellation = &cancellation_}).value_or(true);
      RETURN_IF_ERROR(state->SetUp(cancellation_));
      FindUnsetResources();
    }
    if (has_owner) servable_.owned_state_ = std::move(state);
    return Verdict();
  }

  bool ChangesState() const {
    return std::ranges::any_of(entries_, [](const auto& item) {
      return std::ranges::any_of(item.second->function->access_set().uses, &ResourceUse::writes);
    });
  }

  // Gives a problem to each signature that needs a variable or a table which nothing sets.
  void FindUnsetResources() {
    std::set<const Resource*> provided;
    for (const auto& [cell, state] : servable_.runtime_.store().List(
             servable_.resolver_.realm_prefix(), ResourceStore::Match::kByPrefix))
      provided.insert(cell.get());
    for (const auto& [signature, entry] : entries_) provided.merge(FindSettable(*entry->function));
    for (auto& [name, signature] : servable_.signatures_) {
      if (!entries_.contains(&signature)) continue;
      const absl::Status status = CheckResources(*entries_[&signature]->function, provided);
      if (status.ok()) continue;
      signature.problem =
          signature.problem.ok() ? status : WithContext(status, signature.problem.message());
      servable_.whole_.erase(&signature);
      usable_.erase(&signature);
    }
  }

  Servable& servable_;
  const StoredGraph& graph_;
  const LoadingOps& loading_;
  SkippedNodes& skipped_;
  const std::string prefix_;
  const Cancellation& cancellation_;
  uint32_t checksum_ = 0;
  bool has_checkpoint_ = false;
  absl::Status missing_checkpoint_;
  bool needs_missing_checkpoint_ = false;
  std::vector<absl::Status> faults_;
  // For each signature, the entry for as many of its outputs as can be computed.
  std::map<const Signature*, std::shared_ptr<Entry>> entries_;
  // The signatures that can give all the outputs that their callers could expect.
  std::set<const Signature*> usable_;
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
