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

// By op, how many nodes have it. Ops that only run functions are left out.
using StatefulOpCounts = std::map<std::string, int64_t>;

// It stays usable after the function is replaced or deleted.
struct PreparedFunction {
  std::shared_ptr<const StoredFunction> function;
  std::shared_ptr<const Callable> callable;
  std::shared_ptr<const StatefulOpCounts> stateful_ops;
  // The store's epoch when it or a callee was replaced or deleted. Later states are not for it.
  std::shared_ptr<std::atomic<uint64_t>> last_epoch;
};

// A request to change a container's functions, all of it or none.
struct LibraryEdit {
  FunctionLibrary put;
  bool replace = false;
  std::vector<std::string> remove;
  // Those of these that exist, and that no remaining function calls.
  std::vector<std::string> remove_if_unused;
};

// What an edit comes to.
struct LibraryChange {
  std::vector<std::string> added;
  std::vector<std::string> replaced;
  std::vector<std::string> unchanged;
  // Null for one that goes.
  FunctionLibrary functions;
  // How the container grows. The bytes are as the quota counts them.
  int64_t nodes = 0;
  int64_t bytes = 0;
};

// A function that could not be read back. It keeps its name, so that calling it says what is wrong.
inline bool IsDamaged(const StoredFunction& function) { return function.fingerprint.empty(); }
absl::Status NoSuchFunction(std::string_view container, std::string_view name);

// One container's functions and their compiled forms. No method's cost depends on the functions
// that it leaves alone, but for a logarithm. Not thread-safe.
class FunctionContainer {
 public:
  // The second is the store's name for it.
  FunctionContainer(std::string_view name, std::string stored_name)
      : name_(name), stored_name_(std::move(stored_name)) {}

  const FunctionLibrary& library() const { return library_; }
  int64_t nodes() const { return nodes_; }
  int64_t bytes() const { return bytes_; }
  // Null if there is none.
  std::shared_ptr<const StoredFunction> Find(std::string_view name) const;

  absl::StatusOr<LibraryChange> Plan(const LibraryEdit& edit) const;
  // Null removes a function. Compiled forms that it outdates get `epoch` as their last.
  void Apply(const FunctionLibrary& functions, uint64_t epoch);

  // The function and all that it may call.
  FunctionLibrary SourcesOf(std::string_view name) const;
  // Null unless it was compiled since it or a callee last changed.
  const PreparedFunction* FindPrepared(std::string_view name) const;
  // Keeps it if those are still its sources, and gives the one to use.
  PreparedFunction Keep(PreparedFunction prepared, const FunctionLibrary& sources);

 private:
  // A name, and a function that depends on it. There may be no function of the first name.
  using Edges = std::set<std::pair<std::string, std::string>>;
  struct CompiledEntry {
    PreparedFunction prepared;
    std::set<std::string> depends_on;
  };

  // Zero for null.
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
