#ifndef PARTITA_SERVER_STATE_STORAGE_NO_STORAGE_H_
#define PARTITA_SERVER_STATE_STORAGE_NO_STORAGE_H_

#include "server/state/storage/storage.h"
#include "tensor/errors.h"

namespace partita {

// The storage of a daemon that has no data directory. It is empty, and refuses every write.
class NoStorage final : public Storage {
 public:
  static absl::Status Refusal() {
    return FailedPrecondition("the daemon stores nothing unless it is given --data_dir or --store");
  }

  absl::StatusOr<std::vector<RecordKey>> List() override { return std::vector<RecordKey>(); }
  absl::Status Get(const RecordKey& /*key*/, int64_t /*number*/, Part& /*part*/) override {
    return NotFound("there is no such part");
  }
  absl::Status Write(absl::FunctionRef<absl::Status()> /*changes*/) override { return Refusal(); }
  absl::Status Put(const RecordKey& /*key*/, int64_t /*number*/, std::string_view /*bytes*/,
                   uint32_t /*checksum*/) override {
    return Refusal();
  }
  absl::Status Erase(const RecordKey& /*key*/, int64_t /*first*/) override { return Refusal(); }
  absl::Status EraseAll(RecordKind /*kind*/, std::string_view /*container*/) override {
    return Refusal();
  }
  absl::Status Backup(const std::string& /*path*/,
                      absl::FunctionRef<absl::Status()> /*keep_going*/) override {
    return Refusal();
  }
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_NO_STORAGE_H_
