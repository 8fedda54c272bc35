#ifndef PARTITA_SERVER_MODELS_CONFIG_MODEL_STORE_H_
#define PARTITA_SERVER_MODELS_CONFIG_MODEL_STORE_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "server/models/config/model_list.h"
#include "server/runtime/runtime.h"

namespace partita {

// Persists the edits to the list of models. They are stored with the rest of the state, and
// replicas share them through the catalog. A daemon that has no storage keeps them in memory.
// Thread-safe.
class ModelStore {
 public:
  struct Snapshot {
    ModelEdits edits;
    // The catalog's version when the edits last changed. Zero unless there are replicas.
    int64_t version = 0;
  };

  // `changed` runs, on any thread, when some replica has changed the edits. It must not block.
  static absl::StatusOr<std::unique_ptr<ModelStore>> Open(Runtime& runtime,
                                                          std::function<void()> changed);
  ModelStore(const ModelStore&) = delete;
  ModelStore& operator=(const ModelStore&) = delete;
  ~ModelStore();

  Snapshot Read() const;
  // Makes all of the changes or none, and returns a version that has them. Unless `outlast_start`
  // is set, a daemon without replicas keeps the changes only in memory, and erases from the disk
  // the edits that they replace.
  absl::StatusOr<int64_t> Write(const ModelEditChanges& changes, bool outlast_start);

  // These two do nothing on a daemon without replicas. See Catalog.
  absl::Status Acknowledge(int64_t version, const absl::Status& outcome);
  absl::StatusOr<std::string> AwaitReplicas(int64_t version, const Cancellation& cancellation);

 private:
  explicit ModelStore(Runtime& runtime) : runtime_(runtime) {}

  void Take(std::span<const LoadedRecords::Record> records, int64_t version);

  Runtime& runtime_;
  mutable std::mutex mutex_;
  Snapshot latest_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_MODEL_STORE_H_
