// ModelManager's part in following the models' folders, the configuration file and the store.

#include "server/models/model_manager.h"
#include "serving/config.pb.h"

namespace partita {

absl::StatusOr<std::optional<ModelConfigs>> ModelManager::ReadConfig() {
  ASSIGN_OR_RETURN(const std::string content, ReadWholeFile(options_.config_file));
  if (content == last_config_) return std::nullopt;
  serving::ModelServerConfig proto;
  RETURN_IF_ERROR(ReadConfigFile(options_.config_file, proto));
  // The file may be empty until it has had a list once. After that an empty file is an error, since
  // a writer may just have truncated it.
  if (!last_config_ && proto.config_case() == proto.CONFIG_NOT_SET) return std::nullopt;
  absl::StatusOr<std::vector<ModelConfig>> configs =
      DecodeModelConfigs(proto, options_.serving.warn);
  RETURN_IF_ERROR(WithContext(configs.status(), options_.config_file));
  last_config_ = content;
  return ByName(*std::move(configs));
}

absl::Status ModelManager::TrySwitch(const ModelList& next, ListRetry& retry,
                                     std::string_view source) {
  if (retry.IsDue(ChangedBy(next)) &&
      retry.RecordOutcome(Switch(next, absl::OkStatus), options_.serving.retries)) {
    options_.serving.warn(absl::StrCat("the models stay as they are until all that ", source,
                                       " asks for loads: ", retry.refusal().message()));
  }
  return retry.refusal();
}

void ModelManager::FollowConfig() {
  if (!pending_config_) return;
  ModelList next = list_;
  next.Configure(*pending_config_);
  if (!TrySwitch(next, config_retry_, options_.config_file).ok()) return;
  pending_config_.reset();
  follower_->Supersede(list_);
}

void ModelManager::FollowStore() {
  const ModelList next = follower_->Follow(list_);
  absl::Status switched;
  if (next.edits() == list_.edits()) {
    // A change that was taken back may be asked for again, and must then be tried afresh.
    store_retry_ = {};
  } else {
    switched = TrySwitch(next, store_retry_, "the stored list");
  }
  if (follower_->Acknowledge(list_, switched)) return;
  const std::lock_guard lock(mutex_);
  store_due_ = std::min(store_due_, Clock::now() + std::chrono::seconds(1));
  changed_.notify_all();
}

void ModelManager::PollConfig() {
  const absl::StatusOr<std::optional<ModelConfigs>> configs = ReadConfig();
  if (!configs.ok() && configs.status() != config_problem_)
    options_.serving.warn(
        absl::StrCat("the models stay as they are: ", configs.status().message()));
  config_problem_ = configs.status();
  const std::lock_guard update_lock(update_mutex_);
  if (configs.ok() && configs->has_value()) pending_config_ = *configs;
  FollowConfig();
}

void ModelManager::PollFolders(bool all) {
  const std::lock_guard update_lock(update_mutex_);
  const size_t before = runtime_.allocator().available();
  for (const auto& [name, model] : models_) {
    if (all || model->NextCheck()) model->Refresh(Trigger::kPoll).IgnoreError();
  }
  FollowConfig();
  Notify();
  if (runtime_.allocator().available() != before) options_.tidy();
}

void ModelManager::Watch() {
  constexpr Clock::time_point kNever = Clock::time_point::max();
  const auto after = [&](std::chrono::milliseconds period) {
    return period.count() > 0 ? Clock::now() + period : kNever;
  };
  Clock::time_point folders_due = after(options_.folder_poll);
  Clock::time_point config_due =
      options_.config_file.empty() ? kNever : after(options_.config_poll);
  std::unique_lock lock(mutex_);
  while (!lifetime_.ShouldStop()) {
    // A daemon with no models never wakes.
    Clock::time_point due = std::min(config_due, store_due_);
    for (const auto& [name, model] : models_)
      due = std::min({due, folders_due, model->NextCheck().value_or(kNever)});
    if (due == kNever) {
      changed_.wait(lock);
      continue;
    }
    if (Clock::now() < due) {
      changed_.wait_until(lock, due);
      continue;
    }
    const bool is_for_store = due == store_due_;
    if (is_for_store) store_due_ = kNever;
    lock.unlock();
    if (is_for_store) {
      const std::lock_guard update_lock(update_mutex_);
      FollowStore();
    } else if (due == config_due) {
      PollConfig();
      config_due = after(options_.config_poll);
    } else if (Clock::now() >= folders_due) {
      PollFolders(/*all=*/true);
      folders_due = after(options_.folder_poll);
    } else {
      PollFolders(/*all=*/false);
    }
    lock.lock();
  }
}

}  // namespace partita
