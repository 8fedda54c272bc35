#ifndef PARTITA_SERVER_MODELS_SERVABLE_SERVABLE_H_
#define PARTITA_SERVER_MODELS_SERVABLE_SERVABLE_H_

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/link/model_file.h"
#include "server/models/config/model_config.h"
#include "server/models/servable/batcher.h"
#include "server/models/servable/model_files.h"
#include "server/models/servable/model_state.h"
#include "server/models/servable/signature.h"
#include "server/models/servable/skipped_nodes.h"

namespace partita {

// The options of one call of a signature, and the timings that it reports for the metrics.
struct InferenceCall {
  CallContext context;
  // A warm-up call compiles plans, and commits nothing.
  bool is_warm_up = false;

  Batcher::CallState batching;
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds run_time{0};
};

// One loaded version of a SavedModel, with its own compiled signatures and its own resources.
// Thread-safe.
class Servable {
 public:
  struct Options {
    std::set<std::string> tags = {"serve"};
    std::optional<BatchingOptions> batching;
    // Whether each version is batched as its own batching_params.pbtxt says, or else not at all.
    bool reads_batching_files = false;
    std::function<void()> will_wait = [] {};
    Warn inform = [](std::string_view) {};
  };

  using OutputSink = absl::FunctionRef<absl::Status(const NamedTensors&)>;

  // Checks, restores and initialises a version. A signature that cannot run gets a
  // Signature::problem, and fails the load only if it is the default or no other can run. An error
  // lists every cause. The runtime and the options must outlive the servable.
  static absl::StatusOr<std::shared_ptr<Servable>> Load(Runtime& runtime, const Options& options,
                                                        const ModelConfig& config, int64_t version,
                                                        const std::filesystem::path& folder,
                                                        const Cancellation& cancellation);
  // Erases what every durable version of a model has stored.
  static absl::Status Forget(Runtime& runtime, const std::string& name, Redirect* redirect);

  Servable(const Servable&) = delete;
  Servable& operator=(const Servable&) = delete;
  ~Servable();

  const std::string& name() const { return name_; }
  int64_t version() const { return version_; }
  const std::filesystem::path& folder() const { return folder_; }
  Allocator& allocator() const { return runtime_.allocator(); }
  const std::map<std::string, Signature, std::less<>>& signatures() const { return signatures_; }
  const std::map<std::string, std::string>& signature_defs() const { return model_.signatures; }

  // Call this once the version is served. Until then, destroying a durable version erases any state
  // that it was the first to store, so an abandoned load does not tie its number to these files.
  void KeepState() const { keeps_state_ = is_durable_; }

  // An empty name means the default.
  absl::StatusOr<const Signature*> FindSignature(std::string_view name) const;

  // Runs a signature. An empty filter means all outputs. The sink gets them before the call
  // commits.
  absl::Status Run(const Signature& signature, const NamedTensors& inputs,
                   const std::set<std::string>& filter, InferenceCall& inference,
                   OutputSink sink) const;

 private:
  friend class ServableLoader;

  // A signature that is compiled for some or all of its outputs.
  struct Entry {
    std::shared_ptr<const Callable> function;
    std::vector<std::string> outputs;
    // Null without batching.
    std::unique_ptr<Batcher> batcher;
  };

  Servable(Runtime& runtime, const Options& options, const ModelConfig& config, int64_t version,
           const std::filesystem::path& folder);

  absl::StatusOr<std::shared_ptr<Entry>> MakeEntry(const Signature& signature,
                                                   const std::set<std::string>& filter) const;
  absl::StatusOr<std::shared_ptr<Entry>> EntryFor(const Signature& signature,
                                                  const std::set<std::string>& filter) const;
  absl::Status WarmUp(const Entry& entry, std::span<const Tensor> args, const CallContext& context,
                      Callable::ResultSink sink) const;

  Runtime& runtime_;
  const Options& options_;
  const std::string name_;
  const int64_t version_;
  const bool is_durable_;
  const std::filesystem::path folder_;
  const ModelFiles files_;
  const Resolver resolver_;

  // These are set during loading, and never change afterwards.
  Model model_;
  SkippedNodes skipped_{model_.graph, allocator()};
  std::optional<BatchingOptions> batching_;
  std::map<std::string, Signature, std::less<>> signatures_;
  // The entry for all outputs of each signature that has no problem.
  std::map<const Signature*, std::shared_ptr<Entry>> whole_;
  // Null unless this is a replica and the version is durable or changes its state, which then has
  // one owner.
  std::unique_ptr<const ModelState> owned_state_;

  mutable std::atomic<bool> keeps_state_ = is_durable_;

  mutable std::mutex mutex_;
  mutable LruCache<std::shared_ptr<Entry>> filtered_{32};
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_SERVABLE_H_
