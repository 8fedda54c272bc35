#ifndef PARTITA_SERVER_SESSION_FUNCTION_REGISTRY_H_
#define PARTITA_SERVER_SESSION_FUNCTION_REGISTRY_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "graph/library.h"
#include "server/session/callable.h"

namespace partita {

// By op, how many nodes have it. Ops that only run functions are left out.
using StatefulOpCounts = std::map<std::string, int64_t>;
StatefulOpCounts CountStatefulOps(const Module& module);

// The functions of the native containers, and their compiled forms. Thread-safe.
class FunctionRegistry {
 public:
  struct Registration {
    std::vector<std::string> added;
    std::vector<std::string> replaced;
    std::vector<std::string> unchanged;
  };

  // It stays usable after the function is replaced or deleted.
  struct Prepared {
    std::shared_ptr<const StoredFunction> function;
    std::shared_ptr<const Callable> callable;
    std::shared_ptr<const StatefulOpCounts> stateful_ops;
  };

  struct Activity {
    std::string container;
    std::string function;
    // Null until it is compiled.
    std::shared_ptr<const Callable> callable;
  };

  // Takes the functions that the runtime's journal has read back, or follows its cluster's.
  explicit FunctionRegistry(Runtime& runtime);
  ~FunctionRegistry();

  Resolver ResolverFor(std::string_view container) const {
    return {runtime_.store(), kNativeRealm, std::string(container)};
  }

  // These three return once the change is on disk, unless the container is off. Replicas
  // store functions even then, and wait for one another to have them.
  // All of the functions or none.
  absl::StatusOr<Registration> Register(std::string_view container,
                                        const FunctionLibrary& functions, bool replace);
  absl::Status Delete(std::string_view container, const std::vector<std::string>& names);

  absl::Status SetDurability(std::string_view container, Durability mode);

  std::vector<std::string> ContainerNames() const;
  // Of every function. It compiles nothing.
  std::vector<Activity> Activities() const;
  std::shared_ptr<const FunctionLibrary> Library(std::string_view container) const;
  absl::StatusOr<std::shared_ptr<const StoredFunction>> Find(std::string_view container,
                                                             std::string_view name) const;
  // Compiles the function, unless that was done since it or a callee last changed.
  absl::StatusOr<Prepared> Prepare(std::string_view container, std::string_view name);

 private:
  struct CacheEntry {
    Prepared prepared;
    // The functions that it was compiled from.
    FunctionLibrary sources;
  };
  struct Container {
    // Replaced as a whole, so compiling needs no lock.
    std::shared_ptr<const FunctionLibrary> library;
    std::map<std::string, CacheEntry, std::less<>> cache;
  };

  // Writes how `library` differs from `stored`.
  absl::Status Store(std::string_view container, const FunctionLibrary& stored,
                     const FunctionLibrary& library, Storage& storage) const;
  // `edit` changes a copy of the container's library, which then takes its place.
  absl::Status Edit(std::string_view container,
                    absl::FunctionRef<absl::Status(FunctionLibrary&)> edit);
  // Makes a library what storage has. `container` is the store's name for it. False if
  // memory ran out for some function, which then stands there as a damaged one.
  bool Follow(std::string_view container, std::span<const Contents::Function> changed,
              absl::FunctionRef<bool(const std::string&)> is_stored);
  void Publish(std::string_view container, FunctionLibrary library);

  Runtime& runtime_;
  // Held by whoever changes a library, and before `mutex_`. Replicas have the catalog's lock
  // instead.
  std::mutex change_mutex_;
  mutable std::mutex mutex_;
  std::map<std::string, Container, std::less<>> containers_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_FUNCTION_REGISTRY_H_
