#ifndef PARTITA_SERVER_MODELS_SERVED_MODEL_H_
#define PARTITA_SERVER_MODELS_SERVED_MODEL_H_

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/models/model_version.h"
#include "server/models/servable/inference.h"

namespace partita {

struct ServingOptions {
  Servable::Options loading;
  InferenceOptions inference;
  // Zero: no warm-up.
  int warm_up_iterations = 1;
  RetryPolicy retries;
  bool allows_labels_of_unavailable_versions = false;
  Warn warn = [](std::string_view) {};
};

// Loads and warms one version, or gives every reason to refuse it.
absl::StatusOr<std::shared_ptr<const Servable>> LoadVersion(
    Runtime& runtime, const ServingOptions& options, const ModelConfig& config, int64_t number,
    const std::filesystem::path& folder, const Cancellation& cancellation);

enum class VersionState : uint8_t { kLoading, kAvailable, kUnloading, kEnded };

// With neither, the highest version that the policy has chosen.
struct VersionChoice {
  std::optional<int64_t> number;
  std::optional<std::string> label;
};

// NOT_FOUND, in the words that TensorFlow Serving's clients look for.
absl::Status ServableNotFound(std::string_view model, std::optional<int64_t> version,
                              std::string_view reason);

// The versions of one model. Thread-safe, but only one thread at a time may change it, and none
// between another's Prepare and Commit.
class ServedModel {
 public:
  struct VersionReport {
    // loading, available, unloading, ended or refused.
    std::string_view StateName() const;

    int64_t number = 0;
    VersionState state = VersionState::kEnded;
    // Why it was refused or, if it is available, why the files that have replaced its own were.
    absl::Status problem;
    // Null unless it is available.
    std::shared_ptr<const Servable> servable;
  };

  struct Report {
    // With the labels that are in force.
    ModelConfig config;
    // The highest first.
    std::vector<VersionReport> versions;
  };

  struct State {
    ModelConfig config;
    std::map<int64_t, ModelVersion, std::greater<>> versions;
    // The available versions that the policy has chosen. Others are loaded only for their labels.
    std::set<int64_t> chosen;
    std::map<std::string, int64_t> labels;
    // What is amiss apart from refused versions. Each is logged when it first appears.
    std::set<std::string> warnings;
  };

  // What the model would be under some configuration. Dropping it leaves the model as it is.
  struct Draft {
    State state;
    // Set if that configuration asks for something that is not available.
    absl::Status unavailable;
    // Set if a version goes on serving files that have been replaced.
    absl::Status stale;
  };

  // All three must outlive it. Cancelling stops a load.
  ServedModel(Runtime& runtime, const ServingOptions& options, const Cancellation& lifetime)
      : runtime_(runtime), options_(options), lifetime_(lifetime) {}

  // Loads what the configuration asks for, beside what is being served.
  Draft Prepare(ModelConfig config, Trigger trigger);
  // Switches the versions and the labels in one step, and logs what has changed.
  void Commit(Draft draft);
  // Both, under the present configuration. Gives the draft's `stale`.
  absl::Status Refresh(Trigger trigger);
  // Ends every version.
  void Retire();

  // For the thread that changes it.
  const ModelConfig& config() const { return state_.config; }
  // Set if some version waits to see whether its files change.
  std::optional<ModelVersion::Clock::time_point> NextCheck() const;

  absl::StatusOr<std::shared_ptr<const Servable>> Find(const VersionChoice& choice) const;
  Report Describe() const;

 private:
  void ChooseVersions(const VersionFolders& folders, Trigger trigger, Draft& draft);
  absl::StatusOr<std::shared_ptr<const Servable>> Load(const ModelConfig& config, int64_t number,
                                                       const std::filesystem::path& folder);
  absl::Status MoveLabels(State& next) const;
  void LogChanges(const State& before) const;

  Runtime& runtime_;
  const ServingOptions& options_;
  const Cancellation& lifetime_;

  // The changing thread reads these without the mutex.
  mutable std::mutex mutex_;
  State state_;
  std::optional<int64_t> loading_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVED_MODEL_H_
