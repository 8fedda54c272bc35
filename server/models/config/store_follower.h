#ifndef PARTITA_SERVER_MODELS_CONFIG_STORE_FOLLOWER_H_
#define PARTITA_SERVER_MODELS_CONFIG_STORE_FOLLOWER_H_

#include <optional>
#include <utility>
#include <vector>

#include "server/cluster/replica.h"
#include "server/models/config/model_store.h"

namespace partita {

// One daemon's side of following the stored edits: what it has read, what it has told the other
// replicas, and which edits its flags or its file have ended. One thread at a time.
class StoreFollower {
 public:
  // Both must outlive it.
  StoreFollower(Runtime& runtime, ModelStore& store, Warn warn)
      : runtime_(runtime),
        store_(store),
        warn_(std::move(warn)),
        latest_(store.Read()),
        edits_at_start_(latest_.edits) {}

  // The list with the edits that are stored now.
  ModelList Follow(ModelList list);
  // Tells the other replicas how the switch to that has gone. `list` is the one in force. False if
  // both steps should be taken again in a moment.
  bool Acknowledge(const ModelList& list, const absl::Status& switched);

  // Marks in the store the edits that the list's flags or file have ended.
  void Supersede(const ModelList& list) { Write(list.Supersede(store_.Read().edits)); }

 private:
  // Whether the replicas that were live when this one joined have all gone.
  bool HaveOlderReplicasLeft();
  void Write(const ModelEditChanges& markers);

  Runtime& runtime_;
  ModelStore& store_;
  const Warn warn_;
  ModelStore::Snapshot latest_;
  const ModelEdits edits_at_start_;
  // Set if the latest change was made under other flags, so that this replica cannot follow it.
  absl::Status mismatch_;
  std::pair<int64_t, absl::Status> acknowledged_;
  std::optional<std::vector<Replica>> older_replicas_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_MODELS_CONFIG_STORE_FOLLOWER_H_
