// The methods of Catalog that share the list of models.

#include "server/cluster/backoff.h"
#include "server/cluster/catalog.h"
#include "server/state/storage/record.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The key of the record that holds the version that a replica last tried, and its refusal or an
// empty string.
RecordKey AcknowledgementOf(int64_t replica) {
  return {.kind = RecordKind::kProbe, .container = kModelsContainer, .name = absl::StrCat(replica)};
}

struct Progress {
  // The name of a replica that has yet to answer.
  std::string awaited;
  std::string refusal;
};

absl::StatusOr<Progress> ReadProgress(PostgresStorage& storage, int64_t self, int64_t version) {
  constexpr const char* kOthers = R"(
    SELECT id, name FROM partita_replicas
    WHERE id <> $1 AND NOT is_leaving AND expires > clock_timestamp())";
  ASSIGN_OR_RETURN(const postgres::Rows others, storage.connection().Query(kOthers, {self}));
  Progress progress;
  for (int row = 0; row < others.size(); ++row) {
    absl::StatusOr<RecordReader> in =
        RecordReader::Open(storage, AcknowledgementOf(others.Integer(row, 0)));
    // A missing record reads as DATA_LOSS.
    if (!absl::IsDataLoss(in.status())) RETURN_IF_ERROR(in.status());
    if (!in.ok() || std::cmp_less(in->Number().value_or(0), version)) {
      progress.awaited = others.Bytes(row, 1);
      continue;
    }
    ASSIGN_OR_RETURN(const std::string refusal, in->String());
    if (!refusal.empty())
      progress.refusal = absl::StrCat("the replica ", others.Bytes(row, 1), " refuses ", refusal);
  }
  return progress;
}

}  // namespace

void Catalog::set_model_listener(ModelListener listener) {
  const Lock lock(mutex_);
  model_listener_ = std::move(listener);
}

absl::Status Catalog::ApplyModels(int64_t version) {
  ASSIGN_OR_RETURN(const PostgresStorage::Difference all,
                   storage_.ChangesSince({}, RecordKind::kModel, kModelsContainer));
  ASSIGN_OR_RETURN(
      const LoadedRecords contents,
      LoadedRecords::Load(storage_, all.changed, HostAllocator::Default(), settings_.warn));
  if (model_listener_) model_listener_(contents.models, version);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Catalog::ChangeModels(absl::FunctionRef<absl::Status(Storage&)> write,
                                              Ending end) {
  const auto edit = [&]() -> absl::StatusOr<std::optional<Names>> {
    // Every live replica is about to answer anew, so this drops only the answers of dead ones.
    RETURN_IF_ERROR(storage_.EraseAll(RecordKind::kProbe, kModelsContainer));
    RETURN_IF_ERROR(write(storage_));
    return Names();
  };
  return Change(kModelsContainer, edit, end);
}

absl::Status Catalog::AcknowledgeModels(int64_t version, const absl::Status& outcome) {
  ASSIGN_OR_RETURN(const Lock lock, Acquire());
  return FromPostgres(storage_.Write([&]() -> absl::Status {
    // Without this lock, ChangeModels and this could deadlock on the record's rows.
    RETURN_IF_ERROR(storage_.connection().Queue("SELECT FROM partita_store FOR SHARE"));
    RecordWriter out = RecordWriter::Replacing(storage_, AcknowledgementOf(settings_.id));
    out.Number(version);
    out.String(outcome.message());
    return out.Finish();
  }));
}

absl::StatusOr<std::string> Catalog::AwaitModels(int64_t version,
                                                 const Cancellation& cancellation) {
  constexpr std::chrono::milliseconds kLongestPause(50);
  for (Backoff backoff(settings_, kLongestPause);; backoff.Pause()) {
    Progress progress;
    ASSIGN_OR_RETURN(Lock lock, Acquire());
    RETURN_IF_ERROR(FromPostgres(storage_.Read([&]() -> absl::Status {
      ASSIGN_OR_RETURN(progress, ReadProgress(storage_, settings_.id, version));
      return absl::OkStatus();
    })));
    lock.unlock();
    if (!progress.refusal.empty() || progress.awaited.empty()) return progress.refusal;
    RETURN_IF_ERROR(WithContext(cancellation.Check(), "waiting for ", progress.awaited));
  }
}

}  // namespace partita
