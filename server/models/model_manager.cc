#include "server/models/model_manager.h"

#include <atomic>

#include "absl/cleanup/cleanup.h"

namespace partita {
namespace {

constexpr size_t kMaxRemovedModels = 100;

}  // namespace

absl::StatusOr<std::unique_ptr<ModelManager>> ModelManager::Start(Runtime& runtime,
                                                                  Options options) {
  std::unique_ptr<ModelManager> manager(new ModelManager(runtime, std::move(options)));
  ModelConfigs configured = ByName(manager->options_.models);
  if (!manager->options_.config_file.empty()) {
    ASSIGN_OR_RETURN(const std::optional<ModelConfigs> listed, manager->ReadConfig());
    configured = listed.value_or(ModelConfigs());
  }
  ASSIGN_OR_RETURN(manager->store_, ModelStore::Open(runtime, [self = manager.get()] {
                     const std::lock_guard lock(self->mutex_);
                     self->store_due_ = Clock::now();
                     self->changed_.notify_all();
                   }));
  manager->list_.Configure(std::move(configured));
  StoreFollower& follower =
      manager->follower_.emplace(runtime, *manager->store_, manager->options_.serving.warn);
  manager->list_ = follower.Follow(manager->list_);
  if (runtime.cluster() == nullptr) follower.Supersede(manager->list_);
  manager->LoadAll();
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

void ModelManager::InParallel(size_t count, absl::FunctionRef<void(size_t)> work) const {
  std::atomic<size_t> taken = 0;
  const auto take = [&] {
    for (size_t i = taken++; i < count; i = taken++) work(i);
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min<size_t>(options_.load_threads, count))
    helpers.emplace_back(take);
  take();
}

void ModelManager::LoadAll() {
  for (const auto& [name, edit] : list_.edits()) {
    if (edit.kind == ModelEdit::Kind::kAdded) continue;
    options_.serving.warn(
        absl::StrCat("model '", name, "' is ", edit.config ? "served" : "left out",
                     " as a stored request says, in place of the flags or the file"));
  }
  std::vector<ModelConfig> configs;
  for (const auto& [name, config] : ChangedBy(list_)) {
    models_[name] = std::make_shared<ServedModel>(runtime_, options_.serving, lifetime_);
    configs.push_back(config);
  }
  InParallel(configs.size(), [&](size_t i) {
    ServedModel& model = *models_.at(configs[i].name);
    model.Commit(model.Prepare(configs[i], Trigger::kRequest));
  });
  options_.tidy();
}

ModelConfigs ModelManager::ChangedBy(const ModelList& next) const {
  ModelConfigs changed;
  for (auto& [name, config] : next.Models()) {
    config.is_durable |= options_.durable_models.contains(name);
    const auto known = models_.find(name);
    if (known == models_.end() || known->second->config() != config)
      changed.emplace(name, std::move(config));
  }
  return changed;
}

absl::Status ModelManager::Switch(ModelList next, absl::FunctionRef<absl::Status()> store) {
  struct Step {
    ModelConfig config;
    std::shared_ptr<ServedModel> model;
    ServedModel::Draft draft;
  };
  const absl::Cleanup tidy = [this] { options_.tidy(); };
  Models models = models_;
  std::vector<Step> steps;
  for (const auto& [name, config] : ChangedBy(next)) {
    std::shared_ptr<ServedModel>& model = models[name];
    if (model == nullptr)
      model = std::make_shared<ServedModel>(runtime_, options_.serving, lifetime_);
    steps.push_back({.config = config, .model = model});
  }
  std::atomic<bool> has_failed = false;
  InParallel(steps.size(), [&](size_t i) {
    if (has_failed) return;
    steps[i].draft = steps[i].model->Prepare(steps[i].config, Trigger::kNewConfig);
    if (!steps[i].draft.unavailable.ok()) has_failed = true;
  });
  for (const Step& step : steps)
    RETURN_IF_ERROR(WithContext(step.draft.unavailable, "model '", step.config.name, "'"));
  RETURN_IF_ERROR(store());

  for (Step& step : steps) step.model->Commit(std::move(step.draft));
  const ModelConfigs wanted = next.Models();
  std::vector<Models::value_type> removed;
  std::erase_if(models, [&](const Models::value_type& model) {
    if (!wanted.contains(model.first)) removed.push_back(model);
    return !wanted.contains(model.first);
  });
  {
    const std::lock_guard lock(mutex_);
    models_.swap(models);
    for (const Models::value_type& model : removed) removed_.push_front(model);
    while (removed_.size() > kMaxRemovedModels) removed_.pop_back();
  }
  for (const auto& [name, model] : removed) model->Retire();
  list_ = std::move(next);
  Notify();
  return absl::OkStatus();
}

std::shared_ptr<const ServedModel> ModelManager::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = models_.find(name); found != models_.end()) return found->second;
  const auto removed = std::ranges::find(removed_, name, &Models::value_type::first);
  return removed != removed_.end() ? removed->second : nullptr;
}

std::vector<ServedModel::Report> ModelManager::Describe() const {
  const std::lock_guard lock(mutex_);
  std::vector<ServedModel::Report> reports;
  reports.reserve(models_.size());
  for (const auto& [name, model] : models_) reports.push_back(model->Describe());
  return reports;
}

std::optional<std::string> ModelManager::FindUnavailable() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, model] : models_) {
    if (!model->Find({}).ok()) return name;
  }
  return std::nullopt;
}

void ModelManager::Observe(std::function<void()> observer) {
  const std::lock_guard lock(observer_mutex_);
  observer_ = std::move(observer);
  observer_();
}

void ModelManager::Notify() {
  {
    // Holding the mutex ensures that the watcher is not between reading the models and waiting.
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }
  const std::lock_guard lock(observer_mutex_);
  observer_();
}

}  // namespace partita
