// ModelManager's part in the requests that change the list of models.

#include "server/models/config/model_roots.h"
#include "server/models/model_manager.h"

namespace partita {

absl::Status ModelManager::CheckRoots(const ModelList& before, const ModelList& next) const {
  ModelRoots roots;
  for (const ModelConfig& config : options_.models) roots.AddFolderAround(config.base_path);
  for (const auto& [name, config] : before.configured()) roots.AddFolderAround(config.base_path);
  if (!runtime_.options().file_root.empty()) roots.AddFolder(runtime_.options().file_root);
  std::set<std::string> served;
  for (const auto& [name, config] : before.Models()) served.insert(config.base_path);
  for (const auto& [name, config] : next.Models()) {
    if (!served.contains(config.base_path))
      RETURN_IF_ERROR(WithContext(roots.Check(config.base_path), "model '", name, "'"));
  }
  return absl::OkStatus();
}

absl::StatusOr<ModelManager::Stored> ModelManager::EditHere(ListEdit edit, bool outlasts_start,
                                                            bool is_confined) {
  const std::lock_guard update_lock(update_mutex_);
  Stored stored{.before = store_->Read().edits};
  // The watcher may not have applied another replica's latest change yet.
  ModelList before = list_;
  before.Follow(stored.before);
  ModelList next = before;
  RETURN_IF_ERROR(edit(next));
  if (is_confined) RETURN_IF_ERROR(CheckRoots(before, next));
  stored.changes = next.ChangesSince(before);
  absl::Status status = Switch(std::move(next), [&]() -> absl::Status {
    ASSIGN_OR_RETURN(stored.version, store_->Write(stored.changes, outlasts_start));
    return absl::OkStatus();
  });
  if (status.ok()) return stored;
  options_.serving.warn(absl::StrCat("a change to the models is refused: ", status.message()));
  return status;
}

absl::Status ModelManager::Undo(const Stored& stored, const Cancellation& cancellation) {
  std::unique_lock update_lock(update_mutex_);
  const ModelEdits now = store_->Read().edits;
  ModelEditChanges changes;
  // An edit that a later request has changed again is not undone.
  for (const auto& [name, edit] : stored.changes) {
    if (Lookup(now, name) == edit) changes[name] = Lookup(stored.before, name);
  }
  ASSIGN_OR_RETURN(const int64_t version, store_->Write(changes, /*outlast_start=*/true));
  FollowStore();
  update_lock.unlock();
  return store_->AwaitReplicas(version, cancellation).status();
}

absl::StatusOr<bool> ModelManager::Edit(ListEdit edit, bool outlasts_start,
                                        const Requester& requester) {
  ASSIGN_OR_RETURN(const Stored stored, EditHere(edit, outlasts_start, requester.is_confined));
  // This waits without the update mutex, since another replica may be waiting for this one in the
  // same way.
  const absl::StatusOr<std::string> refusal =
      store_->AwaitReplicas(stored.version, requester.cancellation);
  RETURN_IF_ERROR(
      WithContext(refusal.status(), "the change is stored, but may not be in force everywhere"));
  if (refusal->empty() || stored.changes.empty()) return !stored.changes.empty();
  RETURN_IF_ERROR(WithContext(Undo(stored, requester.cancellation), *refusal,
                              ", and the change may not have been taken back"));
  return FailedPrecondition(*refusal);
}

absl::Status ModelManager::Reload(const serving::ModelServerConfig& proto,
                                  const Requester& requester) {
  ASSIGN_OR_RETURN(std::vector<ModelConfig> decoded,
                   DecodeModelConfigs(proto, options_.serving.warn));
  const ModelConfigs configs = ByName(std::move(decoded));
  const auto reload = [&](ModelList& list) {
    list.Reload(configs);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const bool has_changed, Edit(reload, /*outlasts_start=*/true, requester));
  // With no polling, a reload is how new versions are found. If it does nothing else, the caller
  // wants to know that the files on disk are the ones being served.
  const std::lock_guard update_lock(update_mutex_);
  absl::Status stale;
  for (const auto& [name, model] : models_) {
    if (configs.contains(name))
      stale.Update(WithContext(model->Refresh(Trigger::kRequest), "model '", name, "'"));
  }
  Notify();
  options_.tidy();
  return has_changed ? absl::OkStatus() : stale;
}

absl::Status ModelManager::Add(ModelConfig config, const Requester& requester) {
  RETURN_IF_ERROR(CheckModelConfig(config));
  const auto add = [&](ModelList& list) { return list.Add(config); };
  ASSIGN_OR_RETURN(const bool has_changed, Edit(add, /*outlasts_start=*/true, requester));
  // A model that was listed already may have lost its files.
  const std::shared_ptr<const ServedModel> model = Find(config.name);
  return has_changed || model == nullptr ? absl::OkStatus() : model->Find({}).status();
}

absl::Status ModelManager::SetVersions(const std::string& name, const std::set<int64_t>& versions,
                                       const std::map<std::string, int64_t>& labels,
                                       const Requester& requester) {
  const auto set = [&](ModelList& list) { return list.SetVersions(name, versions, labels); };
  return Edit(set, /*outlasts_start=*/true, requester).status();
}

absl::Status ModelManager::Remove(const std::string& name, bool forgets_state, Redirect* redirect,
                                  const Requester& requester) {
  const auto remove = [&](ModelList& list) {
    return list.Remove(name) || forgets_state ? absl::OkStatus()
                                              : NotFound("there is no model '", name, "'");
  };
  // Whoever starts a lone daemon with a model in its flags expects to get that model.
  RETURN_IF_ERROR(Edit(remove, /*outlasts_start=*/false, requester).status());
  if (!forgets_state) return absl::OkStatus();
  const std::lock_guard update_lock(update_mutex_);
  if (models_.contains(name))
    return Error(absl::StatusCode::kAborted, "model '", name, "' has been added again meanwhile");
  absl::Status status = Servable::Forget(runtime_, name, redirect);
  options_.tidy();
  return status;
}

}  // namespace partita
