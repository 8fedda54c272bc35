#include "server/cluster/change_log.h"

#include <utility>

#include "server/state/storage/record.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The log is a ring of this many entries, so it stays below 16 MiB.
constexpr int64_t kEntries = 256;
constexpr size_t kMaxEntryBytes = size_t{64} << 10;

// Entries are of the kind of record that holds no state, which backups leave out.
RecordKey KeyOf(int64_t version) {
  return {.kind = RecordKind::kProbe, .name = absl::StrCat("catalog/", version % kEntries)};
}

// False if the entry is of another version.
absl::StatusOr<bool> ReadEntry(Storage& storage, int64_t version, ChangeLog& log) {
  ASSIGN_OR_RETURN(RecordReader in, RecordReader::Open(storage, KeyOf(version)));
  ASSIGN_OR_RETURN(const uint64_t logged, in.Number());
  if (std::cmp_not_equal(logged, version)) return false;
  ASSIGN_OR_RETURN(const std::string container, in.String());
  ChangedNames& names = log[container];
  while (in.remaining() > 0) {
    ASSIGN_OR_RETURN(const std::string name, in.String());
    ASSIGN_OR_RETURN(const uint64_t is_there, in.Number());
    names[name] = is_there != 0;
  }
  return true;
}

}  // namespace

absl::Status LogChange(Storage& storage, int64_t version, const std::string& container,
                       const ChangedNames& names) {
  size_t bytes = container.size();
  for (const auto& [name, is_there] : names) bytes += name.size() + 3;
  if (bytes > kMaxEntryBytes) return absl::OkStatus();
  RecordWriter out = RecordWriter::Replacing(storage, KeyOf(version));
  out.Number(version);
  out.String(container);
  for (const auto& [name, is_there] : names) {
    out.String(name);
    out.Number(is_there ? 1 : 0);
  }
  return out.Finish();
}

absl::StatusOr<std::optional<ChangeLog>> ReadChanges(Storage& storage, int64_t known,
                                                     int64_t latest) {
  if (latest - known > kEntries) return std::nullopt;
  ChangeLog log;
  for (int64_t version = known + 1; version <= latest; ++version) {
    const absl::StatusOr<bool> is_read = ReadEntry(storage, version, log);
    if (!absl::IsDataLoss(is_read.status())) RETURN_IF_ERROR(is_read.status());
    if (!is_read.value_or(false)) return std::nullopt;
  }
  return log;
}

}  // namespace partita
