#include "server/cluster/copy_refresher.h"

#include "tensor/errors.h"

namespace partita {

using std::chrono::milliseconds;

void CopyRefresher::Start() {
  worker_.Start("partita-copy", [this] { return RefreshThoseDue(); });
}

void CopyRefresher::Suspend(const std::string& container) {
  const std::lock_guard lock(mutex_);
  const auto known = copies_.find(container);
  if (known == copies_.end()) return;
  known->second->version = 0;
  local_.store.shards().ExpireCopy(container);
}

void CopyRefresher::Resume(const std::string& container, milliseconds bound, int64_t version) {
  const std::lock_guard lock(mutex_);
  if (const auto known = copies_.find(container);
      known != copies_.end() && known->second->bound != bound) {
    copies_.erase(known);
    local_.store.shards().DropCopy(container);
  }
  if (bound.count() == 0) return;
  std::shared_ptr<Copy>& copy = copies_[container];
  if (copy == nullptr) {
    copy = std::make_shared<Copy>();
    copy->bound = bound;
  }
  copy->version = version;
  copy->is_resumed = true;
  worker_.Wake();
}

absl::StatusOr<int64_t> CopyRefresher::ReadVersion(const std::string& container) {
  constexpr const char* kVersion = "SELECT max(version) FROM partita_catalog WHERE container = $1";
  ASSIGN_OR_RETURN(const postgres::Rows rows, storage_.connection().Query(kVersion, {container}));
  return rows.Integer(0, 0);
}

bool CopyRefresher::IfCurrent(const std::string& container, const std::shared_ptr<Copy>& copy,
                              absl::FunctionRef<bool()> change) {
  const std::lock_guard lock(mutex_);
  const auto known = copies_.find(container);
  return known != copies_.end() && known->second == copy && change();
}

Worker::Rest CopyRefresher::RefreshThoseDue() {
  std::unique_lock lock(mutex_);
  const auto copies = copies_;
  lock.unlock();
  LeaseClock::Time next = LeaseClock::Now() + std::chrono::hours(1);
  for (const auto& [container, copy] : copies) {
    if (const LeaseClock::Time start = LeaseClock::Now();
        copy->is_resumed.exchange(false) || start >= copy->due) {
      // Refreshing four times within the bound lets a copy outlast a refresh that is slow or fails.
      const milliseconds period = copy->bound / 4;
      const bool has_copy = Refresh(container, copy).ok() && copy->stamps;
      copy->due = start + (has_copy ? period : std::min(period, settings_.tick()));
    }
    next = std::min(next, copy->due);
  }
  return {.time = std::chrono::ceil<milliseconds>(next - LeaseClock::Now())};
}

absl::Status CopyRefresher::Refresh(const std::string& container,
                                    const std::shared_ptr<Copy>& copy) {
  LocalShards& shards = local_.store.shards();
  if (IfCurrent(container, copy, [&] { return shards.RenewOwnedCopy(container, copy->bound); })) {
    copy->stamps.reset();
    return absl::OkStatus();
  }
  const LeaseClock::Time end = LeaseClock::Now() + copy->bound;
  const PostgresStorage::Stamps none;
  PostgresStorage::Difference difference;
  LoadedRecords contents;
  int64_t version = 0;
  RETURN_IF_ERROR(storage_.Read([&]() -> absl::Status {
    ASSIGN_OR_RETURN(version, ReadVersion(container));
    ASSIGN_OR_RETURN(difference, storage_.ChangesSince(copy->stamps ? *copy->stamps : none,
                                                       RecordKind::kResource, container));
    ASSIGN_OR_RETURN(const PostgresStorage::Difference mode,
                     storage_.ChangesSince(none, RecordKind::kDurability, container));
    std::ranges::copy(mode.changed, std::back_inserter(difference.changed));
    ASSIGN_OR_RETURN(contents, LoadedRecords::Load(storage_, difference.changed, local_.allocator,
                                                   settings_.warn));
    return absl::OkStatus();
  }));
  // The catalog is behind, and resumes the copy once it has caught up.
  if (version != copy->version) return absl::OkStatus();
  for (std::string& name : difference.removed)
    contents.resources.push_back({.key = {.name = std::move(name)}});
  const Durability mode = contents.modes.empty() ? local_.store.DurabilityOf(container)
                                                 : contents.modes.begin()->second;
  const bool is_updated = IfCurrent(container, copy, [&] {
    if (version != copy->version) return false;
    // Storage says nothing about the state of a container whose durability is off.
    if (mode == Durability::kOff) {
      shards.DropCopy(container);
      return false;
    }
    return shards.UpdateCopy(container, std::move(contents.resources), !copy->stamps, end);
  });
  copy->stamps = is_updated ? std::optional(std::move(difference.stamps)) : std::nullopt;
  return absl::OkStatus();
}

}  // namespace partita
