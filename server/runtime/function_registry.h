#ifndef PARTITA_SERVER_RUNTIME_FUNCTION_REGISTRY_H_
#define PARTITA_SERVER_RUNTIME_FUNCTION_REGISTRY_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/runtime/function_container.h"
#include "server/state/storage/write_through.h"

namespace partita {

StatefulOpCounts CountStatefulOps(const Module& module);

// The functions of the native containers, and their compiled forms. Thread-safe.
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

  // Takes the functions that the runtime's journal has read back, or follows its cluster's.
  explicit FunctionRegistry(Runtime& runtime);
  ~FunctionRegistry();

  Resolver ResolverFor(std::string_view container) const {
    return {runtime_.store(), kNativeRealm, std::string(container)};
  }

  // These three return once the change is on disk, unless the container is off. Replicas
  // store functions even then, and wait for one another to have them.
  absl::StatusOr<LibraryChange> Edit(std::string_view container, const LibraryEdit& edit);
  absl::StatusOr<LibraryChange> Register(std::string_view container,
                                         const FunctionLibrary& functions, bool replace) {
    return Edit(container, {.put = functions, .replace = replace});
  }
  absl::Status SetDurability(std::string_view container, Durability mode);

  // The steps of Edit. The first changes nothing. The second also changes these resources of the
  // container, whose locks the caller holds, in the same commit.
  absl::StatusOr<LibraryChange> Plan(std::string_view container, const LibraryEdit& edit) const;
  absl::StatusOr<Committed> Commit(std::string_view container, const LibraryEdit& edit,
                                   std::vector<WriteThrough::Change> resources);
  absl::Status AwaitReplicas(const Committed& committed);

  // By container.
  std::map<std::string, int64_t> FunctionCounts() const;
  // Of every function. It compiles nothing.
  std::vector<Activity> Activities() const;
  // Those whose names start with the prefix.
  FunctionLibrary List(std::string_view container, std::string_view prefix = {}) const;
  // The function and all that it may call.
  absl::StatusOr<FunctionLibrary> SourcesOf(std::string_view container,
                                            std::string_view name) const;

  // Compiles the function, unless that was done since it or a callee last changed.
  absl::StatusOr<Prepared> Prepare(std::string_view container, std::string_view name);
  // Compiles one of the sources for the container, and keeps nothing.
  absl::StatusOr<Prepared> Compile(std::string_view container, std::string_view name,
                                   const FunctionLibrary& sources) const;
  // Prepares the function and has `call` run it in the context that it is given. If the function
  // is replaced and the call would then see its successor's state, the call fails before it does,
  // and is made again with the successor.
  absl::Status Call(std::string_view container, std::string_view name, const CallContext& context,
                    absl::FunctionRef<absl::Status(const Prepared&, const CallContext&)> call);

 private:
  struct Container {
    FunctionContainer functions;
    // What the quota counts for them.
    int64_t charge = 0;
  };

  std::string StoredName(std::string_view container) const {
    return ResolverFor(container).Container("");
  }
  bool IsStored(std::string_view container) const;
  absl::Status Store(std::string_view container, const FunctionLibrary& functions,
                     Storage& storage) const;
  // Takes what storage has. `container` is the store's name for it. False if memory ran out for
  // some function, which then stands there as a damaged one.
  bool Follow(std::string_view container, std::span<const Contents::Record> changed,
              std::span<const std::string> removed);
  // These two need `mutex_`. The first gives null if the container has no function.
  const FunctionContainer* Find(std::string_view container) const;
  void Apply(std::string_view container, const FunctionLibrary& functions);

  Runtime& runtime_;
  // Held by whoever changes functions, and before the journal's mutex. Replicas have the catalog's
  // lock instead.
  std::mutex change_mutex_;
  // Taken after the journal's mutex, and before the store's.
  mutable std::mutex mutex_;
  std::map<std::string, Container, std::less<>> containers_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_FUNCTION_REGISTRY_H_
