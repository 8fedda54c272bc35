#ifndef PARTITA_SERVER_STATE_TRANSACTION_WRITE_THROUGH_H_
#define PARTITA_SERVER_STATE_TRANSACTION_WRITE_THROUGH_H_

#include <memory>
#include <optional>
#include <vector>

#include "server/state/transaction/journal.h"

namespace partita {

// A commit that is stored first and made visible afterwards, the reverse of the usual order. So it
// can share one storage transaction with records that the FlushQueue could not roll back, such as
// functions. The journal writes nothing else between the first step of this and its destruction.
class WriteThrough {
 public:
  struct Change {
    std::shared_ptr<Cell> cell;
    // The state that the caller saw in the cell. The caller keeps it alive, so that Publish frees
    // nothing under a mutex.
    const ResourceState* before = nullptr;
    // If this is null, the cell is only checked to be unchanged.
    std::shared_ptr<const ResourceState> after;
  };

  // The cells are of one container, and the caller holds their exclusive locks throughout.
  WriteThrough(Journal& journal, std::vector<Change> changes);

  // Flushes the earlier commits that this one depends on, and adds its size to `growth`.
  absl::Status Begin(Quota::Growth& growth);

  // Either Write or WriteTo stores the commit. Write uses the journal's storage, and adds other
  // records.
  absl::Status Write(Journal::Extra extra);
  // WriteTo is for use within a transaction of another connection.
  absl::Status WriteTo(Storage& storage);
  // Must be called if that transaction fails.
  void Abandon(const absl::Status& failure);

  // Makes the commit visible, once it is stored.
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
