// What makes retries safe. The reply to a call that wrote is itself a resource,
// written in the same commit. So it is as atomic and as durable as the call, and
// a duplicate in flight waits for the first at its lock.

#ifndef PARTITA_SERVER_STATE_TRANSACTION_REQUEST_LOG_H_
#define PARTITA_SERVER_STATE_TRANSACTION_REQUEST_LOG_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/state/resources/reply_state.h"
#include "server/state/transaction/applied_ids.h"
#include "server/state/transaction/resolver.h"
#include "tensor/tensor.h"

namespace partita {

// Forgets replies, oldest first, as new ones come. Thread-safe.
class RequestLog {
 public:
  struct Limits {
    std::chrono::seconds age = std::chrono::minutes(10);
    size_t bytes = size_t{64} << 20;
  };

  // Takes charge of the replies that the store has for containers that start
  // with `prefix`.
  RequestLog(ResourceStore& store, std::string_view prefix, Limits limits);

  // The same for a group that has come to this replica.
  void Track(std::string_view group);

  ResourceHandle HandleOf(std::string_view container, std::string_view id) const;
  // After the reply has been committed.
  void Remember(const ResourceHandle& handle, const std::shared_ptr<const ReplyState>& reply);
  // Whether the request was applied within the window, though its reply has had to make room.
  bool WasCrowdedOut(const ResourceHandle& handle);

 private:
  struct Entry {
    ResourceHandle handle;
    // The cell may hold a newer one by the time that this expires.
    std::weak_ptr<const ResourceState> reply;
    std::chrono::sys_seconds time;
    size_t weight = 0;
  };

  void Track(std::string_view container, ResourceStore::Match match);
  // These two need the mutex.
  void DropEvicted();
  void Add(const ResourceHandle& handle, const std::shared_ptr<const ResourceState>& state,
           std::chrono::sys_seconds now);
  void Forget(const std::vector<Entry>& entries);

  const Resolver resolver_;
  const Limits limits_;
  std::mutex mutex_;
  std::deque<Entry> entries_;
  size_t weight_ = 0;
  AppliedIds crowded_out_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_REQUEST_LOG_H_
