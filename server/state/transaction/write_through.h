#ifndef PARTITA_SERVER_STATE_TRANSACTION_WRITE_THROUGH_H_
#define PARTITA_SERVER_STATE_TRANSACTION_WRITE_THROUGH_H_

#include <memory>
#include <optional>
#include <vector>

#include "server/state/transaction/journal.h"

namespace partita {

// A commit that is stored first and made visible afterwards. So it can share one transaction of
// storage with records that no backlog could undo, such as functions. The journal writes nothing
// else between its first step and its destruction.
class WriteThrough {
 public:
  struct Change {
    std::shared_ptr<Cell> cell;
    // What the caller saw there. It keeps that alive, so Publish frees nothing under a mutex.
    const ResourceState* before = nullptr;
    // If it is null, the cell is only checked.
    std::shared_ptr<const ResourceState> after;
  };

  // The cells are of one container, and the caller holds their exclusive locks throughout.
  WriteThrough(Journal& journal, std::vector<Change> changes);

  // Stores the commits that this one follows, and adds what it will take to `growth`.
  absl::Status Begin(Quota::Growth& growth);

  // One of these two stores it. The first uses the journal's storage, and adds other records.
  absl::Status Write(Journal::Extra extra);
  // The second is for use within a transaction of another connection.
  absl::Status WriteTo(Storage& storage);
  // After that transaction has failed.
  void Abandon(const absl::Status& failure);

  // Once it is stored.
  void Publish();

 private:
  Journal& journal_;
  ResourceStore& store_;
  std::vector<Change> changes_;
  // Made by the first of Begin and Write that needs it.
  std::optional<Journal::Writer> writer_;
  bool is_stored_ = false;
  // Null unless replicas share the container.
  std::shared_ptr<ShardLease> shard_lease_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_WRITE_THROUGH_H_
