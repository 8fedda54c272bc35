#ifndef PARTITA_SERVER_MODELS_SERVABLE_MODEL_STATE_H_
#define PARTITA_SERVER_MODELS_SERVABLE_MODEL_STATE_H_

#include <mutex>
#include <string>
#include <vector>

#include "server/models/servable/version_files.h"
#include "server/runtime/callable.h"

namespace partita {

// Returns the name of one model's realm, which starts with `realm`.
std::string RealmOfModel(std::string_view realm, const std::string& name);

// Initialises the resources of one version of a model, by running its restore and init ops. A
// marker variable records that durable or replicated state has been initialised, so that it is not
// overwritten. Thread-safe.
class ModelState {
 public:
  // A linked restore or init op, and the file paths that it is fed.
  struct Step {
    Module module;
    std::vector<Tensor> paths;
  };
  struct Source {
    Step restore;
    Step init;
    // These describe the files that the steps come from. The folder is given only if the state may
    // be set up after the load or outlast it, and it must then still hold the same model.
    std::filesystem::path folder;
    uint32_t checksum = 0;
    const FileAccess* files = nullptr;
  };

  // Returns the error for a durable version whose graph or checkpoint has been replaced.
  static absl::Status StartedFromOtherFiles();

  ModelState(Runtime& runtime, const Resolver& resolver, const std::string& model, bool is_durable,
             Source source);
  ModelState(const ModelState&) = delete;
  ModelState& operator=(const ModelState&) = delete;
  ~ModelState();

  // Initialises state that belongs to this daemon alone. What a durable version has stored is kept.
  absl::Status SetUp(const Cancellation& cancellation) const;
  // Whether the marker says that the state is initialised. Fails if that was done from other files.
  absl::StatusOr<bool> IsMarked(const CallContext& context) const;
  // Call this before each call on state that has one owner among replicas. If this replica is not
  // the owner, it fails as the call would. Otherwise it initialises the state if necessary.
  absl::Status EnsureOwned(const CallContext& context) const;

 private:
  absl::Status Run(const Step& step, const CallContext& context) const;
  absl::Status Restore(const CallContext& context) const;
  absl::Status RestoreUnlessMarked(const CallContext& context) const;

  Runtime& runtime_;
  const Resolver& resolver_;
  const bool is_durable_;
  const Source source_;
  // The hashes of the source's folder, from when the version was loaded.
  const std::optional<VersionContent> content_;
  // The marker: a variable that holds the checksum once the state is initialised. For a version
  // that is not durable, it is in a group that is never stored, and so is lost with that group.
  const Resolver mark_resolver_;
  const std::string mark_;
  mutable std::mutex mutex_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_MODEL_STATE_H_
