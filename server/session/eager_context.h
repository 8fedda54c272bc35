#ifndef PARTITA_SERVER_SESSION_EAGER_CONTEXT_H_
#define PARTITA_SERVER_SESSION_EAGER_CONTEXT_H_

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/import/library.h"
#include "server/device/lru_cache.h"
#include "server/runtime/callable.h"
#include "server/session/rendezvous.h"
#include "server/session/session_table.h"

namespace partita {

// The server side of TensorFlow 2's remote eager execution. It holds one client program's tensors,
// functions and resources, which are private to it and never stored. Thread-safe.
class EagerContext {
 public:
  // A remote tensor handle: an op's number, which the client chooses, and one of that op's outputs.
  using HandleId = std::pair<int64_t, int>;

  // An op, or a call of a function by its name.
  struct Op {
    std::string_view name;
    // Distinguishes ops that have the same name and input dtypes, for the plan cache's key.
    std::string variant;
    // Builds a node for each input, and then the op's own. It is called only if no plan is cached.
    absl::FunctionRef<StoredGraph::Nodes()> nodes;
  };

  // `task` is the client's name for this daemon, such as "/job:worker/replica:0/task:0". Tensors
  // that are sent outside of functions go to `own_step`.
  EagerContext(Runtime& runtime, std::string task, std::shared_ptr<Rendezvous::Step> own_step);
  ~EagerContext();

  const std::string& task() const { return task_; }
  Cancellation& lifetime() { return lifetime_; }
  Rendezvous::Step& own_step() { return *own_step_; }
  std::atomic<uint64_t>& view() { return view_; }

  void Keep(HandleId id, Tensor value);
  // Returns an invalid tensor if there is no such handle.
  Tensor Find(HandleId id) const;
  void Release(HandleId id);

  // Registers a function. `helpers` are visible only to it, and hide other functions of the same
  // names.
  absl::Status Register(const std::shared_ptr<const StoredFunction>& function,
                        FunctionLibrary helpers);
  void Remove(std::string_view name);

  // Runs the op as one transaction. The tensors that it sends reach `step` once it has committed.
  absl::StatusOr<std::vector<Tensor>> Run(const Op& op, std::span<const Tensor> inputs,
                                          CallContext context, Rendezvous::Step& step);

  // A function's step stays open until the client says that it has fetched all.
  void HoldStep(int64_t id, std::shared_ptr<Rendezvous::Step> step);
  void DropStep(int64_t id);

  // The client sends the components of a multi-device function outside its queue of ops, so they
  // could overtake ops that it sent earlier. They therefore wait until the queue is idle, or has
  // got past their own number.
  void NoteQueueItem(bool is_starting);
  void NoteQueuedOp(int64_t id) { last_queued_op_ = id; }
  absl::Status AwaitIdleQueue(const Cancellation& cancellation, int64_t op_id = -1) const;

 private:
  using Plans = LruCache<std::shared_ptr<const Callable>>;
  static constexpr size_t kMaxOpPlans = 1024;
  static constexpr size_t kMaxRandomStreams = 65'536;
  static constexpr size_t kMaxPlansOfFunction = 8;

  struct Function {
    std::shared_ptr<const StoredFunction> stored;
    FunctionLibrary helpers;
    int64_t node_count = 0;
    Plans plans{kMaxPlansOfFunction};
  };

  absl::StatusOr<std::shared_ptr<const Callable>> Prepare(const Op& op,
                                                          std::span<const Tensor> inputs);
  // Keeps a seeded op's random stream apart from its plan, so that it does not repeat its numbers
  // after the plan is evicted.
  void ContinueRandomStream(const std::string& key, Graph& graph);
  // Returns all the functions that the node may call. The caller must hold the mutex.
  FunctionLibrary LibraryFor(const StoredNode& node) const;

  Runtime& runtime_;
  const std::string task_;
  const Resolver resolver_;
  const std::shared_ptr<Rendezvous::Step> own_step_;
  Cancellation lifetime_;
  std::atomic<uint64_t> view_ = 0;
  std::atomic<int> running_items_ = 0;
  std::atomic<int64_t> last_queued_op_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_item_end_{};

  mutable std::mutex mutex_;
  absl::flat_hash_map<HandleId, Tensor> handles_;
  std::map<std::string, std::shared_ptr<Function>, std::less<>> functions_;
  int64_t node_count_ = 0;
  Plans op_plans_{kMaxOpPlans};
  LruCache<std::shared_ptr<RandomStream>> random_streams_{kMaxRandomStreams};
  std::map<int64_t, std::shared_ptr<Rendezvous::Step>> steps_;
};

// The state of all eager clients. A context's name in the table is its number.
struct EagerContexts {
  explicit EagerContexts(SessionLimits limits) : open(std::move(limits)) {}

  Rendezvous rendezvous;
  SessionTable<EagerContext> open;
};

}  // namespace partita

#endif  // PARTITA_SERVER_SESSION_EAGER_CONTEXT_H_
