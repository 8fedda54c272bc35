#include "server/state/transaction/flush_queue.h"

#include <algorithm>
#include <utility>

namespace partita {

void FlushQueue::Add(const std::shared_ptr<Cell>& cell,
                     std::shared_ptr<const ResourceDelta> delta) {
  if (cell->durability() == Durability::kOff) return;
  if (cell->durability() == Durability::kPeriodic && periodic_.empty()) changed_.notify_all();
  Change& change = (cell->durability() == Durability::kSync ? sync_ : periodic_)[cell.get()];
  if (change.cell == nullptr) change.cell = cell;
  if (delta == nullptr) {
    change.is_whole = true;
    change.deltas.clear();
  } else if (!change.is_whole) {
    change.deltas.push_back(std::move(delta));
  }
}

void FlushQueue::AddUndo(const std::shared_ptr<Cell>& cell,
                         const std::shared_ptr<const ResourceState>& before) {
  if (cell->unconfirmed() == next_flush_) return;
  undo_[cell.get()] = {.cell = cell, .before = before};
  cell->set_unconfirmed(next_flush_);
}

void FlushQueue::Observe(const Cell& cell, Dependency& dependency) {
  dependency.is_strict |= cell.durability() == Durability::kSync || cell.unconfirmed() != nullptr;
  dependency.saw_unstored |=
      cell.durability() == Durability::kPeriodic && cell.commit() > periodic_commit_;
  if (cell.unconfirmed() != nullptr) WaitAlsoFor(cell.unconfirmed(), dependency.pending_flush);
  if (dependency.is_strict && dependency.saw_unstored) AwaitNextFlush(dependency);
}

void FlushQueue::AwaitNextFlush(Dependency& dependency) {
  if (!std::exchange(is_awaited_, true)) changed_.notify_all();
  needs_periodic_changes_ |= dependency.saw_unstored;
  WaitAlsoFor(next_flush_, dependency.pending_flush);
}

FlushQueue::Batch FlushQueue::Take(bool with_periodic_changes, uint64_t last_commit) {
  Batch batch{.flush =
                  std::exchange(next_flush_, std::make_shared<Flush>(next_flush_->number() + 1))};
  batch.undo.swap(undo_);
  const auto take = [&](Changes& changes) {
    for (auto& [cell, change] : changes) {
      if (cell->durability() == Durability::kOff) continue;
      change.state = cell->state();
      batch.changes.push_back(std::move(change));
    }
    changes.clear();
  };
  take(sync_);
  if (with_periodic_changes || needs_periodic_changes_) {
    take(periodic_);
    batch.periodic_commit = last_commit;
  }
  is_awaited_ = needs_periodic_changes_ = false;
  return batch;
}

void FlushQueue::Confirm(const Batch& batch) {
  for (const auto& [key, undo] : batch.undo) {
    if (undo.cell->unconfirmed() == batch.flush) undo.cell->set_unconfirmed(nullptr);
  }
  periodic_commit_ = std::max(periodic_commit_, batch.periodic_commit);
  failure_ = absl::OkStatus();
  batch.flush->SetOutcome(absl::OkStatus());
}

PendingFlush FlushQueue::Fail(Batch& batch, const absl::Status& failure, uint64_t commit,
                              Quota& quota) {
  failure_ = Unshared(failure);
  Batch later = Take(true, 0);
  for (const Batch* failed : {&batch, &later}) {
    for (const Change& change : failed->changes) {
      const bool is_undone =
          batch.undo.contains(change.cell.get()) || later.undo.contains(change.cell.get());
      // A sync resource that is rolled back matches storage again, and needs no write.
      if (is_undone && change.cell->durability() == Durability::kSync) continue;
      if (is_undone || change.is_whole) Add(change.cell, nullptr);
      for (const auto& delta : change.deltas) Add(change.cell, delta);
    }
  }
  for (const Batch* failed : {&later, &batch}) {
    for (const auto& [key, undo] : failed->undo) {
      undo.cell->Install(undo.before, commit);
      undo.cell->set_unconfirmed(nullptr);
      quota.Recount(*undo.cell);
    }
    failed->flush->SetOutcome(failure);
  }
  changed_.notify_all();
  return later.flush;
}

}  // namespace partita
