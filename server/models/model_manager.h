#ifndef PARTITA_SERVER_MODELS_MODEL_MANAGER_H_
#define PARTITA_SERVER_MODELS_MODEL_MANAGER_H_

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "server/models/config/model_store.h"
#include "server/models/config/store_follower.h"
#include "server/models/list_retry.h"
#include "server/models/served_model.h"

namespace partita {

// Owns the models that the daemon serves. A background thread watches their folders, the
// configuration file and the changes that other replicas make. After the start, each change to the
// list is atomic: all its models are loaded before any is switched. Thread-safe.
class ModelManager {
 public:
  struct Options {
    ServingOptions serving;
    // If there is a configuration file, it has the list of models, and `models` only says in which
    // folders models may be kept.
    std::string config_file;
    std::vector<ModelConfig> models;
    // The names of the models that are durable, whichever list they come in.
    std::set<std::string> durable_models;
    // The intervals between polls. Zero means that the folders or the file are read only once.
    std::chrono::milliseconds folder_poll = std::chrono::seconds(1);
    std::chrono::milliseconds config_poll{0};
    // How many models of a list load at once.
    int load_threads = 1;
    // Called after versions may have been loaded or unloaded.
    std::function<void()> tidy = [] {};
  };

  // The caller that asks for a change.
  struct Requester {
    // Cancelling ends the wait for other replicas, but does not undo the change.
    const Cancellation& cancellation;
    // If this is set, only models within the ModelRoots may be loaded.
    bool is_confined = false;
  };

  // Returns once it has tried to load each model. Only an invalid list is an error, since a model's
  // files may arrive later.
  static absl::StatusOr<std::unique_ptr<ModelManager>> Start(Runtime& runtime, Options options);
  ~ModelManager();

  const InferenceOptions& inference_options() const { return options_.serving.inference; }

  // See ModelList for these four. Each returns once its change is stored and every replica serves
  // it. If some replica cannot, the request fails and the list stays as it was.
  absl::Status Reload(const serving::ModelServerConfig& proto, const Requester& requester);
  absl::Status Add(ModelConfig config, const Requester& requester);
  absl::Status SetVersions(const std::string& name, const std::set<int64_t>& versions,
                           const std::map<std::string, int64_t>& labels,
                           const Requester& requester);
  absl::Status Remove(const std::string& name, bool forgets_state, Redirect* redirect,
                      const Requester& requester);

  // Returns null if there is no such model. It also finds a model that was removed recently, all of
  // whose versions have ended.
  std::shared_ptr<const ServedModel> Find(std::string_view name) const;
  std::vector<ServedModel::Report> Describe() const;

  // Returns the name of some model that has no available version. The daemon is ready while there
  // is no such model.
  std::optional<std::string> FindUnavailable() const;
  // Replaces the observer, which runs at once and then whenever readiness may have changed. It runs
  // on one thread at a time, and may call only the const methods.
  void Observe(std::function<void()> observer);

 private:
  using Clock = std::chrono::steady_clock;
  using Models = std::map<std::string, std::shared_ptr<ServedModel>, std::less<>>;
  using ListEdit = absl::FunctionRef<absl::Status(ModelList&)>;

  // An edit that is stored, and in force on this replica.
  struct Stored {
    int64_t version = 0;
    ModelEditChanges changes;
    ModelEdits before;
  };

  ModelManager(Runtime& runtime, Options options)
      : runtime_(runtime), options_(std::move(options)) {}

  void LoadAll();
  // Runs `work` on the numbers below `count`, on as many threads as may load.
  void InParallel(size_t count, absl::FunctionRef<void(size_t)> work) const;
  void Notify();

  // These are in model_requests.cc. Edit returns whether the list has changed.
  absl::StatusOr<bool> Edit(ListEdit edit, bool outlasts_start, const Requester& requester);
  absl::StatusOr<Stored> EditHere(ListEdit edit, bool outlasts_start, bool is_confined);
  absl::Status Undo(const Stored& stored, const Cancellation& cancellation);
  absl::Status CheckRoots(const ModelList& before, const ModelList& next) const;

  // These need `update_mutex_`. ChangedBy returns the models that the list adds or changes.
  ModelConfigs ChangedBy(const ModelList& next) const;
  // A two-phase switch: loads all that the list needs, runs `store`, and only then changes what is
  // served.
  absl::Status Switch(ModelList next, absl::FunctionRef<absl::Status()> store);

  // These are in model_watcher.cc. ReadConfig returns nothing if the file has not changed.
  absl::StatusOr<std::optional<ModelConfigs>> ReadConfig();
  void Watch();
  void PollConfig();
  void PollFolders(bool all);
  // These need `update_mutex_`.
  absl::Status TrySwitch(const ModelList& next, ListRetry& retry, std::string_view source);
  void FollowConfig();
  void FollowStore();

  Runtime& runtime_;
  const Options options_;
  Cancellation lifetime_;
  // Only the watcher uses these, once it has started.
  std::optional<std::string> last_config_;
  absl::Status config_problem_;

  // Held while models are changed, and before the other mutexes.
  std::mutex update_mutex_;
  ModelList list_;
  // The list that the file asks for, while it cannot be served yet.
  std::optional<ModelConfigs> pending_config_;
  ListRetry config_retry_;
  ListRetry store_retry_;
  std::optional<StoreFollower> follower_;

  std::mutex observer_mutex_;
  std::function<void()> observer_ = [] {};

  // The holder of `update_mutex_` may read the models without it.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Models models_;
  // Recently removed models, the latest first.
  std::deque<Models::value_type> removed_;
  // When the watcher should next read the store.
  Clock::time_point store_due_ = Clock::time_point::max();

  // This is declared after the members that its callback uses, so that it is destroyed first.
  std::unique_ptr<ModelStore> store_;
  std::thread watcher_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_MODEL_MANAGER_H_
