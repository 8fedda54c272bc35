#ifndef PARTITA_SERVER_MODELS_CONFIG_STORE_FOLLOWER_H_
#define PARTITA_SERVER_MODELS_CONFIG_STORE_FOLLOWER_H_

#include <optional>
#include <utility>
#include <vector>

#include "server/cluster/replica.h"
#include "server/models/config/model_store.h"

namespace partita {

// Keeps one daemon's ModelList in step with the stored edits. It tracks what the daemon has read,
// what it has acknowledged to the other replicas, and which edits its own flags or file have ended.
// Only one thread at a time may use it.
class StoreFollower {
 public:
  // The runtime and the store must outlive the follower.
  StoreFollower(Runtime& runtime, ModelStore& store, Warn warn)
      : runtime_(runtime),
        store_(store),
        warn_(std::move(warn)),
        latest_(store.Read()),
        edits_at_start_(latest_.edits) {}

  // Returns the list with the edits that are in the store at present.
  ModelList Follow(ModelList list);
  // Tells the other replicas the outcome of switching to the list that Follow returned. `list` is
  // the one in force. Returns false if both methods should be called again in a moment.
  bool Acknowledge(const ModelList& list, const absl::Status& switched);

  // Stores a tombstone for each edit that the list's flags or file have ended.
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
