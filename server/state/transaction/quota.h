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

// Counts the stored bytes of each group of containers (see GroupOf), and refuses growth past a
// limit. The last tenth of the limit is kept for small groups, so that a large one cannot starve
// the others. Thread-safe. No other mutex may be taken while its own is held.
class Quota {
 public:
  // The bytes that one commit adds, which may be negative. The containers' names must outlive it.
  class Growth {
   public:
    void Add(std::string_view container, int64_t bytes);
    // Adds the growth of a cell that is to have this state and durability. Needs the store's mutex.
    void Add(const Cell& cell, const ResourceState* state, Durability mode);

   private:
    friend class Quota;

    std::map<std::string_view, int64_t> by_group_;
  };

  // Holds room for a Growth while its commit is under way.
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

  // What a record of that size counts for, including its key and the rows that hold it.
  static int64_t ChargeForRecord(std::string_view container, std::string_view name, int64_t bytes);
  // Returns zero for a resource that is not stored, and for a reply, since the RequestLog bounds
  // those.
  static int64_t ChargeFor(const Cell& cell, const ResourceState* state, Durability mode);

  void set_limit(int64_t bytes);
  // For a replica: the bytes of stored state that it does not own, and that no other may be
  // counting.
  void set_unowned_bytes(int64_t bytes);
  Usage usage() const;

  // Never refuses a commit that frees at least as much as it takes.
  absl::StatusOr<Reservation> Reserve(const Growth& growth);
  // These two record what has happened, whatever the limit.
  void Add(std::string_view container, int64_t bytes);
  // Updates the count after the cell's state or durability has changed. Needs the store's mutex.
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
