#ifndef PARTITA_SERVER_MODELS_MODEL_VERSION_H_
#define PARTITA_SERVER_MODELS_MODEL_VERSION_H_

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>

#include "server/models/servable/servable.h"
#include "server/models/servable/version_files.h"

namespace partita {

// Why a model's folders are being looked at.
enum class Trigger : uint8_t {
  // A copy may be under way, so files must first stay as they are for a moment.
  kPoll,
  // The daemon is starting, or someone has asked and waits for the answer.
  kRequest,
  // The same, for a new configuration. What was refused is tried again.
  kNewConfig,
};

// For what was refused, while its files stay the same.
struct RetryPolicy {
  // When the next try is due.
  std::chrono::steady_clock::time_point After(int failures) const;

  // Negative: no limit.
  int max_retries = 5;
  std::chrono::microseconds interval = std::chrono::minutes(1);
};

// One numbered version of a model: what is served under that number, and when the files in its
// folder should be loaded. Copies share the servable.
class ModelVersion {
 public:
  using Clock = std::chrono::steady_clock;
  using Loader = absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Servable>>()>;

  // Notes what the folder has now, and says whether Examine should run.
  bool CheckFolder(const std::filesystem::path& folder, Trigger trigger);
  // Loads the files, unless they are those being served or seem to be of two exports. If that
  // fails, the servable stays.
  void TryLoad(bool is_durable, const RetryPolicy& retries, Loader load);
  // For a poll that finds no folder. True until the folder has been away for a moment.
  bool MayComeBack();
  // For a version that the policy no longer asks for. It keeps its servable.
  void StopWaiting() { is_waiting_ = false; }
  void Unload();

  // Null unless it is available.
  const std::shared_ptr<const Servable>& servable() const { return servable_; }
  // Why the files in its folder are not those being served.
  const absl::Status& problem() const { return problem_; }
  // Set while it waits to see whether the files change.
  std::optional<Clock::time_point> next_check() const {
    return is_waiting_ ? std::optional(due_) : std::nullopt;
  }
  // Whether calls still use a servable that has been unloaded.
  bool is_unloading() const { return !unloaded_.expired(); }
  // Whether its weights are not those of its fingerprint, which TensorFlow Serving allows.
  bool has_other_weights() const { return loaded_content_.HasFingerprintOfOtherCheckpoint(); }

 private:
  absl::Status TryFiles(bool is_durable, Loader load);
  absl::Status CheckFingerprint(const VersionContent& content);
  absl::Status CheckReplacement(const VersionContent& content, bool is_durable);
  absl::Status WaitUntil(Clock::time_point time, std::string_view reason);

  std::shared_ptr<const Servable> servable_;
  std::weak_ptr<const Servable> unloaded_;
  // Of the files that the servable came from.
  FolderStamp loaded_stamp_;
  VersionContent loaded_content_;

  // What the latest look has found, and since when. The path is empty if there was no folder.
  std::filesystem::path folder_;
  FolderStamp stamp_;
  Clock::time_point changed_;
  // When those files are next examined.
  Clock::time_point due_ = Clock::time_point::max();
  bool is_waiting_ = false;
  absl::Status problem_;
  int failures_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_MODEL_VERSION_H_
