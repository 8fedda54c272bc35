#ifndef PARTITA_SERVER_STATE_STORAGE_RECORD_COMPACTOR_H_
#define PARTITA_SERVER_STATE_STORAGE_RECORD_COMPACTOR_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "server/state/storage/record.h"

namespace partita {

// Drops items from a record in place, a few in each transaction. What it keeps moves towards the
// front and leaves empty parts behind, so the record can be read and appended to between steps.
class RecordCompactor {
 public:
  // Reads one item, and says whether to keep it.
  using Filter = absl::FunctionRef<absl::StatusOr<bool>(RecordReader&)>;

  // The parts in this range are filtered, and must hold whole items. All that is appended later is
  // kept.
  RecordCompactor(uint64_t first_part, uint64_t last_part)
      : last_filtered_(last_part), write_(first_part), read_(first_part) {}

  // Works through about `budget` of the record's weight, and updates `head` without storing it.
  // Says whether it has reached the end. It cannot go on after a transaction that has failed.
  absl::StatusOr<bool> Step(Storage& storage, const RecordKey& key, uint64_t budget, Filter keep,
                            RecordHead& head);

 private:
  // Fills the parts up to `last`, which were read, with what was kept and what is yet to be read.
  absl::Status Store(Storage& storage, const RecordKey& key, std::string_view kept,
                     std::string_view unread, uint64_t last);

  uint64_t last_filtered_;
  // The parts from `write_` to before `read_` are empty.
  uint64_t write_;
  uint64_t read_;
  // This many bytes at the start of part `read_` have been filtered and kept already.
  size_t kept_bytes_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_RECORD_COMPACTOR_H_
