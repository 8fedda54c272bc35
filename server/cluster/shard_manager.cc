#include "server/cluster/shard_manager.h"

#include <pthread.h>

#include "absl/strings/escaping.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// There are two loader threads, so that one large group does not hold up all the others.
constexpr int kLoaders = 2;
constexpr std::chrono::milliseconds kCancellationPoll(10);

}  // namespace

void ShardManager::Start() {
  while (loaders_.size() < kLoaders) loaders_.emplace_back([this] { ServeLoads(); });
  balancer_.Start("partita-tend", [this] {
    if (local_.store.shards().has_lease()) Balance();
    // Each heartbeat wakes it.
    return Worker::Rest{.time = settings_.lease};
  });
}

void ShardManager::Stop() {
  balancer_.Stop();
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& loader : loaders_) loader.join();
  loaders_.clear();
}

ShardManager::Pin ShardManager::PinWith(std::atomic<int>& count) {
  ++count;
  return {nullptr, [&count](void* /*nothing*/) { --count; }};
}

bool ShardManager::IsMoving(const std::string& group) const {
  const std::lock_guard lock(mutex_);
  return moves_.contains(group);
}

std::shared_ptr<ShardManager::Move> ShardManager::Request(const std::string& group,
                                                          bool is_urgent) {
  if (const auto known = moves_.find(group); known != moves_.end()) {
    // A call need not wait behind the orphans.
    if (is_urgent && std::erase(wanted_, group) > 0) wanted_.push_front(group);
    return known->second;
  }
  if (local_.store.shards().Owns(group)) return nullptr;
  is_urgent ? wanted_.push_front(group) : wanted_.push_back(group);
  changed_.notify_all();
  return moves_[group] = std::make_shared<Move>();
}

void ShardManager::Finish(const std::string& group, const absl::Status& outcome) {
  const std::lock_guard lock(mutex_);
  moves_.extract(group).mapped()->outcome = Unshared(outcome);
  changed_.notify_all();
}

absl::Status ShardManager::Take(std::span<const std::string> groups,
                                const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  for (const std::string& group : groups) {
    const std::shared_ptr<const Move> move = Request(group, /*is_urgent=*/true);
    if (move == nullptr) continue;
    const std::optional<absl::Status>& outcome = move->outcome;
    while (!outcome) {
      RETURN_IF_ERROR(cancellation.Check());
      RETURN_IF_ERROR(membership_.CheckContact());
      changed_.wait_for(lock, kCancellationPoll);
    }
    if (!outcome->ok()) return Unshared(*outcome);
  }
  return absl::OkStatus();
}

void ShardManager::ServeLoads() {
  pthread_setname_np(pthread_self(), "partita-load");
  PostgresStorage storage(settings_.ConnectionOptions(local_.store.shards()));
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_stopping_ || !wanted_.empty(); });
    if (is_stopping_) return;
    const std::string group = std::move(wanted_.front());
    wanted_.pop_front();
    lock.unlock();
    const absl::Status loaded = Load(group, storage);
    HeapGuard::Reset();
    Finish(group, FromPostgres(loaded));
  }
}

absl::Status ShardManager::Load(const std::string& group, PostgresStorage& storage) {
  std::unique_lock term_lock(term_mutex_);
  const int64_t term = term_;
  term_lock.unlock();
  ASSIGN_OR_RETURN(const int64_t token, leases_.Acquire(storage.connection(), group));
  if (token == 0) return absl::OkStatus();
  LoadedRecords contents;
  int64_t catalog_version = 0;
  std::optional<int64_t> unplaced_bytes;
  absl::Status status = storage.Read([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const postgres::Rows rows,
                     storage.connection().Query("SELECT catalog FROM partita_store"));
    catalog_version = rows.Integer(0, 0);
    if (!IsPlaced(group)) {
      ASSIGN_OR_RETURN(unplaced_bytes, MeasureUnplaced(group, storage));
    }
    ASSIGN_OR_RETURN(const std::vector<RecordKey> keys, storage.ListGroup(group));
    ASSIGN_OR_RETURN(contents,
                     LoadedRecords::Load(storage, keys, local_.allocator, settings_.warn));
    return absl::OkStatus();
  });
  // The last owner may have changed the functions along with the state.
  if (status.ok()) status = catch_up_(catalog_version);
  if (!status.ok()) {
    settings_.warn(absl::StrCat("cannot take over '", absl::Utf8SafeCHexEscape(group),
                                "': ", status.message()));
    leases_.GiveUp({&token, 1}).IgnoreError();
    return status;
  }
  term_lock.lock();
  if (term != term_) return absl::OkStatus();
  if (unplaced_bytes) local_.store.quota().set_unowned_bytes(*unplaced_bytes);
  local_.journal.Adopt(group, token, contents);
  term_lock.unlock();
  local_.requests.Track(group);
  ++taken_;
  if (!contents.resources.empty())
    settings_.inform(absl::StrCat("took over '", absl::Utf8SafeCHexEscape(group), "'"));
  return absl::OkStatus();
}

// Such groups have no owner while they are idle, so otherwise no quota would count them.
absl::StatusOr<int64_t> ShardManager::MeasureUnplaced(const std::string& group,
                                                      PostgresStorage& storage) const {
  constexpr const char* kSizes = R"(
    SELECT container, name, sum(length(bytes)) FROM partita_parts
    WHERE kind = $1 AND container >= $2 AND container < $3 GROUP BY 1, 2)";
  std::string end = settings_.unplaced_prefix;
  ++end.back();
  ASSIGN_OR_RETURN(const postgres::Rows rows,
                   storage.connection().Query(kSizes, {static_cast<int64_t>(RecordKind::kResource),
                                                       settings_.unplaced_prefix, end}));
  int64_t bytes = 0;
  for (int row = 0; row < rows.size(); ++row) {
    const std::string_view container = rows.Bytes(row, 0);
    if (GroupOf(container) != group && !local_.store.shards().Owns(GroupOf(container)))
      bytes += Quota::ChargeForRecord(container, rows.Bytes(row, 1), rows.Integer(row, 2));
  }
  return bytes;
}

void ShardManager::LoseAll() {
  const std::lock_guard term_lock(term_mutex_);
  ++term_;
  local_.journal.EvictAll();
}

void ShardManager::Balance() {
  const std::lock_guard release_lock(release_mutex_);
  LocalShards& shards = local_.store.shards();
  const std::shared_ptr<const Replicas> live = membership_.live();
  const auto belongs_elsewhere = [&](const std::string& group) {
    const Replica* place = live->PlaceOf(group);
    return place != nullptr && place->id != settings_.id;
  };
  const LeaseClock::Time now = LeaseClock::Now();
  std::map<std::string, LeaseClock::Time> idle_since;
  std::vector<std::string> idle;
  std::vector<std::string> misplaced;
  for (std::string& group : shards.OwnedGroups()) {
    const bool is_needless =
        IsPlaced(group) ? empty_pins_ == 0 && shards.IsEmpty(group) : unplaced_pins_ == 0;
    if (is_needless && !shards.IsInUse(group)) {
      const LeaseClock::Time since = idle_since_.try_emplace(group, now).first->second;
      idle_since[group] = since;
      if (now - since >= settings_.tick() / 2) idle.push_back(std::move(group));
    } else if (IsPlaced(group) && belongs_elsewhere(group)) {
      misplaced.push_back(std::move(group));
    }
  }
  for (const std::string& group : idle) idle_since.erase(group);
  idle_since_ = std::move(idle_since);
  Release(std::move(idle), Departure::kIdle);
  Release(std::move(misplaced), Departure::kMisplaced);
  {
    // Other replicas may shrink what was measured, and the next load measures it again.
    const std::lock_guard lock(mutex_);
    const auto is_placed = [&](const std::string& group) { return IsPlaced(group); };
    if (moves_.empty() && std::ranges::all_of(shards.OwnedGroups(), is_placed))
      local_.store.quota().set_unowned_bytes(0);
  }

  const Replica* self = live->Find(settings_.id);
  if (self == nullptr || self->is_leaving) return;
  for (const std::string& group : leases_.Orphans().value_or(std::vector<std::string>())) {
    if (!IsPlaced(group) || belongs_elsewhere(group)) continue;
    const std::lock_guard lock(mutex_);
    Request(group, /*is_urgent=*/false);
  }
}

void ShardManager::Vacate() {
  // With nobody to take them, they are served to the end.
  if (membership_.live()->PlaceOf("") == nullptr || !local_.store.shards().has_lease()) return;
  const std::lock_guard release_lock(release_mutex_);
  std::vector<std::string> groups = local_.store.shards().OwnedGroups();
  std::erase_if(groups, [&](const std::string& group) { return !IsPlaced(group); });
  Release(std::move(groups), Departure::kForced);
}

void ShardManager::Release(std::vector<std::string> groups, Departure departure) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(groups, [&](const std::string& group) { return moves_.contains(group); });
    for (const std::string& group : groups) moves_[group] = std::make_shared<Move>();
  }
  if (groups.empty()) return;
  const std::vector<int64_t> tokens =
      local_.journal.Release(groups, /*forced=*/departure == Departure::kForced);
  // If this fails, their calls still come here, and the first takes them back.
  if (departure == Departure::kIdle) {
    leases_.GiveUp(tokens).IgnoreError();
  } else if (!tokens.empty() && leases_.HandOver(tokens).ok()) {
    handed_over_ += std::ssize(tokens);
    settings_.inform(absl::StrCat("handed over ", tokens.size(), " groups of containers"));
  }
  for (const std::string& group : groups) Finish(group, absl::OkStatus());
}

}  // namespace partita
