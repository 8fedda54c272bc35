#include "server/models/model_manager.h"

#include <atomic>

#include "serving/config.pb.h"

namespace partita {

absl::StatusOr<std::unique_ptr<ModelManager>> ModelManager::Start(Runtime& runtime,
                                                                  Options options) {
  std::vector<ModelConfig> configs = std::move(options.models);
  std::unique_ptr<ModelManager> manager(new ModelManager(runtime, std::move(options)));
  if (!manager->options_.config_file.empty()) {
    ASSIGN_OR_RETURN(std::optional<std::vector<ModelConfig>> listed, manager->ReadConfig());
    configs = std::move(listed).value_or(configs);
  }
  // Each model has logged what it lacks.
  manager->Configure(std::move(configs)).IgnoreError();
  manager->watcher_ = std::thread([self = manager.get()] { self->Watch(); });
  return manager;
}

ModelManager::~ModelManager() {
  {
    const std::lock_guard lock(mutex_);
    lifetime_.Cancel();
  }
  changed_.notify_all();
  if (watcher_.joinable()) watcher_.join();
}

absl::Status ModelManager::Configure(const serving::ModelServerConfig& proto) {
  ASSIGN_OR_RETURN(std::vector<ModelConfig> configs,
                   DecodeModelConfigs(proto, options_.serving.warn));
  return Configure(std::move(configs));
}

absl::Status ModelManager::Configure(std::vector<ModelConfig> configs) {
  const std::lock_guard update_lock(update_mutex_);
  std::map<std::string, Entry, std::less<>> next;
  for (ModelConfig& config : configs) {
    config.is_durable = options_.durable_models.contains(config.name);
    const auto known = models_.find(config.name);
    next[config.name] = {
        .model = known != models_.end()
                     ? known->second.model
                     : std::make_shared<ServedModel>(runtime_, options_.serving, lifetime_),
        .is_listed = true};
  }
  std::vector<absl::Status> outcomes(configs.size());
  std::atomic<size_t> taken = 0;
  const auto work = [&] {
    for (size_t i = taken++; i < configs.size(); i = taken++)
      outcomes[i] = next.at(configs[i].name).model->Update(configs[i]);
  };
  {
    std::vector<std::jthread> helpers;
    while (std::ssize(helpers) + 1 < std::min<int64_t>(options_.load_threads, std::ssize(configs)))
      helpers.emplace_back(work);
    work();
  }
  for (const auto& [name, entry] : models_) {
    if (!entry.is_listed) next.emplace(name, entry);
  }
  {
    const std::lock_guard lock(mutex_);
    models_.swap(next);
  }
  changed_.notify_all();
  next.clear();
  Notify();
  options_.tidy();
  for (size_t i = 0; i < configs.size(); ++i)
    RETURN_IF_ERROR(WithContext(outcomes[i], "model '", configs[i].name, "'"));
  return absl::OkStatus();
}

absl::Status ModelManager::Add(ModelConfig config) {
  RETURN_IF_ERROR(CheckModelConfig(config));
  config.is_durable |= options_.durable_models.contains(config.name);
  const std::lock_guard update_lock(update_mutex_);
  if (models_.contains(config.name))
    return AlreadyExists("there is a model '", config.name, "' already");
  auto model = std::make_shared<ServedModel>(runtime_, options_.serving, lifetime_);
  absl::Status status = model->Update(config);
  options_.tidy();
  if (!model->Find({}).ok() || (!status.ok() && !config.versions.empty())) return status;
  const std::lock_guard lock(mutex_);
  models_[config.name].model = std::move(model);
  changed_.notify_all();
  return absl::OkStatus();
}

absl::Status ModelManager::Remove(const std::string& name, bool forgets_state, Referral* referral) {
  const std::lock_guard update_lock(update_mutex_);
  std::unique_lock lock(mutex_);
  auto removed = models_.extract(name);
  lock.unlock();
  if (removed.empty() && !forgets_state) return NotFound("there is no model '", name, "'");
  removed = {};
  Notify();
  const absl::Status status =
      forgets_state ? Servable::Forget(runtime_, name, referral) : absl::OkStatus();
  options_.tidy();
  return status;
}

absl::StatusOr<std::shared_ptr<const ServedModel>> ModelManager::Find(std::string_view name) const {
  if (name.empty()) return InvalidArgument("the request names no model");
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(name);
  if (found == models_.end()) return NotFound("there is no model '", name, "'");
  return found->second.model;
}

std::vector<ServedModel::Report> ModelManager::Describe() const {
  const std::lock_guard lock(mutex_);
  std::vector<ServedModel::Report> reports;
  reports.reserve(models_.size());
  for (const auto& [name, entry] : models_) reports.push_back(entry.model->Describe());
  return reports;
}

std::optional<std::string> ModelManager::FindUnavailable() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, entry] : models_) {
    if (!entry.model->Find({}).ok()) return name;
  }
  return std::nullopt;
}

void ModelManager::Observe(std::function<void()> observer) {
  const std::lock_guard lock(observer_mutex_);
  observer_ = std::move(observer);
  observer_();
}

void ModelManager::Notify() {
  const std::lock_guard lock(observer_mutex_);
  observer_();
}

absl::StatusOr<std::optional<std::vector<ModelConfig>>> ModelManager::ReadConfig() {
  ASSIGN_OR_RETURN(const std::string content, ReadWholeFile(options_.config_file));
  if (content == last_config_) return std::nullopt;
  serving::ModelServerConfig proto;
  RETURN_IF_ERROR(ReadConfigFile(options_.config_file, proto));
  absl::StatusOr<std::vector<ModelConfig>> configs =
      DecodeModelConfigs(proto, options_.serving.warn);
  RETURN_IF_ERROR(WithContext(configs.status(), options_.config_file));
  last_config_ = content;
  return *std::move(configs);
}

void ModelManager::PollConfig() {
  const absl::StatusOr<std::optional<std::vector<ModelConfig>>> configs = ReadConfig();
  if (!configs.ok() && configs.status() != config_problem_)
    options_.serving.warn(
        absl::StrCat("the models stay as they are: ", configs.status().message()));
  config_problem_ = configs.status();
  if (const auto changed = configs.value_or(std::nullopt)) Configure(*changed).IgnoreError();
}

void ModelManager::PollFolders() {
  const std::lock_guard update_lock(update_mutex_);
  const size_t before = runtime_.allocator().available();
  for (const auto& [name, entry] : models_) entry.model->Refresh().IgnoreError();
  Notify();
  if (runtime_.allocator().available() != before) options_.tidy();
}

void ModelManager::Watch() {
  using Clock = std::chrono::steady_clock;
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
    const Clock::time_point due = std::min(config_due, models_.empty() ? kNever : folders_due);
    if (due == kNever) {
      changed_.wait(lock);
    } else if (changed_.wait_until(lock, due) == std::cv_status::timeout) {
      lock.unlock();
      if (due == config_due) {
        PollConfig();
        config_due = after(options_.config_poll);
      } else {
        PollFolders();
        folders_due = after(options_.folder_poll);
      }
      lock.lock();
    }
  }
}

}  // namespace partita
