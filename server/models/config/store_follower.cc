#include "server/models/config/store_follower.h"

#include "server/cluster/cluster.h"
#include "tensor/errors.h"

namespace partita {

ModelList StoreFollower::Follow(ModelList list) {
  ModelStore::Snapshot stored = store_.Read();
  if (stored.version != latest_.version) {
    mismatch_ = absl::OkStatus();
    for (const auto& [name, marker] : list.Supersede(stored.edits)) {
      const std::optional<ModelEdit> edit = Lookup(stored.edits, name);
      if (edit == Lookup(latest_.edits, name) || edit == Lookup(edits_at_start_, name)) continue;
      mismatch_ = FailedPrecondition("model '", name,
                                     "': its flags or its file differ from those of this replica");
    }
  }
  latest_ = std::move(stored);
  list.Follow(latest_.edits);
  return list;
}

bool StoreFollower::Acknowledge(const ModelList& list, const absl::Status& switched) {
  const std::pair answer(latest_.version, switched.ok() ? mismatch_ : switched);
  if (answer != acknowledged_ && store_.Acknowledge(answer.first, answer.second).ok())
    acknowledged_ = answer;
  // A replica's flags end an edit for good only once the older replicas have all left. Until then
  // it may have been started by mistake, or its rollout may be undone.
  ModelEditChanges ended = list.Supersede(latest_.edits);
  std::erase_if(ended, [&](const auto& marker) {
    return Lookup(latest_.edits, marker.first) != Lookup(edits_at_start_, marker.first);
  });
  if (!ended.empty() && HaveOlderReplicasLeft()) Write(ended);
  return ended.empty() && answer == acknowledged_ && switched.ok();
}

bool StoreFollower::HaveOlderReplicasLeft() {
  const Cluster* cluster = runtime_.cluster();
  if (cluster == nullptr) return true;
  const int64_t self = cluster->settings().id;
  const std::shared_ptr<const Replicas> live = cluster->membership().live();
  if (live->Find(self) == nullptr) return false;
  if (!older_replicas_) older_replicas_ = live->all;
  return std::ranges::none_of(*older_replicas_, [&](const Replica& older) {
    return older.id != self && live->Find(older.id) != nullptr;
  });
}

void StoreFollower::Write(const ModelEditChanges& markers) {
  const absl::Status status = store_.Write(markers, /*outlast_start=*/false).status();
  if (!status.ok()) warn_(absl::StrCat("cannot store the list of models: ", status.message()));
}

}  // namespace partita
