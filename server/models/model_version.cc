#include "server/models/model_version.h"

namespace partita {
namespace {

using Clock = ModelVersion::Clock;

// How long files must stay unchanged before a poll loads them.
constexpr std::chrono::seconds kQuietTime(1);
// The same for files that look like a copy which has stopped halfway. They may also have been put
// together on purpose, and nothing but time can tell.
constexpr std::chrono::seconds kLongQuietTime(8);

}  // namespace

Clock::time_point RetryPolicy::After(int failures) const {
  return max_retries < 0 || failures <= max_retries ? Clock::now() + interval
                                                    : Clock::time_point::max();
}

bool ModelVersion::CheckFolder(const std::filesystem::path& folder, Trigger trigger) {
  FolderStamp stamp = FolderStamp::Of(folder);
  const Clock::time_point now = Clock::now();
  if (folder != folder_ || stamp != stamp_) {
    folder_ = folder;
    stamp_ = std::move(stamp);
    changed_ = now;
    due_ = now + kQuietTime;
    is_waiting_ = true;
    failures_ = 0;
  }
  if (now >= due_ || (is_waiting_ && trigger != Trigger::kPoll)) return true;
  return servable_ == nullptr && !is_waiting_ && (problem_.ok() || trigger == Trigger::kNewConfig);
}

void ModelVersion::TryLoad(bool is_durable, const RetryPolicy& retries, Loader load) {
  is_waiting_ = false;
  problem_ = TryFiles(is_durable, load);
  if (is_waiting_) return;
  failures_ = problem_.ok() ? 0 : failures_ + 1;
  due_ = problem_.ok() ? Clock::time_point::max() : retries.After(failures_);
}

absl::Status ModelVersion::WaitUntil(Clock::time_point time, std::string_view reason) {
  is_waiting_ = true;
  due_ = time;
  return absl::UnavailableError(reason);
}

absl::Status ModelVersion::CheckFingerprint(const VersionContent& content) {
  if (!content.HasFingerprintOfOtherCheckpoint()) return absl::OkStatus();
  const bool is_served = servable_ != nullptr && content.checkpoint == loaded_content_.checkpoint;
  const std::chrono::nanoseconds arrival = stamp_.ArrivalOf("fingerprint.pb");
  const std::chrono::nanoseconds delay = arrival - stamp_.ArrivalOf("variables/");
  if (is_served ? content.fingerprint != loaded_content_.fingerprint : delay > kLongQuietTime) {
    return FailedPrecondition(
        "fingerprint.pb is that of a new export, but the checkpoint is still the old one; finish "
        "the copy, or delete fingerprint.pb if these weights are meant");
  }
  // Weights that arrived after fingerprint.pb were put there on purpose, and TensorFlow Serving
  // loads those. In a copy of such a folder, either file may arrive first. The age is an absolute
  // value because a file server's clock may be ahead.
  const auto age = std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - arrival);
  if (is_served || delay.count() <= 0 || age >= kLongQuietTime) return absl::OkStatus();
  return WaitUntil(Clock::now() + kLongQuietTime - age,
                   "fingerprint.pb is that of other weights, which may be on their way");
}

absl::Status ModelVersion::CheckReplacement(const VersionContent& content, bool is_durable) {
  if (stamp_.SharesFileWith(loaded_stamp_) && Clock::now() < changed_ + kLongQuietTime)
    return WaitUntil(changed_ + kLongQuietTime, "only some have changed, and the rest may follow");
  // This is checked here because, among replicas, the mismatch would otherwise show only in a call.
  const bool has_same_start =
      content.graph == loaded_content_.graph && content.checkpoint == loaded_content_.checkpoint;
  return is_durable && !has_same_start ? ModelState::StartedFromOtherFiles() : absl::OkStatus();
}

absl::Status ModelVersion::TryFiles(bool is_durable, Loader load) {
  const VersionContent content = VersionContent::Read(folder_, stamp_);
  const bool is_replacement = servable_ != nullptr && servable_->folder() == folder_;
  // Loading it again would only lose its state and its plans.
  if (is_replacement && content.IsSameModel(loaded_content_)) {
    loaded_stamp_ = stamp_;
    if (!content.HasFingerprintOfOtherCheckpoint()) loaded_content_ = content;
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckFingerprint(content));
  if (is_replacement) RETURN_IF_ERROR(CheckReplacement(content, is_durable));
  absl::StatusOr<std::shared_ptr<const Servable>> loaded = load();
  RETURN_IF_ERROR(loaded.status());
  if (const FolderStamp after = FolderStamp::Of(folder_);
      after != stamp_ && !VersionContent::Read(folder_, after).IsSameModel(content))
    return WaitUntil(Clock::now(), "its files are still changing");
  servable_ = *std::move(loaded);
  loaded_stamp_ = stamp_;
  loaded_content_ = content;
  return absl::OkStatus();
}

bool ModelVersion::MayComeBack() {
  if (!folder_.empty()) {
    folder_.clear();
    due_ = Clock::now() + kQuietTime;
  }
  is_waiting_ = servable_ != nullptr && Clock::now() < due_;
  return is_waiting_;
}

void ModelVersion::Unload() {
  if (servable_ == nullptr) return;
  unloaded_ = std::exchange(servable_, nullptr);
  loaded_stamp_ = {};
  problem_ = absl::OkStatus();
}

}  // namespace partita
