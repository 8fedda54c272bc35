#ifndef PARTITA_SERVER_STATE_RESOURCE_STORE_H_
#define PARTITA_SERVER_STATE_RESOURCE_STORE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/tensor/elements.h"
#include "server/state/lock_queue.h"
#include "server/state/resource_state.h"

namespace partita {

// A name that a resource may have. It exists while a handle points at it, with
// or without a value, so creating and deleting are writes like any other.
class Cell final : public Resource {
 public:
  Cell(std::string container, std::string name)
      : container_(std::move(container)), name_(std::move(name)) {}

  // "realm/name" (see Resolver). Empty for an anonymous resource.
  const std::string& container() const { return container_; }
  const std::string& name() const { return name_; }

 private:
  friend class ResourceStore;
  friend class Transaction;

  const std::string container_;
  const std::string name_;
  // Guarded by the store's mutex.
  std::shared_ptr<const ResourceState> state_;
  uint64_t commit_ = 0;
  LockQueue lock_;
};

// Every container's resources. They change only through a Transaction. Thread-safe.
class ResourceStore {
 public:
  struct Listing {
    std::shared_ptr<Cell> cell;
    std::shared_ptr<const ResourceState> state;
  };
  enum class Match : uint8_t { kExactly, kByPrefix };

  std::shared_ptr<Cell> FindOrAdd(std::string_view container, std::string_view name);

  // The resources that exist, as of one commit, ordered by container and name.
  std::vector<Listing> List(std::string_view container, Match match = Match::kExactly);

 private:
  friend class Transaction;

  void SweepUnusedCells();

  // Held for moments only: to queue for locks, take a snapshot or publish a commit.
  std::mutex mutex_;
  uint64_t last_commit_ = 0;
  // The keys point into the cells.
  std::map<std::pair<std::string_view, std::string_view>, std::shared_ptr<Cell>> cells_;
  size_t sweep_at_size_ = 0;
  // The newest commit of any cell that has been swept.
  uint64_t swept_commit_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_RESOURCE_STORE_H_
