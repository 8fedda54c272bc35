// The interface of a storage back end. It is that of a plain transactional table, so that any
// database fits. Checksums and encodings are built on top of it.

#ifndef PARTITA_SERVER_STATE_STORAGE_STORAGE_H_
#define PARTITA_SERVER_STATE_STORAGE_STORAGE_H_

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace partita {

// The values are part of the stored format. kProbe records hold no state, and backups leave them
// out.
enum class RecordKind : uint8_t {
  kResource = 1,
  kFunction = 2,
  kDurability = 3,
  kProbe = 4,
  kModel = 5,
};

// The container of all records of models. Unlike other containers' names, it has no slash.
inline constexpr const char* kModelsContainer = "models";

// A format version covers the tables and all that is encoded in them; see docs/storage-format.md. A
// store keeps the first version until a model is stored in it, so that earlier releases can still
// open it.
inline constexpr int64_t kFirstFormat = 1;
inline constexpr int64_t kFormatWithModels = 2;

// Fails for a format that this release cannot read.
absl::Status CheckFormat(int64_t format);

struct RecordKey {
  friend auto operator<=>(const RecordKey&, const RecordKey&) = default;

  RecordKind kind = RecordKind::kResource;
  std::string container;
  std::string name;
};

// A record is a run of numbered parts, none larger than a megabyte.
struct Part {
  std::string bytes;
  uint32_t checksum = 0;
};

// What a back end cannot store. A transaction checks this before it commits, because the back end
// would refuse a whole batch of commits for the sake of one.
struct StorageLimits {
  // The most bytes that the container and the name of a RecordKey may have together.
  size_t max_key_bytes = std::numeric_limits<size_t>::max();
  // Opens the error message by saying where the limit holds. It must be a literal.
  std::string_view scope;
};

// A transactional table of parts, keyed by record and part number. One thread at a time, except for
// Backup.
class Storage {
 public:
  virtual ~Storage() = default;

  virtual StorageLimits limits() const { return {}; }

  // Returns the key of every record that has a part, in order.
  virtual absl::StatusOr<std::vector<RecordKey>> List() = 0;
  // NOT_FOUND if there is no such part, DATA_LOSS if it cannot be read back.
  virtual absl::Status Get(const RecordKey& key, int64_t number, Part& part) = 0;

  // Runs `changes`, which calls the four methods below, as one transaction that
  // is on disk when this returns. If it fails, nothing has changed; but until
  // another Write succeeds, a crash may bring all of the changes back. If it fails
  // with UNKNOWN, they may all be there already.
  virtual absl::Status Write(absl::FunctionRef<absl::Status()> changes) = 0;
  // Makes the transaction fail with ABORTED unless the leases of these distinct fencing tokens are
  // all still held. Storage that only one daemon can open has no leases.
  virtual absl::Status Fence(std::span<const int64_t> /*tokens*/) { return absl::OkStatus(); }
  virtual absl::Status Put(const RecordKey& key, int64_t number, std::string_view bytes,
                           uint32_t checksum) = 0;
  // Removes the parts from `first` on.
  virtual absl::Status Erase(const RecordKey& key, int64_t first) = 0;
  virtual absl::Status EraseAll(RecordKind kind, std::string_view container) = 0;

  // Copies all that is stored, as of one moment, into that empty file. Writes go
  // on meanwhile. It stops if `keep_going` fails.
  virtual absl::Status Backup(const std::string& path,
                              absl::FunctionRef<absl::Status()> keep_going) = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_STORAGE_STORAGE_H_
