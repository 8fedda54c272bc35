#ifndef PARTITA_SERVER_SESSION_SESSION_H_
#define PARTITA_SERVER_SESSION_SESSION_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "graph/import/import.h"
#include "graph/link/link.h"
#include "server/runtime/callable.h"

namespace partita {

struct SessionOptions {
  // The least number of CPU devices that the session sees.
  int cpu_devices = 0;
  bool soft_placement = false;
  // Whether its resources are private, and are destroyed with it.
  bool isolated = false;
  // The timeout of steps that do not give their own. Zero means no limit.
  std::chrono::milliseconds timeout{0};
  // The only caller who can use or close the session.
  std::string owner;
};

// A TensorFlow 1 session. It holds a graph that only grows, and compiles each combination of feeds,
// fetches and targets into a Callable, which it caches. Thread-safe.
class Session {
 public:
  // A subgraph that the client has registered with MakeCallable, and refers to by number.
  struct SavedCall {
    SubgraphSpec subgraph;
    std::chrono::milliseconds timeout{0};
    bool traced = false;
    bool lists_partitions = false;
  };

  // TensorFlow names the default container after the job.
  static constexpr std::string_view kDefaultContainer = "localhost";

  // Returns the resolver for the containers that sessions share unless they are isolated.
  static Resolver SharedResolver(Runtime& runtime, std::string_view container = "");

  Session(Runtime& runtime, std::string_view handle, DeviceSet devices, SessionOptions options);
  ~Session();

  const SessionOptions& options() const { return options_; }
  const DeviceSet& devices() const { return devices_; }
  // Cancelled when the session closes. Its calls' cancellations are children of it.
  Cancellation& lifetime() { return lifetime_; }

  // Adds all of the graph or nothing, and returns the new version. A function may be sent again if
  // it is unchanged. `version` must be the current one.
  absl::StatusOr<int64_t> Extend(ImportedGraph graph, int64_t version);

  // Runs one step. If `request_id` is nonzero, a retry with the same id is not applied again.
  absl::Status Run(const SubgraphSpec& subgraph, std::span<const Tensor> feeds, int64_t request_id,
                   CallContext context, Callable::ResultSink sink);

  absl::StatusOr<int64_t> Save(SavedCall call);
  absl::StatusOr<std::shared_ptr<const SavedCall>> FindSaved(int64_t handle) const;
  absl::Status Release(int64_t handle);

  // A partial run takes the subgraph's feeds and returns its fetches over several steps. Each step
  // is a transaction of its own, and one that fails may be tried again.
  absl::StatusOr<std::string> StartPartialRun(const SubgraphSpec& subgraph);
  absl::Status ContinuePartialRun(std::string_view handle, const SubgraphSpec& subgraph,
                                  std::span<const Tensor> feeds, const CallContext& context,
                                  Callable::ResultSink sink);

 private:
  struct PartialRun;

  static constexpr size_t kMaxCompiledSubgraphs = 256;
  static constexpr size_t kMaxSavedCalls = 65'536;
  // Clients do not say when they abandon a partial run, so the least recently used is evicted.
  static constexpr size_t kMaxPartialRuns = 256;

  absl::StatusOr<std::shared_ptr<PartialRun>> FindPartialRun(std::string_view handle);

  absl::StatusOr<std::shared_ptr<const Callable>> Prepare(const std::string& key,
                                                          const SubgraphSpec& subgraph,
                                                          std::span<const Tensor> feeds);

  Runtime& runtime_;
  const std::string private_realm_;
  const Resolver resolver_;
  const DeviceSet devices_;
  const SessionOptions options_;
  // Keeps the sessions' shared containers on this replica.
  std::shared_ptr<void> pin_;
  Cancellation lifetime_;

  // The graph only grows, so what has been compiled stays valid.
  mutable std::shared_mutex graph_mutex_;
  StoredGraph graph_;
  FunctionLibrary library_;
  int64_t node_count_ = 0;
  int64_t version_ = 0;

  mutable std::mutex mutex_;
  LruCache<std::shared_ptr<const Callable>> compiled_{kMaxCompiledSubgraphs};
  std::map<int64_t, std::shared_ptr<const SavedCall>> saved_;
  LruCache<std::shared_ptr<PartialRun>> partial_runs_{kMaxPartialRuns};
  int64_t next_handle_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_SESSION_H_
