// Makes retried requests idempotent. The reply to a call that wrote is itself a resource, written
// in the same commit. So it is as atomic and as durable as the call, and a concurrent duplicate
// waits for the first at its lock.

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

// Tracks the remembered replies, and deletes the oldest as new ones arrive. Thread-safe.
class RequestLog {
 public:
  struct Limits {
    std::chrono::seconds age = std::chrono::minutes(10);
    size_t bytes = size_t{64} << 20;
  };

  // Tracks the replies that the store already has for containers that start with `prefix`.
  RequestLog(ResourceStore& store, std::string_view prefix, Limits limits);

  // Tracks the replies of a group that has arrived at this replica.
  void Track(std::string_view group);

  ResourceHandle HandleOf(std::string_view container, std::string_view id) const;
  // Tracks a reply that has been committed.
  void Remember(const ResourceHandle& handle, const std::shared_ptr<const ReplyState>& reply);
  // Whether the request was applied within the age limit, but its reply was evicted to save memory.
  bool WasCrowdedOut(const ResourceHandle& handle);

 private:
  struct Entry {
    ResourceHandle handle;
    // The cell may hold a newer reply by the time that this one expires.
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
