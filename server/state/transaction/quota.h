#ifndef PARTITA_SERVER_STATE_TRANSACTION_QUOTA_H_
#define PARTITA_SERVER_STATE_TRANSACTION_QUOTA_H_

#include <cstdint>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "server/state/transaction/cell.h"

namespace partita {

// Counts what is stored, by group of containers (see GroupOf), and refuses growth past a limit.
// The last tenth of the limit is kept for small groups, so that a large one cannot stop all others.
// Thread-safe, and its mutex is the last to be taken.
class Quota {
 public:
  // What one commit adds, which may be negative. The containers' names must outlive it.
  class Growth {
   public:
    void Add(std::string_view container, int64_t bytes);
    // For a cell that is to have this state and mode. It needs the store's mutex.
    void Add(const Cell& cell, const ResourceState* state, Durability mode);

   private:
    friend class Quota;

    std::map<std::string_view, int64_t> by_group_;
  };

  // Counts a growth while its commit is under way.
  class Reservation {
   public:
    Reservation() = default;
    Reservation(Reservation&& other) noexcept { *this = std::move(other); }
    Reservation& operator=(Reservation&& other) noexcept {
      std::swap(quota_, other.quota_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Reservation();

   private:
    friend class Quota;

    Quota* quota_ = nullptr;
    int64_t bytes_ = 0;
  };

  struct Usage {
    int64_t bytes = 0;
    int64_t limit = 0;
    int64_t refusals = 0;
  };

  // What a record counts for, with its key and the rows that hold it.
  static int64_t ChargeForRecord(std::string_view container, std::string_view name, int64_t bytes);
  // Zero if it is not stored, and for replies, which their window bounds.
  static int64_t ChargeFor(const Cell& cell, const ResourceState* state, Durability mode);

  void set_limit(int64_t bytes);
  // For a replica: stored state that it does not have, and that no other may be counting.
  void set_unowned_bytes(int64_t bytes);
  Usage usage() const;

  // It never refuses a commit that takes no more than it frees.
  absl::StatusOr<Reservation> Reserve(const Growth& growth);
  // These two record what has happened, whatever the limit.
  void Add(std::string_view container, int64_t bytes);
  // After a change of the cell's state or mode. It needs the store's mutex.
  void Recount(Cell& cell);

 private:
  // These need the mutex.
  int64_t InUse() const { return total_ + unowned_ + reserved_; }
  absl::Status Check(const Growth& growth, int64_t bytes) const;

  mutable std::mutex mutex_;
  int64_t limit_ = std::numeric_limits<int64_t>::max();
  int64_t total_ = 0;
  int64_t unowned_ = 0;
  int64_t reserved_ = 0;
  int64_t refusals_ = 0;
  std::map<std::string, int64_t, std::less<>> by_group_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_TRANSACTION_QUOTA_H_
