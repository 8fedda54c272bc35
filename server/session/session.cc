#include "server/session/session.h"

#include "formats/io/bytes.h"
#include "server/cluster/cluster.h"
#include "server/runtime/node_limit.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

std::string KeyOf(const SubgraphSpec& subgraph, std::span<const Tensor> feeds) {
  std::string key;
  const auto append = [&](const std::string& name) {
    AppendVarint(name.size(), key);
    key += name;
  };
  for (const std::vector<std::string>* names :
       {&subgraph.feeds, &subgraph.fetches, &subgraph.targets, &subgraph.finished}) {
    AppendVarint(names->size(), key);
    for (const std::string& name : *names) append(name);
  }
  for (const Tensor& feed : feeds) key += static_cast<char>(feed.dtype());
  for (const auto& [from, to] : subgraph.connections) {
    append(from);
    append(to);
  }
  return key;
}

Resolver PrivateResolver(Runtime& runtime, std::string_view realm) {
  return {runtime.store(), realm, std::string(Session::kDefaultContainer)};
}

Resolver SharingResolver(Runtime& runtime, std::string_view private_realm) {
  Resolver resolver = Session::SharedResolver(runtime);
  resolver.SetPrivateContainer(PrivateResolver(runtime, private_realm).Container(""));
  return resolver;
}

}  // namespace

Resolver Session::SharedResolver(Runtime& runtime, std::string_view container) {
  return {runtime.store(), kSessionRealm,
          std::string(container.empty() ? kDefaultContainer : container)};
}

Session::Session(Runtime& runtime, std::string_view handle, DeviceSet devices,
                 SessionOptions options)
    : runtime_(runtime),
      private_realm_(absl::StrCat(kPrivateRealmPrefix, handle)),
      resolver_(options.isolated ? PrivateResolver(runtime, private_realm_)
                                 : SharingResolver(runtime, private_realm_)),
      devices_(std::move(devices)),
      options_(std::move(options)) {
  if (runtime.cluster() != nullptr && !options_.isolated)
    pin_ = runtime.cluster()->shard_manager().PinUnplaced();
}

Session::~Session() {
  // No call of its own is left, and no other can reach these, so this cannot fail.
  ClearRealm(runtime_, PrivateResolver(runtime_, private_realm_)).IgnoreError();
}

absl::StatusOr<int64_t> Session::Extend(ImportedGraph graph, int64_t version) {
  const std::lock_guard lock(graph_mutex_);
  if (version != version_) {
    return Error(absl::StatusCode::kAborted, "the session's graph is at version ", version_,
                 ", not ", version);
  }
  int64_t node_count = node_count_ + std::ssize(graph.nodes);
  for (const auto& [name, function] : graph.functions) {
    const auto known = library_.find(name);
    if (known == library_.end()) node_count += CountNodes(*function);
    if (known != library_.end() && known->second->fingerprint != function->fingerprint) {
      return InvalidArgument("the session already has a different function named '", name, "'");
    }
  }
  RETURN_IF_ERROR(CheckNodeCount(runtime_, "the session", node_count));
  RETURN_IF_ERROR(graph_.Append(std::move(graph.nodes)));
  node_count_ = node_count;
  library_.merge(graph.functions);
  return ++version_;
}

absl::StatusOr<std::shared_ptr<const Callable>> Session::Prepare(const std::string& key,
                                                                 const SubgraphSpec& subgraph,
                                                                 std::span<const Tensor> feeds) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto* callable = compiled_.Find(key)) return *callable;
  }
  std::vector<DType> feed_types;
  for (const Tensor& feed : feeds) feed_types.push_back(feed.dtype());
  std::shared_lock graph_lock(graph_mutex_);
  ASSIGN_OR_RETURN(const Module module,
                   LinkSubgraph(graph_, subgraph, feed_types, library_, runtime_.allocator()));
  graph_lock.unlock();
  ASSIGN_OR_RETURN(
      const std::shared_ptr<const Callable> callable,
      Callable::Create(module, runtime_, resolver_, devices_, options_.soft_placement));
  const std::lock_guard lock(mutex_);
  return compiled_.FindOrAdd(key) = callable;
}

absl::Status Session::Run(const SubgraphSpec& subgraph, std::span<const Tensor> feeds,
                          int64_t request_id, CallContext context, Callable::ResultSink sink) {
  if (feeds.size() != subgraph.feeds.size()) {
    return InvalidArgument("the call takes ", subgraph.feeds.size(), " feeds, but ", feeds.size(),
                           " were given");
  }
  const RequestId id{.log = &runtime_.session_requests(),
                     .container = private_realm_,
                     .id = absl::StrCat(request_id),
                     .subject = KeyOf(subgraph, feeds)};
  if (request_id != 0) context.request_id = &id;
  // A step's own timeout also stops the folding of its constants.
  const Interrupt::Scope interrupt(context.cancellation);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Callable> callable,
                   Prepare(id.subject, subgraph, feeds));
  return callable->Call(feeds, context, sink);
}

absl::StatusOr<int64_t> Session::Save(SavedCall call) {
  {
    const std::shared_lock graph_lock(graph_mutex_);
    RETURN_IF_ERROR(CheckSubgraph(graph_, call.subgraph));
  }
  const std::lock_guard lock(mutex_);
  if (saved_.size() >= kMaxSavedCalls)
    return ResourceExhausted("a session may have at most ", kMaxSavedCalls, " callables");
  saved_[next_handle_] = std::make_shared<const SavedCall>(std::move(call));
  return next_handle_++;
}

absl::StatusOr<std::shared_ptr<const Session::SavedCall>> Session::FindSaved(int64_t handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = saved_.find(handle);
  if (found == saved_.end()) return InvalidArgument("the session has no callable ", handle);
  return found->second;
}

absl::Status Session::Release(int64_t handle) {
  const std::lock_guard lock(mutex_);
  if (saved_.erase(handle) == 0) return InvalidArgument("the session has no callable ", handle);
  return absl::OkStatus();
}

}  // namespace partita
