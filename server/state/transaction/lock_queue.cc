#include "server/state/transaction/lock_queue.h"

#include <algorithm>

namespace partita {

bool LockQueue::IsFreeFor(bool exclusive) const {
  return requests_.empty() ||
         (!exclusive && requests_.back().granted && !requests_.back().exclusive);
}

void LockQueue::Enqueue(LockOwner& owner, bool exclusive) {
  const bool granted = IsFreeFor(exclusive);
  requests_.push_back({.owner = &owner, .exclusive = exclusive, .granted = granted});
  if (!granted) ++owner.pending;
}

bool LockQueue::TryAcquire(LockOwner& owner, bool exclusive) {
  if (std::ranges::count(requests_, &owner, &Request::owner) > 0) {
    const bool is_sole_holder = std::ranges::count(requests_, true, &Request::granted) == 1;
    if (exclusive && is_sole_holder) requests_.front().exclusive = true;
    return is_sole_holder || !exclusive;
  }
  if (!IsFreeFor(exclusive)) return false;
  Enqueue(owner, exclusive);
  return true;
}

void LockQueue::Leave(const LockOwner& owner) {
  const auto* mine = std::ranges::find(requests_, &owner, &Request::owner);
  if (mine == requests_.end()) return;
  requests_.erase(mine);
  for (Request& request : requests_) {
    if (request.exclusive && &request != &requests_.front()) break;
    if (!request.granted) {
      request.granted = true;
      if (--request.owner->pending == 0) request.owner->all_granted.notify_one();
    }
    if (request.exclusive) break;
  }
}

}  // namespace partita
