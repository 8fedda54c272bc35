#ifndef PARTITA_SERVER_MODELS_SERVABLE_MODEL_STATE_H_
#define PARTITA_SERVER_MODELS_SERVABLE_MODEL_STATE_H_

#include <mutex>
#include <string>
#include <vector>

#include "server/models/servable/version_files.h"
#include "server/runtime/callable.h"

namespace partita {

// A realm whose name starts with `realm`, for one model.
std::string RealmOfModel(std::string_view realm, const std::string& name);

// Gives the resources of one version of a model their first values. Thread-safe.
class ModelState {
 public:
  struct Step {
    Module module;
    std::vector<Tensor> paths;
  };
  struct Source {
    Step restore;
    Step init;
    // Of the files that the steps come from. The folder is given only if the state may be set up
    // after the load or outlast it, and must then still hold the same model.
    std::filesystem::path folder;
    uint32_t checksum = 0;
    const FileAccess* files = nullptr;
  };

  // For a durable version whose graph or checkpoint has been replaced.
  static absl::Status StartedFromOtherFiles();

  ModelState(Runtime& runtime, const Resolver& resolver, const std::string& model, bool is_durable,
             Source source);
  ModelState(const ModelState&) = delete;
  ModelState& operator=(const ModelState&) = delete;
  ~ModelState();

  // For state that is this daemon's alone. What a durable version has stored is left as it is.
  absl::Status SetUp(const Cancellation& cancellation) const;
  // Whether state that outlasts a load has been set up. It fails if that was from other files.
  absl::StatusOr<bool> IsMarked(const CallContext& context) const;
  // For state that has one owner among replicas, before each call. It fails as the call would if
  // this replica is not the owner, and otherwise sets the state up if need be.
  absl::Status EnsureOwned(const CallContext& context) const;

 private:
  absl::Status Run(const Step& step, const CallContext& context) const;
  absl::Status Restore(const CallContext& context) const;
  absl::Status RestoreUnlessMarked(const CallContext& context) const;

  Runtime& runtime_;
  const Resolver& resolver_;
  const bool is_durable_;
  const Source source_;
  // Of that folder, when the version loaded.
  const std::optional<VersionContent> content_;
  // A variable that holds the checksum once the state is set up. For a version that is not
  // durable, it is in a group that is never stored, and so goes when the group does.
  const Resolver mark_resolver_;
  const std::string mark_;
  mutable std::mutex mutex_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVABLE_MODEL_STATE_H_
