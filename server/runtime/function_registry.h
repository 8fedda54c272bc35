#ifndef PARTITA_SERVER_RUNTIME_FUNCTION_REGISTRY_H_
#define PARTITA_SERVER_RUNTIME_FUNCTION_REGISTRY_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/runtime/function_container.h"
#include "server/state/transaction/write_through.h"

namespace partita {

StatefulOpCounts CountStatefulOps(const Module& module);

// The functions that clients have registered through the native API, by container. It stores them,
// compiles each on first use, and keeps them in step with other replicas. Thread-safe.
class FunctionRegistry {
 public:
  using Prepared = PreparedFunction;

  struct Committed {
    LibraryChange change;
    // Zero unless there are replicas.
    int64_t catalog_version = 0;
  };

  struct Activity {
    std::string container;
    std::string function;
    // Null until it is compiled.
    std::shared_ptr<const Callable> callable;
  };

  // Loads the functions that the runtime's journal has read from storage, or on a replica
  // subscribes to the cluster's catalog.
  explicit FunctionRegistry(Runtime& runtime);
  ~FunctionRegistry();

  Resolver ResolverFor(std::string_view container) const {
    return {runtime_.store(), kNativeRealm, std::string(container)};
  }

  // These three return once the change is on disk, unless the container's durability is off.
  // Replicas store functions even then, and wait until all of them have the change.
  absl::StatusOr<LibraryChange> Edit(std::string_view container, const LibraryEdit& edit);
  absl::StatusOr<LibraryChange> Register(std::string_view container,
                                         const FunctionLibrary& functions, bool replace) {
    return Edit(container, {.put = functions, .replace = replace});
  }
  absl::Status SetDurability(std::string_view container, Durability mode);

  // These three are the steps of Edit. Plan changes nothing. Commit also changes the given
  // resources of the container in the same commit, and the caller must hold their locks.
  absl::StatusOr<LibraryChange> Plan(std::string_view container, const LibraryEdit& edit) const;
  absl::StatusOr<Committed> Commit(std::string_view container, const LibraryEdit& edit,
                                   std::vector<WriteThrough::Change> resources);
  absl::Status AwaitReplicas(const Committed& committed);

  // Returns the number of functions in each container.
  std::map<std::string, int64_t> FunctionCounts() const;
  // Returns an item for every function, without compiling any.
  std::vector<Activity> Activities() const;
  // Returns the functions whose names start with the prefix.
  FunctionLibrary List(std::string_view container, std::string_view prefix = {}) const;
  // Returns the function and all that it may call.
  absl::StatusOr<FunctionLibrary> SourcesOf(std::string_view container,
                                            std::string_view name) const;

  // Compiles the function, unless that was done since it or a callee last changed.
  absl::StatusOr<Prepared> Prepare(std::string_view container, std::string_view name);
  // Compiles one of `sources` for the container, without caching it.
  absl::StatusOr<Prepared> Compile(std::string_view container, std::string_view name,
                                   const FunctionLibrary& sources) const;
  // Prepares the function, and invokes `call`, which must run it in the context that it is given.
  // If the function is replaced meanwhile, the call fails before it can see the new function's
  // state, and is then repeated with the new function.
  absl::Status Call(std::string_view container, std::string_view name, const CallContext& context,
                    absl::FunctionRef<absl::Status(const Prepared&, const CallContext&)> call);

 private:
  struct Container {
    FunctionContainer functions;
    // The bytes that the storage quota counts for these functions.
    int64_t charge = 0;
  };

  std::string StoredName(std::string_view container) const {
    return ResolverFor(container).Container("");
  }
  bool IsStored(std::string_view container) const;
  absl::Status Store(std::string_view container, const FunctionLibrary& functions,
                     Storage& storage) const;
  // Applies changes that were read from storage. `container` is the store's name for it. Returns
  // false if memory ran out for some function, which is then marked as damaged.
  bool Follow(std::string_view container, std::span<const LoadedRecords::Record> changed,
              std::span<const std::string> removed);
  // These two need `mutex_`. Find returns null if the container has no function.
  const FunctionContainer* Find(std::string_view container) const;
  void Apply(std::string_view container, const FunctionLibrary& functions);

  Runtime& runtime_;
  // Serialises changes to functions, and is locked before the journal's mutex. Replicas use the
  // catalog's lock instead.
  std::mutex change_mutex_;
  // This is locked after the journal's mutex, and before the store's.
  mutable std::mutex mutex_;
  std::map<std::string, Container, std::less<>> containers_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_FUNCTION_REGISTRY_H_
