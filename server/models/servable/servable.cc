#include "server/models/servable/servable.h"

#include <atomic>

namespace partita {
namespace {

std::string RealmOf(const ModelConfig& config, int64_t version) {
  static std::atomic<int64_t> count = 0;
  return config.is_durable ? absl::StrCat(RealmOfModel(kModelRealm, config.name), "/", version)
                           : absl::StrCat(kPrivateRealmPrefix, "model-", ++count);
}

}  // namespace

Servable::Servable(Runtime& runtime, const Options& options, const ModelConfig& config,
                   int64_t version, const std::filesystem::path& folder)
    : runtime_(runtime),
      options_(options),
      name_(config.name),
      version_(version),
      is_durable_(config.is_durable),
      folder_(folder),
      files_(folder, runtime.files()),
      resolver_(runtime.store(), RealmOf(config, version), "localhost"),
      batching_(options.batching) {}

Servable::~Servable() {
  if (!keeps_state_) ClearRealm(runtime_, resolver_).IgnoreError();
}

absl::Status Servable::Forget(Runtime& runtime, const std::string& name, Redirect* redirect) {
  return ClearRealm(runtime, Resolver(runtime.store(), RealmOfModel(kModelRealm, name), ""),
                    {.redirect = redirect});
}

absl::StatusOr<const Signature*> Servable::FindSignature(std::string_view name) const {
  if (name.empty()) name = kDefaultSignature;
  if (const auto found = signatures_.find(name); found != signatures_.end()) return &found->second;
  return FailedPrecondition("Serving signature key \"", name, "\" not found. Model '", name_,
                            "' has ", KeysOf(signatures_));
}

absl::StatusOr<std::shared_ptr<Servable::Entry>> Servable::MakeEntry(
    const Signature& signature, const std::set<std::string>& filter) const {
  auto entry = std::make_shared<Entry>();
  SubgraphSpec subgraph;
  std::vector<DType> feed_types;
  for (const auto& [name, port] : signature.inputs) {
    RETURN_IF_ERROR(port.problem);
    subgraph.feeds.push_back(port.tensor);
    feed_types.push_back(port.dtype);
  }
  for (const auto& [name, port] : signature.outputs) {
    if (!filter.empty() && !filter.contains(name)) continue;
    RETURN_IF_ERROR(port.problem);
    subgraph.fetches.push_back(port.tensor);
    entry->outputs.push_back(name);
  }
  ASSIGN_OR_RETURN(const Module module,
                   LinkSubgraph(model_.graph, subgraph, feed_types, model_.functions, allocator()));
  RETURN_IF_ERROR(skipped_.Check(subgraph));
  ASSIGN_OR_RETURN(entry->function, Callable::Create(module, runtime_, resolver_));
  if (!batching_) return entry;
  // The reason is logged only once, since callers choose the shapes and could flood the log.
  const auto explain = [this, &signature,
                        once = std::make_shared<std::once_flag>()](const absl::Status& reason) {
    std::call_once(*once, options_.inform,
                   absl::StrCat("model '", name_, "', version ", version_, ": signature '",
                                signature.name, "' runs without batching: ", reason.message()));
  };
  entry->batcher = std::make_unique<Batcher>(
      *entry->function, allocator(), *batching_,
      Batcher::Hooks{.will_wait = options_.will_wait, .runs_singly = explain});
  return entry;
}

absl::StatusOr<std::shared_ptr<Servable::Entry>> Servable::EntryFor(
    const Signature& signature, const std::set<std::string>& filter) const {
  std::string key = signature.name + '\0';
  for (const std::string& name : filter) {
    if (!signature.outputs.contains(name)) {
      return InvalidArgument("output tensor alias not found in signature: ", name,
                             " Outputs expected to be in the set ", KeysOf(signature.outputs), ".");
    }
    key += name + '\0';
  }
  if (filter.empty() || filter.size() == signature.outputs.size()) {
    RETURN_IF_ERROR(CannotRun(signature, signature.problem));
    return whole_.at(&signature);
  }
  std::unique_lock lock(mutex_);
  if (const std::shared_ptr<Entry>* known = filtered_.Find(key)) return *known;
  lock.unlock();
  absl::StatusOr<std::shared_ptr<Entry>> entry = MakeEntry(signature, filter);
  RETURN_IF_ERROR(CannotRun(signature, entry.status()));
  lock.lock();
  return filtered_.FindOrAdd(key) = *std::move(entry);
}

absl::Status Servable::WarmUp(const Entry& entry, std::span<const Tensor> args,
                              const CallContext& context, Callable::ResultSink sink) const {
  // Its state may be on another replica.
  if (owned_state_ != nullptr && is_durable_) return absl::OkStatus();
  // This many calls get a specialised plan, unless the daemon is told to wait for more.
  const int times = std::min(runtime_.options().specialize_after, 2) + 1;
  for (int time = 0; time < times; ++time) {
    std::optional<absl::Status> outcome;
    const absl::Status status =
        entry.function->Call(args, context, [&](std::span<const Tensor> results) {
          outcome = sink(results);
          return absl::CancelledError("a warm-up is rolled back");
        });
    RETURN_IF_ERROR(outcome.value_or(status));
  }
  if (entry.batcher != nullptr) entry.batcher->WarmUp(args, context, times);
  return absl::OkStatus();
}

absl::Status Servable::Run(const Signature& signature, const NamedTensors& inputs,
                           const std::set<std::string>& filter, InferenceCall& inference,
                           OutputSink sink) const {
  // A warm-up skips a broken signature, since the load has found that the version can do without
  // it.
  if (inference.is_warm_up && !signature.problem.ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::shared_ptr<Entry> entry, EntryFor(signature, filter));
  ASSIGN_OR_RETURN(const std::vector<Tensor> args, ArgumentsOf(signature, inputs));
  CallContext context = inference.context;
  context.files = &files_;
  if (owned_state_ != nullptr && !inference.is_warm_up) {
    RETURN_IF_ERROR(owned_state_->EnsureOwned(context));
    // A call that had paused could no longer be forwarded.
    inference.batching.may_pause = false;
  }
  if (!inference.batching.paused) inference.start = std::chrono::steady_clock::now();
  const auto name_outputs = [&](std::span<const Tensor> results) {
    inference.run_time =
        std::chrono::steady_clock::now() - inference.start - inference.batching.queue_time;
    NamedTensors outputs;
    for (size_t i = 0; i < results.size(); ++i) outputs.emplace(entry->outputs[i], results[i]);
    return sink(outputs);
  };
  absl::Status status;
  if (inference.is_warm_up) {
    status = WarmUp(*entry, args, context, name_outputs);
  } else if (entry->batcher != nullptr) {
    status = entry->batcher->Call(args, context, name_outputs, inference.batching);
  } else {
    status = entry->function->Call(args, context, name_outputs);
  }
  return WithShapeMismatch(status, signature, inputs);
}

}  // namespace partita
