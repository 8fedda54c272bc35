#include "server/models/list_retry.h"

namespace partita {

bool ListRetry::IsDue(const ModelConfigs& changed) {
  Stamps stamps;
  for (const auto& [name, config] : changed) {
    const VersionFolders folders = ListVersions(config.base_path).value_or(VersionFolders());
    for (const auto& [number, folder] : folders.by_number) stamps[folder] = FolderStamp::Of(folder);
  }
  const bool is_still = stamps == std::exchange(seen_stamps_, stamps);
  if (refusal_.ok() || changed != tried_ || (is_still && stamps != tried_stamps_)) {
    failures_ = 0;
    tried_ = changed;
    tried_stamps_ = std::move(stamps);
    return true;
  }
  return is_still && std::chrono::steady_clock::now() >= due_;
}

bool ListRetry::RecordOutcome(const absl::Status& outcome, const RetryPolicy& policy) {
  due_ = policy.After(++failures_);
  return std::exchange(refusal_, outcome) != outcome && !outcome.ok();
}

}  // namespace partita
