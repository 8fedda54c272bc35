#include "server/state/transaction/write_through.h"

#include "tensor/errors.h"

namespace partita {

WriteThrough::WriteThrough(Journal& journal, std::vector<Change> changes)
    : journal_(journal), store_(journal.store()), changes_(std::move(changes)) {
  // The first measurement may be slow, so it is made here rather than under the store's mutex.
  for (const Change& change : changes_)
    Quota::ChargeFor(*change.cell, change.after.get(), change.cell->durability());
}

absl::Status WriteThrough::Begin(Quota::Growth& growth) {
  if (changes_.empty()) return absl::OkStatus();
  writer_.emplace(journal_);
  LockedCells cells = store_.Lock();
  is_stored_ = changes_.front().cell->durability() != Durability::kOff;
  const auto may_be_undone = [](const Change& change) {
    return change.cell->unconfirmed() != nullptr;
  };
  if (is_stored_ || std::ranges::any_of(changes_, may_be_undone)) {
    cells.unlock();
    RETURN_IF_ERROR(writer_->Flush(/*with_periodic_changes=*/true));
    cells.lock();
  }
  const std::shared_ptr<ShardLease>& shard_lease = changes_.front().cell->shard_lease();
  if (shard_lease != nullptr && shard_lease->state != ShardLease::State::kOwned)
    return ContainerHasLeft();
  for (const Change& change : changes_) {
    if (change.cell->state().get() != change.before)
      return absl::UnavailableError("what the call saw has been undone; try again");
    if (change.after != nullptr)
      growth.Add(*change.cell, change.after.get(), change.cell->durability());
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
  if (!writer_) writer_.emplace(journal_);
  return writer_->Flush(/*with_periodic_changes=*/false, &both);
}

absl::Status WriteThrough::WriteTo(Storage& storage) {
  if (shard_lease_ != nullptr) RETURN_IF_ERROR(storage.Fence({&shard_lease_->token, 1}));
  for (const Change& change : changes_) {
    if (!is_stored_ || change.after == nullptr) continue;
    RETURN_IF_ERROR(writer_->WriteResource(storage, *change.cell, change.after.get()));
  }
  return absl::OkStatus();
}

void WriteThrough::Abandon(const absl::Status& failure) {
  if (shard_lease_ == nullptr || (!absl::IsUnknown(failure) && !absl::IsAborted(failure))) return;
  // Memory may now differ from storage, so the group must be read again under a new token.
  CellTable::Discarded discarded;
  LockedCells cells = store_.Lock();
  shard_lease_->state = ShardLease::State::kLeaving;
  cells.unlock();
  writer_->Flush(/*with_periodic_changes=*/true).IgnoreError();
  cells.lock();
  cells->Evict(*shard_lease_, discarded);
}

void WriteThrough::Publish() {
  if (changes_.empty()) return;
  const LockedCells cells = store_.Lock();
  const uint64_t commit = cells->NewCommit();
  cells->AdvanceEpoch();
  for (const Change& change : changes_) {
    if (change.after != nullptr) cells->Install(*change.cell, change.after, commit);
  }
}

}  // namespace partita
