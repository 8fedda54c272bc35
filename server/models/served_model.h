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
  // Zero means no warm-up.
  int warm_up_iterations = 1;
  RetryPolicy retries;
  bool allows_labels_of_unavailable_versions = false;
  Warn warn = [](std::string_view) {};
};

// Loads one version and warms it up. An error lists every reason to refuse it.
absl::StatusOr<std::shared_ptr<const Servable>> LoadVersion(
    Runtime& runtime, const ServingOptions& options, const ModelConfig& config, int64_t number,
    const std::filesystem::path& folder, const Cancellation& cancellation);

enum class VersionState : uint8_t { kLoading, kAvailable, kUnloading, kEnded };

// The version that a request asks for. With neither member set, it is the highest version that the
// policy has chosen.
struct VersionChoice {
  std::optional<int64_t> number;
  std::optional<std::string> label;
};

// NOT_FOUND, in the words that TensorFlow Serving's clients look for.
absl::Status ServableNotFound(std::string_view model, std::optional<int64_t> version,
                              std::string_view reason);

// The versions of one model, with its version policy and labels. A change has two phases: Prepare
// loads versions into a copy of the state, and Commit switches to that copy. Thread-safe, but only
// one thread at a time may change the model, and none between another's Prepare and Commit.
class ServedModel {
 public:
  struct VersionReport {
    // Returns "loading", "available", "unloading", "ended" or "refused".
    std::string_view StateName() const;

    int64_t number = 0;
    VersionState state = VersionState::kEnded;
    // Why the version was refused or, if it is available, why the newer files in its folder were.
    absl::Status problem;
    // Null unless the version is available.
    std::shared_ptr<const Servable> servable;
  };

  struct Report {
    // Its labels are those that are in force.
    ModelConfig config;
    // The highest version comes first.
    std::vector<VersionReport> versions;
  };

  struct State {
    ModelConfig config;
    std::map<int64_t, ModelVersion, std::greater<>> versions;
    // The available versions that the policy has chosen. Others are loaded only for their labels.
    std::set<int64_t> chosen;
    std::map<std::string, int64_t> labels;
    // Problems other than refused versions. Each is logged when it first appears.
    std::set<std::string> warnings;
  };

  // The state that the model would have under some configuration. Dropping a draft changes nothing.
  struct Draft {
    State state;
    // Set if that configuration asks for something that is not available.
    absl::Status unavailable;
    // Set if a version goes on serving files that have been replaced.
    absl::Status stale;
  };

  // All three arguments must outlive the model. Cancelling `lifetime` stops a load.
  ServedModel(Runtime& runtime, const ServingOptions& options, const Cancellation& lifetime)
      : runtime_(runtime), options_(options), lifetime_(lifetime) {}

  // Loads what the configuration asks for, beside what is being served.
  Draft Prepare(ModelConfig config, Trigger trigger);
  // Switches the versions and the labels in one step, and logs what has changed.
  void Commit(Draft draft);
  // Runs Prepare and Commit under the present configuration, and returns the draft's `stale`.
  absl::Status Refresh(Trigger trigger);
  // Unloads every version.
  void Retire();

  // Only the thread that changes the model may call this.
  const ModelConfig& config() const { return state_.config; }
  // Returns the earliest time at which a version wants its files checked again, if any does.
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
