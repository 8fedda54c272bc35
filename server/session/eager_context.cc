#include "server/session/eager_context.h"

#include <thread>

#include "graph/link/link.h"
#include "server/runtime/node_limit.h"
#include "server/session/session.h"

namespace partita {
namespace {

using Clock = std::chrono::steady_clock;

std::string NewRealm() {
  static std::atomic<int64_t> count = 0;
  return absl::StrCat(kPrivateRealmPrefix, "eager-", ++count);
}

class CollectingOutbox final : public Outbox {
 public:
  // A call that restarts sends again, so the later value replaces the earlier.
  absl::Status Send(std::string key, Tensor value) override {
    sent.insert_or_assign(std::move(key), std::move(value));
    return absl::OkStatus();
  }

  std::map<std::string, Tensor> sent;
};

}  // namespace

EagerContext::EagerContext(Runtime& runtime, std::string task,
                           std::shared_ptr<Rendezvous::Step> own_step)
    : runtime_(runtime),
      task_(std::move(task)),
      resolver_(runtime.store(), NewRealm(), std::string(Session::kDefaultContainer)),
      own_step_(std::move(own_step)) {}

EagerContext::~EagerContext() { ClearRealm(runtime_, resolver_).IgnoreError(); }

void EagerContext::Keep(HandleId id, Tensor value) {
  const std::lock_guard lock(mutex_);
  handles_.insert_or_assign(id, std::move(value));
}

Tensor EagerContext::Find(HandleId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(id);
  return found != handles_.end() ? found->second : Tensor();
}

void EagerContext::Release(HandleId id) {
  std::unique_lock lock(mutex_);
  const auto released = handles_.extract(id);
  lock.unlock();
}

absl::Status EagerContext::Register(const std::shared_ptr<const StoredFunction>& function,
                                    FunctionLibrary helpers) {
  const auto fresh =
      std::make_shared<Function>(function, std::move(helpers), CountNodes(*function));
  for (const auto& [name, helper] : fresh->helpers) fresh->node_count += CountNodes(*helper);
  const std::lock_guard lock(mutex_);
  const auto known = functions_.find(function->name());
  if (known != functions_.end()) {
    // A function cannot be replaced, since the plans that call it would keep the old one.
    if (known->second->stored->fingerprint == function->fingerprint) return absl::OkStatus();
    return InvalidArgument("the context already has a different function named '", function->name(),
                           "'");
  }
  // Over the limit, the function is registered as one whose calls fail, since the client would not
  // report why a registration had failed.
  if (const absl::Status refusal =
          CheckNodeCount(runtime_, "the context", node_count_ + fresh->node_count);
      !refusal.ok()) {
    auto refused = std::make_shared<StoredFunction>();
    refused->signature.name = function->name();
    refused->signature_status = refusal;
    refused->fingerprint = function->fingerprint;
    functions_.emplace(function->name(), std::make_shared<Function>(std::move(refused)));
    return absl::OkStatus();
  }
  node_count_ += fresh->node_count;
  functions_.emplace(function->name(), fresh);
  return absl::OkStatus();
}

void EagerContext::Remove(std::string_view name) {
  std::unique_lock lock(mutex_);
  const auto removed = functions_.extract(std::string(name));
  if (removed) node_count_ -= removed.mapped()->node_count;
  lock.unlock();
}

FunctionLibrary EagerContext::LibraryFor(const StoredNode& node) const {
  FunctionLibrary library;
  std::vector<std::string_view> pending(node.function_names().begin(), node.function_names().end());
  pending.push_back(node.op());
  while (!pending.empty()) {
    const auto found = functions_.find(pending.back());
    pending.pop_back();
    if (found == functions_.end() || !library.emplace(found->first, found->second->stored).second)
      continue;
    library.insert(found->second->helpers.begin(), found->second->helpers.end());
    const std::set<std::string>& callees = found->second->stored->callees;
    pending.insert(pending.end(), callees.begin(), callees.end());
    for (const auto& [name, helper] : found->second->helpers)
      pending.insert(pending.end(), helper->callees.begin(), helper->callees.end());
  }
  return library;
}

void EagerContext::ContinueRandomStream(const std::string& key, Graph& graph) {
  if (graph.nodes.size() != 1 || !graph.nodes[0].Is(kRandom)) return;
  Operation operation = *graph.nodes[0].operation;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<RandomStream>& stream = random_streams_.FindOrAdd(key);
  if (stream == nullptr) stream = operation.random_stream;
  operation.random_stream = stream;
  graph.nodes[0].operation = std::make_shared<const Operation>(std::move(operation));
}

absl::StatusOr<std::shared_ptr<const Callable>> EagerContext::Prepare(
    const Op& op, std::span<const Tensor> inputs) {
  std::string key = absl::StrCat(op.name.size(), ":", op.name, inputs.size(), ":");
  for (const Tensor& input : inputs) key += static_cast<char>(input.dtype());
  key += op.variant;
  std::unique_lock lock(mutex_);
  // A function has its own plan cache, which is freed along with it.
  const auto named = functions_.find(op.name);
  const std::shared_ptr<Function> function = named != functions_.end() ? named->second : nullptr;
  Plans& plans = function != nullptr ? function->plans : op_plans_;
  if (const auto* known = plans.Find(key)) return *known;
  StoredGraph graph;
  RETURN_IF_ERROR(graph.Append(op.nodes()));
  const FunctionLibrary library = LibraryFor(graph.node(graph.size() - 1));
  lock.unlock();

  std::vector<DType> dtypes;
  for (const Tensor& input : inputs) dtypes.push_back(input.dtype());
  ASSIGN_OR_RETURN(Module module, LinkLastNode(graph, dtypes, library, runtime_.allocator()));
  ContinueRandomStream(key, module.functions[0]);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Callable> callable,
                   Callable::Create(module, runtime_, resolver_));
  lock.lock();
  return plans.FindOrAdd(key) = callable;
}

absl::StatusOr<std::vector<Tensor>> EagerContext::Run(const Op& op, std::span<const Tensor> inputs,
                                                      CallContext context, Rendezvous::Step& step) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Callable> callable, Prepare(op, inputs));
  Cancellation cancellation;
  cancellation.set_parents(context.cancellation, &lifetime_);
  CollectingOutbox outbox;
  context.cancellation = &cancellation;
  context.outbox = &outbox;
  context.commits_at_end_of_sequence = true;
  std::vector<Tensor> outputs;
  RETURN_IF_ERROR(callable->Call(inputs, context, [&](std::span<const Tensor> results) {
    outputs.assign(results.begin(), results.end());
    return absl::OkStatus();
  }));
  if (!outbox.sent.empty()) step.Put(std::move(outbox.sent));
  return outputs;
}

void EagerContext::HoldStep(int64_t id, std::shared_ptr<Rendezvous::Step> step) {
  const std::lock_guard lock(mutex_);
  steps_.emplace(id, std::move(step));
}

void EagerContext::DropStep(int64_t id) {
  const std::lock_guard lock(mutex_);
  steps_.erase(id);
}

void EagerContext::NoteQueueItem(bool is_starting) {
  if (!is_starting) last_item_end_ = Clock::now();
  running_items_ += is_starting ? 1 : -1;
}

absl::Status EagerContext::AwaitIdleQueue(const Cancellation& cancellation, int64_t op_id) const {
  constexpr std::chrono::milliseconds kIdle(1);
  // Another of the client's threads may keep the queue busy for good.
  const Clock::time_point give_up = Clock::now() + std::chrono::seconds(10);
  while ((running_items_ > 0 || Clock::now() < last_item_end_.load() + kIdle) &&
         (Clock::now() < give_up || last_queued_op_ <= op_id)) {
    RETURN_IF_ERROR(cancellation.Check());
    std::this_thread::sleep_for(kIdle / 2.0);
  }
  return absl::OkStatus();
}

}  // namespace partita
