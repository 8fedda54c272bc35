#ifndef PARTITA_SERVER_STATE_TRANSACTION_LOCK_QUEUE_H_
#define PARTITA_SERVER_STATE_TRANSACTION_LOCK_QUEUE_H_

#include <condition_variable>

#include "absl/container/inlined_vector.h"

namespace partita {

// A transaction, as locks see it.
struct LockOwner {
  // How many of its requests are not yet granted.
  int pending = 0;
  std::condition_variable all_granted;
};

// One resource's shared or exclusive lock, granted in order of arrival. A transaction joins all its
// queues in one step, so the order is the same in each and there is no deadlock. The store's mutex
// guards all queues and owners.
class LockQueue {
 public:
  void Enqueue(LockOwner& owner, bool exclusive);
  // Succeeds only if there is no need to wait. May upgrade a shared lock.
  bool TryAcquire(LockOwner& owner, bool exclusive);
  // Releases the lock, or withdraws the request.
  void Leave(const LockOwner& owner);
  bool empty() const { return requests_.empty(); }

 private:
  struct Request {
    LockOwner* owner;
    bool exclusive;
    bool granted;
  };

  bool IsFreeFor(bool exclusive) const;

  // The granted ones come first.
  absl::InlinedVector<Request, 1> requests_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_LOCK_QUEUE_H_
