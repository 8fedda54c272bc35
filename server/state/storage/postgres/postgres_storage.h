#ifndef PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_STORAGE_H_
#define PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_STORAGE_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/state/storage/postgres/postgres.h"
#include "server/state/storage/storage.h"

namespace partita {

// Storage in a database that PrepareSchema has accepted, and that others may be changing.
class PostgresStorage final : public Storage {
 public:
  // For each record's name, a version stamp that changes whenever the record does.
  using Stamps = std::map<std::string, int64_t>;

  struct Difference {
    Stamps stamps;
    std::vector<RecordKey> changed;
    std::vector<std::string> removed;
  };

  explicit PostgresStorage(postgres::Options options) : connection_(std::move(options)) {}

  // For statements on the other tables, which may share a transaction with these.
  postgres::Connection& connection() { return connection_; }

  // Runs `body` in one snapshot. Records that it reads in the order of List are fetched ahead, in
  // few round trips.
  absl::Status Read(absl::FunctionRef<absl::Status()> body);
  // Returns the keys of a group's resources, replies and durability modes, in order. See GroupOf.
  absl::StatusOr<std::vector<RecordKey>> ListGroup(std::string_view group);
  // Compares a container's records of one kind with the stamps of an earlier call.
  absl::StatusOr<Difference> ChangesSince(const Stamps& known, RecordKind kind,
                                          const std::string& container);

  StorageLimits limits() const override;
  absl::StatusOr<std::vector<RecordKey>> List() override;
  absl::Status Get(const RecordKey& key, int64_t number, Part& part) override;
  absl::Status Write(absl::FunctionRef<absl::Status()> changes) override;
  absl::Status Fence(std::span<const int64_t> tokens) override;
  absl::Status Put(const RecordKey& key, int64_t number, std::string_view bytes,
                   uint32_t checksum) override;
  absl::Status Erase(const RecordKey& key, int64_t first) override;
  absl::Status EraseAll(RecordKind kind, std::string_view container) override;
  absl::Status Backup(const std::string& path,
                      absl::FunctionRef<absl::Status()> keep_going) override;

 private:
  using Place = std::pair<RecordKey, int64_t>;

  absl::Status ReadAhead(const Place& from);

  postgres::Connection connection_;
  bool is_reading_ = false;
  // The read-ahead cache of Read. It has every part from its first key to its last, but no value
  // for a large part.
  std::map<Place, std::optional<Part>> ahead_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_POSTGRES_POSTGRES_STORAGE_H_
