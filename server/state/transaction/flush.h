#ifndef PARTITA_SERVER_STATE_TRANSACTION_FLUSH_H_
#define PARTITA_SERVER_STATE_TRANSACTION_FLUSH_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/status.h"

namespace partita {

// One write of a batch of commits to storage, which replies may wait for. Thread-safe.
class Flush {
 public:
  using Callback = std::function<void(const absl::Status&)>;

  // Later flushes have higher numbers, and fail if an earlier one does.
  explicit Flush(uint64_t number) : number_(number) {}

  uint64_t number() const { return number_; }

  // Calls back at once if the flush is over, and otherwise from the thread that ends it.
  void WhenOver(Callback callback);
  absl::Status Wait();
  // Why it failed, if it has.
  absl::Status failure() const;

  // Ending a flush takes two steps, so that the outcome can be set under a lock while the callbacks
  // run outside it.
  void SetOutcome(absl::Status status);
  void Notify();

 private:
  const uint64_t number_;
  mutable std::mutex mutex_;
  std::optional<absl::Status> outcome_;
  std::vector<Callback> callbacks_;
};

// What a reply must wait for. Null if nothing.
using PendingFlush = std::shared_ptr<Flush>;

// Makes `pending_flush` cover `flush` too, which may be null. It keeps the later of the two, unless
// the one that it holds has failed.
void WaitAlsoFor(const PendingFlush& flush, PendingFlush& pending_flush);

// Copies a status for another thread. Threads must not share one, because it counts its references
// inside the packaged Abseil, where ThreadSanitizer cannot see the synchronisation.
inline absl::Status Unshared(const absl::Status& status) {
  return {status.code(), status.message()};
}

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_FLUSH_H_
