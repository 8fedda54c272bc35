#ifndef PARTITA_SERVER_MODELS_MODEL_MANAGER_H_
#define PARTITA_SERVER_MODELS_MODEL_MANAGER_H_

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "server/models/served_model.h"

namespace partita {

// The models that the daemon serves. It watches their folders and the configuration file.
// Thread-safe.
class ModelManager {
 public:
  struct Options {
    ServingOptions serving;
    // If there is a file, it has the list of models.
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

  // Returns once each model has been tried. Only a bad list fails: a model may come later.
  static absl::StatusOr<std::unique_ptr<ModelManager>> Start(Runtime& runtime, Options options);
  ~ModelManager();

  const InferenceOptions& inference_options() const { return options_.serving.inference; }

  // Replaces the list, which does not include the models that Add brought. It takes effect even
  // if it fails, for want of a version.
  absl::Status Configure(std::vector<ModelConfig> configs);
  absl::Status Configure(const serving::ModelServerConfig& proto);
  // Fails, and adds nothing, unless some version is then available.
  absl::Status Add(ModelConfig config);
  absl::Status Remove(const std::string& name, bool forgets_state, Referral* referral);

  absl::StatusOr<std::shared_ptr<const ServedModel>> Find(std::string_view name) const;
  std::vector<ServedModel::Report> Describe() const;

  // The name of some model that has no version available. The daemon is ready while there is none.
  std::optional<std::string> FindUnavailable() const;
  // Replaces the observer, which runs now and whenever that may have changed. It runs on one
  // thread at a time, and may call only the const methods.
  void Observe(std::function<void()> observer);

 private:
  struct Entry {
    std::shared_ptr<ServedModel> model;
    bool is_listed = false;
  };

  ModelManager(Runtime& runtime, Options options)
      : runtime_(runtime), options_(std::move(options)) {}

  // Nothing if the file is as it was.
  absl::StatusOr<std::optional<std::vector<ModelConfig>>> ReadConfig();
  void PollConfig();
  void PollFolders();
  void Watch();
  void Notify();

  Runtime& runtime_;
  const Options options_;
  Cancellation lifetime_;
  // Only the watcher uses these, once it has started.
  std::optional<std::string> last_config_;
  absl::Status config_problem_;

  // Held while models are updated, and before the other.
  std::mutex update_mutex_;
  std::mutex observer_mutex_;
  std::function<void()> observer_ = [] {};
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Entry, std::less<>> models_;
  std::thread watcher_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_MODEL_MANAGER_H_
