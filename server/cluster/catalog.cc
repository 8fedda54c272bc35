#include "server/cluster/catalog.h"

#include <algorithm>

#include "server/cluster/backoff.h"
#include "tensor/errors.h"

namespace partita {

using postgres::Rows;
using std::chrono::milliseconds;

absl::StatusOr<Catalog::Lock> Catalog::Acquire() {
  RETURN_IF_ERROR(membership_.CheckContact());
  return settings_.AwaitConnection(mutex_);
}

void Catalog::set_listener(Listener listener) {
  const Lock lock(mutex_);
  listener_ = std::move(listener);
}

void Catalog::Start() {
  worker_.Start("partita-catalog", [this] { return Worker::Rest{.time = RefreshAndPlanNext()}; });
}

milliseconds Catalog::RefreshAndPlanNext() {
  constexpr int kMaxTicks = 16;
  if (!Refresh().ok()) return settings_.tick();
  const Lock lock(mutex_);
  // Each try at a function that does not fit takes memory that calls may need.
  retry_ticks_ = incomplete_.empty() ? 0 : std::clamp(2 * retry_ticks_, 1, kMaxTicks);
  return retry_ticks_ > 0 ? retry_ticks_ * settings_.tick() : std::chrono::hours(1);
}

void Catalog::NoteVersion(int64_t version) const {
  if (version > version_) worker_.Wake();
}

absl::Status Catalog::Refresh() {
  ASSIGN_OR_RETURN(const Lock lock, Acquire());
  return FromPostgres(storage_.Read([&] { return ApplyChanges(); }));
}

absl::Status Catalog::ApplyChanges() {
  constexpr const char* kChanges = R"(
    SELECT container, version, max_staleness_ms FROM partita_catalog
    WHERE version > $1 ORDER BY version)";
  ASSIGN_OR_RETURN(const Rows rows, storage_.connection().Query(kChanges, {version_.load()}));
  const int64_t latest = rows.size() > 0 ? rows.Integer(rows.size() - 1, 1) : version_.load();
  std::optional<ChangeLog> log;
  if (version_ > 0) {
    ASSIGN_OR_RETURN(log, ReadChanges(storage_, version_, latest));
  }
  std::set<std::string> retried = incomplete_;
  for (int row = 0; row < rows.size(); ++row) {
    const std::string container(rows.Bytes(row, 0));
    if (container == kModelsContainer) {
      RETURN_IF_ERROR(ApplyModels(rows.Integer(row, 1)));
      continue;
    }
    const bool is_incomplete = retried.erase(container) > 0;
    // The state may have changed with the functions.
    copy_refresher_.Suspend(container);
    RETURN_IF_ERROR(
        ApplyFunctions(container, log && !is_incomplete ? &(*log)[container] : nullptr));
    copy_refresher_.Resume(container, milliseconds(rows.Integer(row, 2)), rows.Integer(row, 1));
  }
  for (const std::string& container : retried) RETURN_IF_ERROR(ApplyFunctions(container, nullptr));
  version_ = latest;
  membership_.Acknowledge(version_);
  return absl::OkStatus();
}

absl::Status Catalog::ApplyFunctions(const std::string& container, const Names* names) {
  PostgresStorage::Difference difference;
  if (names == nullptr) {
    ASSIGN_OR_RETURN(difference,
                     storage_.ChangesSince(stamps_[container], RecordKind::kFunction, container));
  } else {
    for (const auto& [name, is_there] : *names) {
      if (is_there) {
        difference.changed.push_back(
            {.kind = RecordKind::kFunction, .container = container, .name = name});
      } else {
        difference.removed.push_back(name);
      }
    }
  }
  ASSIGN_OR_RETURN(
      LoadedRecords contents,
      LoadedRecords::Load(storage_, difference.changed, HostAllocator::Default(), settings_.warn));
  const bool is_whole = !listener_ || listener_({.container = container,
                                                 .changed = std::move(contents.functions),
                                                 .removed = std::move(difference.removed)});
  if (is_whole) {
    incomplete_.erase(container);
  } else {
    incomplete_.insert(container);
    for (const RecordKey& key : difference.changed) difference.stamps[key.name] = 0;
  }
  if (names != nullptr) {
    NoteNames(container, *names);
  } else {
    stamps_[container] = std::move(difference.stamps);
  }
  return absl::OkStatus();
}

void Catalog::NoteNames(const std::string& container, const Names& names) {
  PostgresStorage::Stamps& stamps = stamps_[container];
  for (const auto& [name, is_there] : names) {
    if (is_there) {
      stamps[name] = 0;
    } else {
      stamps.erase(name);
    }
  }
}

absl::StatusOr<int64_t> Catalog::Announce(postgres::Connection& connection,
                                          std::string_view container) {
  constexpr const char* kAnnounce = R"(
    WITH store AS (UPDATE partita_store SET catalog = catalog + 1 RETURNING catalog)
    INSERT INTO partita_catalog (container, version) SELECT $1, catalog FROM store
    ON CONFLICT (container) DO UPDATE SET version = excluded.version
    RETURNING version)";
  RETURN_IF_ERROR(connection.Queue(kNotifyReplicas));
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kAnnounce, {container}));
  return rows.Integer(0, 0);
}

absl::StatusOr<int64_t> Catalog::Change(
    const std::string& container, absl::FunctionRef<absl::StatusOr<std::optional<Names>>()> edit,
    Ending end) {
  ASSIGN_OR_RETURN(const Lock lock, Acquire());
  int64_t version = 0;
  std::optional<Names> names;
  const absl::Status outcome = storage_.Write([&]() -> absl::Status {
    RETURN_IF_ERROR(storage_.connection().Queue("SELECT FROM partita_store FOR UPDATE"));
    RETURN_IF_ERROR(ApplyChanges());
    if (incomplete_.contains(container))
      return ResourceExhausted("this replica has too little memory for the container's functions");
    ASSIGN_OR_RETURN(names, edit());
    // Even with nothing to write, another caller may just have made the same change.
    version = version_;
    if (!names) return absl::OkStatus();
    ASSIGN_OR_RETURN(version, Announce(storage_.connection(), container));
    return LogChange(storage_, version, container, *names);
  });
  end(outcome);
  RETURN_IF_ERROR(FromPostgres(outcome));
  if (names) NoteNames(container, *names);
  NoteVersion(version);
  return version;
}

absl::StatusOr<int64_t> Catalog::ChangeFunctions(
    const std::string& container, absl::FunctionRef<absl::StatusOr<Names>(Storage&)> edit,
    Ending end) {
  const auto write = [&]() -> absl::StatusOr<std::optional<Names>> {
    ASSIGN_OR_RETURN(Names names, edit(storage_));
    if (names.empty()) return std::nullopt;
    return names;
  };
  return Change(container, write, end);
}

absl::Status Catalog::AwaitReplicas(int64_t version) {
  return WithContext(PollReplicas(version),
                     "the change is stored, but may not be in force everywhere");
}

absl::Status Catalog::PollReplicas(int64_t version) {
  constexpr const char* kBehind =
      "SELECT name FROM partita_replicas WHERE catalog < $1 AND expires > clock_timestamp()";
  constexpr milliseconds kLongestPause(50);
  for (Backoff backoff(settings_, kLongestPause);; backoff.Pause()) {
    ASSIGN_OR_RETURN(Lock lock, Acquire());
    const absl::StatusOr<Rows> behind = storage_.connection().Query(kBehind, {version});
    lock.unlock();
    if (!behind.ok() || behind->size() == 0) return FromPostgres(behind.status());
    if (backoff.IsLate())
      return Error(absl::StatusCode::kUnavailable, behind->Bytes(0, 0), " has yet to apply it");
  }
}

absl::Status Catalog::SetMaxStaleness(const std::string& container, milliseconds bound) {
  constexpr const char* kSet = R"(
    INSERT INTO partita_catalog VALUES ($1, 0, $2)
    ON CONFLICT (container) DO UPDATE SET max_staleness_ms = $2)";
  const auto set = [&]() -> absl::StatusOr<std::optional<Names>> {
    RETURN_IF_ERROR(storage_.connection().Queue(kSet, {container, bound.count()}));
    return Names();
  };
  ASSIGN_OR_RETURN(const int64_t version, Change(container, set, [](const absl::Status&) {}));
  return AwaitReplicas(version);
}

}  // namespace partita
