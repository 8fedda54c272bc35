#include "server/models/config/model_store.h"

#include "server/cluster/cluster.h"
#include "server/state/storage/record.h"
#include "server/state/transaction/write_through.h"
#include "serving/stored_model.pb.h"
#include "tensor/errors.h"

namespace partita {
namespace {

void Encode(const ModelConfig& config, storage::ModelConfig& proto) {
  proto.set_base_path(config.base_path);
  proto.set_max_versions(config.max_versions);
  proto.mutable_versions()->Assign(config.versions.begin(), config.versions.end());
  proto.mutable_labels()->insert(config.labels.begin(), config.labels.end());
  proto.set_is_durable(config.is_durable);
}

std::string Encode(const ModelEdit& edit) {
  storage::ModelEdit proto;
  if (edit.config) Encode(*edit.config, *proto.mutable_config());
  proto.set_kind(static_cast<storage::ModelEdit::Kind>(edit.kind));
  proto.set_basis(edit.basis);
  return proto.SerializeAsString();
}

ModelConfig DecodeStoredConfig(const std::string& name, const storage::ModelConfig& proto) {
  return {.name = name,
          .base_path = proto.base_path(),
          .max_versions = proto.max_versions(),
          .versions = {proto.versions().begin(), proto.versions().end()},
          .labels = {proto.labels().begin(), proto.labels().end()},
          .is_durable = proto.is_durable()};
}

ModelEdit DecodeStoredEdit(const std::string& name, const storage::ModelEdit& proto) {
  ModelEdit edit{.kind = static_cast<ModelEdit::Kind>(proto.kind()), .basis = proto.basis()};
  if (proto.has_config()) edit.config = DecodeStoredConfig(name, proto.config());
  return edit;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelStore>> ModelStore::Open(Runtime& runtime,
                                                             std::function<void()> changed) {
  std::unique_ptr<ModelStore> store(new ModelStore(runtime));
  Cluster* cluster = runtime.cluster();
  if (cluster == nullptr) {
    store->Take(runtime.journal().TakeModels(), 0);
    return store;
  }
  cluster->catalog().set_model_listener(
      [self = store.get(), changed = std::move(changed)](
          std::span<const LoadedRecords::Record> records, int64_t version) {
        self->Take(records, version);
        changed();
      });
  RETURN_IF_ERROR(WithContext(cluster->catalog().Refresh(), "cannot read the list of models"));
  return store;
}

ModelStore::~ModelStore() {
  if (Cluster* cluster = runtime_.cluster()) cluster->catalog().set_model_listener({});
}

void ModelStore::Take(std::span<const LoadedRecords::Record> records, int64_t version) {
  Snapshot snapshot{.version = version};
  // Damaged records are skipped. They were logged when they were read.
  for (const LoadedRecords::Record& record : records) {
    if (storage::ModelEdit proto; record.bytes.ok() && proto.ParseFromString(*record.bytes))
      snapshot.edits[record.key.name] = DecodeStoredEdit(record.key.name, proto);
  }
  const std::lock_guard lock(mutex_);
  latest_ = std::move(snapshot);
}

ModelStore::Snapshot ModelStore::Read() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

absl::StatusOr<int64_t> ModelStore::Write(const ModelEditChanges& changes, bool outlast_start) {
  if (changes.empty()) return Read().version;
  Cluster* cluster = runtime_.cluster();
  const auto write = [&](Storage& storage) -> absl::Status {
    for (const auto& [name, edit] : changes) {
      const RecordKey key{.kind = RecordKind::kModel, .container = kModelsContainer, .name = name};
      RETURN_IF_ERROR(edit && (outlast_start || cluster != nullptr)
                          ? WriteRecord(storage, key, Encode(*edit))
                          : storage.Erase(key, 0));
    }
    return absl::OkStatus();
  };
  const auto end = [&](const absl::Status& outcome) {
    if (!outcome.ok()) return;
    const std::lock_guard lock(mutex_);
    for (const auto& [name, edit] : changes) {
      latest_.edits.erase(name);
      if (edit) latest_.edits.emplace(name, *edit);
    }
  };
  if (cluster != nullptr) return cluster->catalog().ChangeModels(write, end);
  if (runtime_.has_storage()) RETURN_IF_ERROR(WriteThrough(runtime_.journal(), {}).Write(write));
  end(absl::OkStatus());
  return 0;
}

absl::Status ModelStore::Acknowledge(int64_t version, const absl::Status& outcome) {
  if (version == 0) return absl::OkStatus();
  return runtime_.cluster()->catalog().AcknowledgeModels(version, outcome);
}

absl::StatusOr<std::string> ModelStore::AwaitReplicas(int64_t version,
                                                      const Cancellation& cancellation) {
  if (version == 0) return "";
  return runtime_.cluster()->catalog().AwaitModels(version, cancellation);
}

}  // namespace partita
