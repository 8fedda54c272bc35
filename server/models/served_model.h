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

#include "server/models/inference.h"

namespace partita {

struct ServingOptions {
  Servable::Options loading;
  InferenceOptions inference;
  // Zero: no warm-up.
  int warm_up_iterations = 1;
  // For a refused version whose files stay the same.
  int max_retries = 5;
  std::chrono::microseconds retry_interval = std::chrono::minutes(1);
  bool allows_labels_of_unavailable_versions = false;
  Warn warn = [](std::string_view) {};
};

enum class VersionState : uint8_t { kLoading, kAvailable, kUnloading, kEnded };

// With neither, the highest version that is available.
struct VersionChoice {
  std::optional<int64_t> number;
  std::optional<std::string> label;
};

// The versions of one model. Thread-safe, but only one thread at a time may update it.
class ServedModel {
 public:
  struct VersionReport {
    // loading, available, unloading, ended or refused.
    std::string_view StateName() const;

    int64_t number = 0;
    VersionState state = VersionState::kEnded;
    // Why it was refused.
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

  // All three must outlive it. Cancelling stops a load.
  ServedModel(Runtime& runtime, const ServingOptions& options, const Cancellation& lifetime)
      : runtime_(runtime), options_(options), lifetime_(lifetime) {}

  // Loads what the configuration asks for, then moves the labels, and only then unloads the rest.
  // Fails if some of what it asks for is not available.
  absl::Status Update(ModelConfig config);
  // The same, with the latest configuration.
  absl::Status Refresh() { return Update(wanted_); }

  absl::StatusOr<std::shared_ptr<const Servable>> Find(const VersionChoice& choice) const;
  Report Describe() const;

 private:
  struct Version {
    std::shared_ptr<const Servable> servable;
    // Lasts while calls still use a version that has been unloaded.
    std::weak_ptr<const Servable> leaving;
    bool is_loading = false;
    bool is_durable = false;
    // Of the latest attempt to load it.
    absl::Status problem;
    FolderStamp stamp;
    int failures = 0;
    std::chrono::steady_clock::time_point attempt;
  };

  bool ShouldLoad(const Version& version, const FolderStamp& stamp) const;
  absl::StatusOr<std::shared_ptr<const Servable>> Load(int64_t number,
                                                       const std::filesystem::path& folder,
                                                       const FolderStamp& stamp) const;
  // Succeeds if the version is then available.
  absl::Status Provide(int64_t number, const std::filesystem::path& folder);
  absl::Status MoveLabels();
  void UnloadAllBut(std::set<int64_t> kept);
  // Logs those that the last update did not have.
  void Remark(const std::vector<std::string>& remarks);

  Runtime& runtime_;
  const ServingOptions& options_;
  const Cancellation& lifetime_;
  std::set<std::string> remarks_;

  // The updating thread reads these three without the mutex.
  mutable std::mutex mutex_;
  ModelConfig wanted_;
  std::map<std::string, int64_t> labels_;
  std::map<int64_t, Version, std::greater<>> versions_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_SERVED_MODEL_H_
