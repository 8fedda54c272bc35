#include "server/state/transaction/request_log.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "server/state/transaction/transaction.h"
#include "tensor/errors.h"

namespace partita {
namespace {

uint64_t HashOf(const ResourceHandle& handle) {
  const auto& cell = static_cast<const Cell&>(*handle.target);
  return absl::HashOf(cell.container(), cell.name());
}

}  // namespace

RequestLog::RequestLog(ResourceStore& store, std::string_view prefix, Limits limits)
    : resolver_(store, kRequestsPrefix.substr(0, kRequestsPrefix.size() - 1), ""), limits_(limits) {
  Track(prefix, ResourceStore::Match::kByPrefix);
}

void RequestLog::Track(std::string_view group) {
  Track(group, ResourceStore::Match::kExactly);
  Track(absl::StrCat(group, "/"), ResourceStore::Match::kByPrefix);
}

void RequestLog::Track(std::string_view container, ResourceStore::Match match) {
  const auto listings = resolver_.store().List(absl::StrCat(kRequestsPrefix, container), match);
  if (listings.empty()) return;
  const std::lock_guard lock(mutex_);
  DropEvicted();
  for (const auto& [cell, state] : listings) Add({.target = cell}, state, ReplyState::Now());
  std::ranges::stable_sort(entries_, {}, &Entry::time);
}

// Drops the entries of containers that have left this replica, which would count twice if they came
// back.
void RequestLog::DropEvicted() {
  std::erase_if(entries_, [&](const Entry& entry) {
    const bool is_gone = entry.reply.expired();
    if (is_gone) weight_ -= entry.weight;
    return is_gone;
  });
}

ResourceHandle RequestLog::HandleOf(std::string_view container, std::string_view id) const {
  return resolver_.Handle(container, id);
}

void RequestLog::Add(const ResourceHandle& handle,
                     const std::shared_ptr<const ResourceState>& state,
                     std::chrono::sys_seconds now) {
  // A damaged reply has no time, so it is kept for the whole age limit.
  const auto* reply = state->As<ReplyState>();
  entries_.push_back({.handle = {.target = handle.target},
                      .reply = state,
                      .time = reply != nullptr ? reply->time : now,
                      .weight = reply != nullptr ? reply->Weight() : ReplyState::kBaseWeight});
  weight_ += entries_.back().weight;
}

void RequestLog::Remember(const ResourceHandle& handle,
                          const std::shared_ptr<const ReplyState>& reply) {
  std::vector<Entry> expired;
  {
    const std::lock_guard lock(mutex_);
    Add(handle, reply, reply->time);
    while (!entries_.empty() &&
           (weight_ > limits_.bytes || reply->time - entries_.front().time > limits_.age)) {
      weight_ -= entries_.front().weight;
      if (reply->time - entries_.front().time <= limits_.age)
        crowded_out_.Add(HashOf(entries_.front().handle), entries_.front().time);
      // A reply that is already gone, as when its container has left this replica, needs no
      // deleting.
      if (!entries_.front().reply.expired()) expired.push_back(std::move(entries_.front()));
      entries_.pop_front();
    }
  }
  if (!expired.empty()) Forget(expired);
}

bool RequestLog::WasCrowdedOut(const ResourceHandle& handle) {
  const uint64_t hash = HashOf(handle);
  const std::lock_guard lock(mutex_);
  crowded_out_.Expire(ReplyState::Now() - limits_.age);
  return crowded_out_.Contains(hash);
}

void RequestLog::Forget(const std::vector<Entry>& entries) {
  Cancellation patience;
  patience.LimitTo(std::chrono::milliseconds(100));
  // Nobody waits for this to reach the disk.
  PendingFlush pending_flush;
  TransactionOptions options{.resolver = &resolver_,
                             .allocator = &HostAllocator::Default(),
                             .cancellation = &patience,
                             .writes = true,
                             .pending_flush = &pending_flush,
                             .may_acquire_leases = false};
  for (const Entry& entry : entries)
    options.claims.push_back({.cell = resolver_.CellOf(entry.handle), .writes = true});
  const absl::Status status =
      Transaction::Run(std::move(options), [&](Transaction& transaction) -> absl::Status {
        for (const Entry& entry : entries) {
          ASSIGN_OR_RETURN(const ResourceState* state, transaction.ReadState(entry.handle));
          if (state != nullptr && state == entry.reply.lock().get())
            RETURN_IF_ERROR(transaction.Destroy(entry.handle));
        }
        return absl::OkStatus();
      });
  if (status.ok()) return;
  // The disk is failing, a retry holds a lock, or a container is leaving. A later call tries again.
  const std::lock_guard lock(mutex_);
  entries_.insert(entries_.begin(), entries.begin(), entries.end());
  for (const Entry& entry : entries) weight_ += entry.weight;
}

}  // namespace partita
