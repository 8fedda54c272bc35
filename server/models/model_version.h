#ifndef PARTITA_SERVER_MODELS_MODEL_VERSION_H_
#define PARTITA_SERVER_MODELS_MODEL_VERSION_H_

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>

#include "server/models/servable/servable.h"
#include "server/models/servable/version_files.h"

namespace partita {

// Why a model's folders are being checked.
enum class Trigger : uint8_t {
  // A periodic poll. A copy may be under way, so the files must first stay unchanged for a moment.
  kPoll,
  // The daemon is starting, or someone has asked and waits for the answer.
  kRequest,
  // Like kRequest, for a new configuration. Versions that failed to load are tried again.
  kNewConfig,
};

// How often to retry a load that has failed, while its files stay the same.
struct RetryPolicy {
  // Returns the time of the next attempt.
  std::chrono::steady_clock::time_point After(int failures) const;

  // A negative number means no limit.
  int max_retries = 5;
  std::chrono::microseconds interval = std::chrono::minutes(1);
};

// One numbered version of a model. It holds the servable for that number, and decides when the
// files in its folder should be loaded, or loaded again. Copies share the servable.
class ModelVersion {
 public:
  using Clock = std::chrono::steady_clock;
  using Loader = absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Servable>>()>;

  // Records the present state of the folder's files, and returns whether TryLoad should run.
  bool CheckFolder(const std::filesystem::path& folder, Trigger trigger);
  // Loads the files, unless they are those being served or seem to be a mix of two exports. If that
  // fails, the old servable stays.
  void TryLoad(bool is_durable, const RetryPolicy& retries, Loader load);
  // Call this when a poll finds no folder. Returns true until the folder has been missing for a
  // moment.
  bool MayComeBack();
  // Call this when the policy has stopped asking for the version. It keeps its servable.
  void StopWaiting() { is_waiting_ = false; }
  void Unload();

  // Null unless the version is available.
  const std::shared_ptr<const Servable>& servable() const { return servable_; }
  // Why the files in its folder are not those being served.
  const absl::Status& problem() const { return problem_; }
  // The time of the next check, while the version waits to see whether its files change.
  std::optional<Clock::time_point> next_check() const {
    return is_waiting_ ? std::optional(due_) : std::nullopt;
  }
  // Whether calls still use a servable that has been unloaded.
  bool is_unloading() const { return !unloaded_.expired(); }
  // Whether the checkpoint differs from the one in fingerprint.pb, which TensorFlow Serving allows.
  bool has_other_weights() const { return loaded_content_.HasFingerprintOfOtherCheckpoint(); }

 private:
  absl::Status TryFiles(bool is_durable, Loader load);
  absl::Status CheckFingerprint(const VersionContent& content);
  absl::Status CheckReplacement(const VersionContent& content, bool is_durable);
  absl::Status WaitUntil(Clock::time_point time, std::string_view reason);

  std::shared_ptr<const Servable> servable_;
  std::weak_ptr<const Servable> unloaded_;
  // These two describe the files that the servable was loaded from.
  FolderStamp loaded_stamp_;
  VersionContent loaded_content_;

  // What the latest check has found, and since when. The path is empty if there was no folder.
  std::filesystem::path folder_;
  FolderStamp stamp_;
  Clock::time_point changed_;
  // When TryLoad should next run on those files.
  Clock::time_point due_ = Clock::time_point::max();
  bool is_waiting_ = false;
  absl::Status problem_;
  int failures_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_MODEL_VERSION_H_
