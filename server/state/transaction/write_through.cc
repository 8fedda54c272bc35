#include "server/state/transaction/write_through.h"

#include "tensor/errors.h"

namespace partita {

WriteThrough::WriteThrough(Journal& journal, std::vector<Change> changes)
    : journal_(journal),
      store_(journal.store_),
      changes_(std::move(changes)),
      write_lock_(journal.write_mutex_, std::defer_lock) {
  // Now, and not later under the store's mutex.
  for (const Change& change : changes_)
    Quota::ChargeFor(*change.cell, change.after.get(), change.cell->durability_);
}

absl::Status WriteThrough::Begin(Quota::Growth& growth) {
  if (changes_.empty()) return absl::OkStatus();
  write_lock_.lock();
  std::unique_lock lock(store_.mutex_);
  is_stored_ = changes_.front().cell->durability_ != Durability::kOff;
  const auto may_be_undone = [](const Change& change) {
    return change.cell->unconfirmed_ != nullptr;
  };
  if (is_stored_ || std::ranges::any_of(changes_, may_be_undone)) {
    lock.unlock();
    RETURN_IF_ERROR(journal_.FlushQueued(true, nullptr));
    lock.lock();
  }
  const std::shared_ptr<ShardLease>& shard_lease = changes_.front().cell->shard_lease_;
  if (shard_lease != nullptr && shard_lease->state != ShardLease::State::kOwned)
    return absl::UnavailableError("the container has just left this replica; try again");
  for (const Change& change : changes_) {
    if (change.cell->state_.get() != change.before)
      return absl::UnavailableError("what the call saw has been undone; try again");
    if (change.after != nullptr)
      growth.Add(*change.cell, change.after.get(), change.cell->durability_);
  }
  shard_lease_ = shard_lease;
  return absl::OkStatus();
}

absl::Status WriteThrough::Write(Journal::Extra extra) {
  const auto write_both = [&](Storage& storage) -> absl::Status {
    RETURN_IF_ERROR(WriteTo(storage));
    return extra(storage);
  };
  const Journal::Extra both = write_both;
  if (!write_lock_) write_lock_.lock();
  return journal_.FlushQueued(false, &both);
}

absl::Status WriteThrough::WriteTo(Storage& storage) const {
  if (shard_lease_ != nullptr) RETURN_IF_ERROR(storage.Fence({&shard_lease_->token, 1}));
  for (const Change& change : changes_) {
    if (!is_stored_ || change.after == nullptr) continue;
    RETURN_IF_ERROR(journal_.WriteChange(
        storage, {.cell = change.cell, .is_whole = true, .state = change.after}));
  }
  return absl::OkStatus();
}

void WriteThrough::Abandon(const absl::Status& failure) {
  if (shard_lease_ == nullptr || (!absl::IsUnknown(failure) && !absl::IsAborted(failure))) return;
  // Memory may now differ from storage, so the group must be read again under a new token.
  LocalShards::Discarded discarded;
  std::unique_lock lock(store_.mutex_);
  shard_lease_->state = ShardLease::State::kLeaving;
  lock.unlock();
  journal_.FlushQueued(true, nullptr).IgnoreError();
  lock.lock();
  store_.shards_.Evict(*shard_lease_, discarded);
}

void WriteThrough::Publish() {
  if (changes_.empty()) return;
  const std::lock_guard lock(store_.mutex_);
  const uint64_t commit = ++store_.last_commit_;
  ++store_.epoch_;
  for (const Change& change : changes_) {
    if (change.after == nullptr) continue;
    change.cell->state_ = change.after;
    change.cell->commit_ = commit;
    store_.quota_.Recount(*change.cell);
  }
}

}  // namespace partita
