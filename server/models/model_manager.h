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

// The models that the daemon serves. It follows their folders, the configuration file and what
// other replicas change. Once it has started, its list changes wholly or not at all. Thread-safe.
class ModelManager {
 public:
  struct Options {
    ServingOptions serving;
    // If there is a file, it has the list of models, and `models` only tells where models are kept.
    std::string config_file;
    std::vector<ModelConfig> models;
    // The names of those that are durable, whichever list they come in.
    std::set<std::string> durable_models;
    // Zero: only once.
    std::chrono::milliseconds folder_poll = std::chrono::seconds(1);
    std::chrono::milliseconds config_poll{0};
    // How many models of a list load at once.
    int load_threads = 1;
    // Runs after versions may have come or gone.
    std::function<void()> tidy = [] {};
  };

  // Who asks for a change.
  struct Requester {
    // Ends the wait for other replicas, but not the change.
    const Cancellation& cancellation;
    // If so, only models within the ModelRoots may be loaded.
    bool is_confined = false;
  };

  // Returns once each model has been tried. Only a bad list fails: a model may come later.
  static absl::StatusOr<std::unique_ptr<ModelManager>> Start(Runtime& runtime, Options options);
  ~ModelManager();

  const InferenceOptions& inference_options() const { return options_.serving.inference; }

  // See ModelList for these four. Each returns once its change is stored and every replica serves
  // it. If one cannot, it fails and the list is as it was.
  absl::Status Reload(const serving::ModelServerConfig& proto, const Requester& requester);
  absl::Status Add(ModelConfig config, const Requester& requester);
  absl::Status SetVersions(const std::string& name, const std::set<int64_t>& versions,
                           const std::map<std::string, int64_t>& labels,
                           const Requester& requester);
  absl::Status Remove(const std::string& name, bool forgets_state, Redirect* redirect,
                      const Requester& requester);

  // It also finds a model that was removed lately, all of whose versions have ended. Null if there
  // is none.
  std::shared_ptr<const ServedModel> Find(std::string_view name) const;
  std::vector<ServedModel::Report> Describe() const;

  // The name of some model that has no version available. The daemon is ready while there is none.
  std::optional<std::string> FindUnavailable() const;
  // Replaces the observer, which runs now and whenever that may have changed. It runs on one
  // thread at a time, and may call only the const methods.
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

  // In model_requests.cc. The first gives whether the list has changed.
  absl::StatusOr<bool> Edit(ListEdit edit, bool outlasts_start, const Requester& requester);
  absl::StatusOr<Stored> EditHere(ListEdit edit, bool outlasts_start, bool is_confined);
  absl::Status Undo(const Stored& stored, const Cancellation& cancellation);
  absl::Status CheckRoots(const ModelList& before, const ModelList& next) const;

  // These need `update_mutex_`. The first gives the models that the list adds or changes.
  ModelConfigs ChangedBy(const ModelList& next) const;
  // Loads all that the list needs, runs `store`, and only then changes anything.
  absl::Status Switch(ModelList next, absl::FunctionRef<absl::Status()> store);

  // In model_watcher.cc. The first gives nothing if the file is as it was.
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
  // What the file says, while that cannot be served.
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
  // The latest first.
  std::deque<Models::value_type> removed_;
  // When the watcher should next read the store.
  Clock::time_point store_due_ = Clock::time_point::max();

  // After what its callback uses.
  std::unique_ptr<ModelStore> store_;
  std::thread watcher_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_MODEL_MANAGER_H_
