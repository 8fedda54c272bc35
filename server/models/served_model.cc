#include "server/models/served_model.h"

#include <ranges>

namespace partita {
namespace {

using Clock = std::chrono::steady_clock;

// Of those that are no longer served.
constexpr size_t kMaxRememberedVersions = 100;

}  // namespace

std::string_view ServedModel::VersionReport::StateName() const {
  if (state == VersionState::kAvailable) return "available";
  if (state == VersionState::kLoading) return "loading";
  if (!problem.ok()) return "refused";
  return state == VersionState::kUnloading ? "unloading" : "ended";
}

absl::Status ServedModel::Update(ModelConfig config) {
  {
    const std::lock_guard lock(mutex_);
    wanted_ = std::move(config);
  }
  const absl::StatusOr<VersionFolders> folders = ListVersions(wanted_.base_path);
  // The folder may be away for a moment, so nothing is unloaded.
  if (!folders.ok()) {
    Remark({std::string(folders.status().message())});
    return folders.status();
  }
  absl::Status status;
  for (const int64_t number : wanted_.versions) {
    if (!folders->by_number.contains(number))
      status.Update(NotFound("'", wanted_.base_path, "' has no version ", number));
  }
  if (folders->by_number.empty())
    status.Update(
        NotFound("'", wanted_.base_path, "' has no folder that is named by a version's number"));
  std::vector<std::string> remarks = folders->skipped;
  if (!status.ok()) remarks.emplace_back(status.message());

  std::set<int64_t> kept;
  bool was_any_refused = false;
  for (const auto& [number, folder] : std::views::reverse(folders->by_number)) {
    if (kept.size() == wanted_.max_versions) break;
    if (!wanted_.versions.empty() && !wanted_.versions.contains(number)) continue;
    const absl::Status provided = Provide(number, folder);
    if (provided.ok()) kept.insert(number);
    was_any_refused |= !provided.ok();
    status.Update(WithContext(provided, "version ", number));
  }
  if (const absl::Status labelled = MoveLabels(); !labelled.ok()) {
    remarks.emplace_back(labelled.message());
    status.Update(labelled);
  }
  Remark(remarks);
  // If all that should replace the old versions is refused or has yet to come, they go on serving.
  const bool is_waiting = kept.empty() && (was_any_refused || !wanted_.versions.empty());
  if (!is_waiting) UnloadAllBut(std::move(kept));
  return status;
}

bool ServedModel::ShouldLoad(const Version& version, const FolderStamp& stamp) const {
  if (version.is_durable != wanted_.is_durable) return true;
  // Files that were still growing when it loaded have another size now.
  if (version.problem.ok())
    return version.servable == nullptr || stamp.layout != version.stamp.layout;
  const bool may_retry = options_.max_retries < 0 || version.failures <= options_.max_retries;
  return stamp != version.stamp ||
         (may_retry && Clock::now() - version.attempt >= options_.retry_interval);
}

absl::StatusOr<std::shared_ptr<const Servable>> ServedModel::Load(
    int64_t number, const std::filesystem::path& folder, const FolderStamp& stamp) const {
  try {
    ASSIGN_OR_RETURN(
        std::shared_ptr<const Servable> servable,
        Servable::Load(runtime_, options_.loading, wanted_, number, folder, lifetime_));
    if (options_.warm_up_iterations > 0)
      RETURN_IF_ERROR(
          WarmUp(*servable, options_.warm_up_iterations, options_.inference, lifetime_));
    if (FolderStamp::Of(folder) != stamp)
      return absl::UnavailableError("its files are still changing");
    return servable;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("the daemon ran out of memory");
  }
}

absl::Status ServedModel::Provide(int64_t number, const std::filesystem::path& folder) {
  const FolderStamp stamp = FolderStamp::Of(folder);
  std::unique_lock lock(mutex_);
  Version& version = versions_[number];
  if (ShouldLoad(version, stamp)) {
    version.is_loading = true;
    lock.unlock();
    absl::StatusOr<std::shared_ptr<const Servable>> loaded = Load(number, folder, stamp);
    const std::string subject = absl::StrCat("model '", wanted_.name, "', version ", number);
    if (loaded.ok()) {
      options_.loading.inform(absl::StrCat(subject, " is available"));
    } else if (loaded.status() != version.problem) {
      options_.warn(absl::StrCat(subject, " is refused: ", loaded.status().message()));
    }
    lock.lock();
    version.failures = loaded.ok() ? 0 : 1 + (stamp == version.stamp ? version.failures : 0);
    version.is_loading = false;
    version.is_durable = wanted_.is_durable;
    version.problem = loaded.status();
    version.stamp = stamp;
    version.attempt = Clock::now();
    if (loaded.ok()) version.servable.swap(*loaded);
    // What it replaces is destroyed outside the lock.
    lock.unlock();
  }
  return version.servable != nullptr ? absl::OkStatus() : version.problem;
}

absl::Status ServedModel::MoveLabels() {
  absl::Status status;
  std::map<std::string, int64_t> labels;
  for (const auto& [label, number] : wanted_.labels) {
    const auto version = versions_.find(number);
    const auto old = labels_.find(label);
    const bool is_available = version != versions_.end() && version->second.servable != nullptr;
    const bool is_new_or_same = old == labels_.end() || old->second == number;
    if (is_available || (is_new_or_same && options_.allows_labels_of_unavailable_versions)) {
      labels[label] = number;
      continue;
    }
    if (old != labels_.end()) labels.insert(*old);
    status.Update(FailedPrecondition("label '", label, "' is not given to version ", number,
                                     " until that is available"));
  }
  const std::lock_guard lock(mutex_);
  labels_ = std::move(labels);
  return status;
}

void ServedModel::UnloadAllBut(std::set<int64_t> kept) {
  for (const auto& [label, number] : labels_) kept.insert(number);
  std::vector<std::shared_ptr<const Servable>> unloaded;
  {
    const std::lock_guard lock(mutex_);
    size_t remembered = 0;
    for (auto entry = versions_.begin(); entry != versions_.end();) {
      auto& [number, version] = *entry;
      if (!kept.contains(number) && version.servable != nullptr) {
        version.leaving = unloaded.emplace_back(std::move(version.servable));
        version.problem = absl::OkStatus();
      }
      const bool is_ended = version.servable == nullptr && version.problem.ok();
      entry = is_ended && ++remembered > kMaxRememberedVersions ? versions_.erase(entry)
                                                                : std::next(entry);
    }
  }
  for (const std::shared_ptr<const Servable>& servable : unloaded)
    options_.loading.inform(
        absl::StrCat("model '", wanted_.name, "', version ", servable->version(), " is unloaded"));
}

void ServedModel::Remark(const std::vector<std::string>& remarks) {
  for (const std::string& remark : remarks) {
    if (!remarks_.contains(remark))
      options_.warn(absl::StrCat("model '", wanted_.name, "': ", remark));
  }
  remarks_ = {remarks.begin(), remarks.end()};
}

absl::StatusOr<std::shared_ptr<const Servable>> ServedModel::Find(
    const VersionChoice& choice) const {
  const std::lock_guard lock(mutex_);
  std::optional<int64_t> wanted = choice.number;
  if (choice.label) {
    const auto label = labels_.find(*choice.label);
    if (label == labels_.end())
      return InvalidArgument("model '", wanted_.name, "' has no label '", *choice.label, "'");
    wanted = label->second;
  }
  for (const auto& [number, version] : versions_) {
    if (version.servable != nullptr && wanted.value_or(number) == number) return version.servable;
  }
  if (wanted)
    return NotFound("version ", *wanted, " of model '", wanted_.name, "' is not available");
  return NotFound("no version of model '", wanted_.name, "' is available");
}

ServedModel::Report ServedModel::Describe() const {
  const std::lock_guard lock(mutex_);
  Report report{.config = wanted_};
  report.config.labels = labels_;
  for (const auto& [number, version] : versions_) {
    VersionReport& entry = report.versions.emplace_back(VersionReport{.number = number});
    if (version.servable != nullptr) {
      entry.state = VersionState::kAvailable;
      entry.servable = version.servable;
    } else if (version.is_loading) {
      entry.state = VersionState::kLoading;
    } else {
      entry.state = version.leaving.expired() ? VersionState::kEnded : VersionState::kUnloading;
      entry.problem = version.problem;
    }
  }
  return report;
}

}  // namespace partita
