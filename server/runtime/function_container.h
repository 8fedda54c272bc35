#ifndef PARTITA_SERVER_RUNTIME_FUNCTION_CONTAINER_H_
#define PARTITA_SERVER_RUNTIME_FUNCTION_CONTAINER_H_

#include <atomic>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/import/library.h"
#include "server/runtime/callable.h"

namespace partita {

// How many nodes each stateful op has. Ops that only run functions are left out.
using StatefulOpCounts = std::map<std::string, int64_t>;

// A registered function and its compiled form. It stays usable after the function is replaced or
// deleted.
struct PreparedFunction {
  std::shared_ptr<const StoredFunction> function;
  std::shared_ptr<const Callable> callable;
  std::shared_ptr<const StatefulOpCounts> stateful_ops;
  // The store's epoch when the function or a callee was replaced or deleted. This compiled form
  // must not see the state of later epochs.
  std::shared_ptr<std::atomic<uint64_t>> last_epoch;
};

// A request to change a container's functions, all of it or none.
struct LibraryEdit {
  FunctionLibrary put;
  bool replace = false;
  std::vector<std::string> remove;
  // Each of these is removed if it exists and no remaining function calls it.
  std::vector<std::string> remove_if_unused;
};

// The changes that a LibraryEdit would make.
struct LibraryChange {
  std::vector<std::string> added;
  std::vector<std::string> replaced;
  std::vector<std::string> unchanged;
  // The functions to store. A null entry removes its function.
  FunctionLibrary functions;
  // How much the container grows. The bytes are counted as the storage quota counts them.
  int64_t nodes = 0;
  int64_t bytes = 0;
};

// Whether the function could not be read back from storage. It keeps its name, so that a call of it
// reports the cause.
inline bool IsDamaged(const StoredFunction& function) { return function.fingerprint.empty(); }
absl::Status NoSuchFunction(std::string_view container, std::string_view name);

// One container's functions and their compiled forms. The cost of each method is at most
// logarithmic in the number of functions that it does not touch. Not thread-safe.
class FunctionContainer {
 public:
  // `stored_name` is the store's name for the container, which includes the realm.
  FunctionContainer(std::string_view name, std::string stored_name)
      : name_(name), stored_name_(std::move(stored_name)) {}

  const FunctionLibrary& library() const { return library_; }
  int64_t nodes() const { return nodes_; }
  int64_t bytes() const { return bytes_; }
  // Returns null if there is no such function.
  std::shared_ptr<const StoredFunction> Find(std::string_view name) const;

  absl::StatusOr<LibraryChange> Plan(const LibraryEdit& edit) const;
  // Stores the functions, and removes those that are null. The compiled forms that depend on them
  // are dropped, and get `epoch` as their last_epoch.
  void Apply(const FunctionLibrary& functions, uint64_t epoch);

  // Returns the function and all that it may call.
  FunctionLibrary SourcesOf(std::string_view name) const;
  // Returns null unless the function has been compiled since it or a callee last changed.
  const PreparedFunction* FindPrepared(std::string_view name) const;
  // Caches a compiled form, unless its sources have changed meanwhile. Returns the one to use,
  // which another thread may have cached first.
  PreparedFunction Keep(PreparedFunction prepared, const FunctionLibrary& sources);

 private:
  // Pairs of a name and a function that depends on it. The first name need not be that of a
  // function.
  using Edges = std::set<std::pair<std::string, std::string>>;
  struct CompiledEntry {
    PreparedFunction prepared;
    std::set<std::string> depends_on;
  };

  // Returns zero for null.
  int64_t BytesOf(const StoredFunction* function) const;
  absl::Status PlanRemovals(const LibraryEdit& edit, LibraryChange& change) const;
  void DropDependents(const std::string& name, uint64_t epoch);

  std::string name_;
  std::string stored_name_;
  FunctionLibrary library_;
  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
  // From a callee to each function that names it.
  Edges callers_;
  std::map<std::string, CompiledEntry, std::less<>> compiled_;
  // From a name to each compiled function that reaches it.
  Edges dependents_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_FUNCTION_CONTAINER_H_
