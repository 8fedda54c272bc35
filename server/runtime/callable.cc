#include "server/runtime/callable.h"

#include <chrono>

#include "graph/link/instantiator.h"
#include "kernels/framework/end_of_sequence.h"
#include "server/compiler/row_independence.h"
#include "server/runtime/call_positions.h"
#include "server/runtime/call_printer.h"
#include "tensor/interrupt.h"
#include "tensor/recursion_guard.h"

namespace partita {

// The effects of a call that lie outside its transaction, which a restart must not repeat.
struct Callable::Attempts {
  CallPositions positions;
  CallPrinter printer;
};

TransactionOptions TransactionFor(Runtime& runtime, const Resolver& resolver,
                                  const CallContext& context, bool writes) {
  return {.resolver = &resolver,
          .allocator = &runtime.allocator(),
          .cancellation = context.cancellation,
          .writes = writes,
          .pending_flush = context.pending_flush,
          .access_policy = context.access_policy,
          .is_waiting = runtime.options().is_waiting,
          .redirect = context.redirect,
          .may_acquire_leases = context.may_acquire_leases,
          .token = context.token};
}

absl::Status ClearRealm(Runtime& runtime, const Resolver& resolver, CallContext context) {
  const Cancellation never;
  if (context.cancellation == nullptr) context.cancellation = &never;
  return Transaction::Run(
      TransactionFor(runtime, resolver, context, /*writes=*/true), [&](Transaction& transaction) {
        return transaction.Clear(resolver.realm_prefix(), ResourceStore::Match::kByPrefix);
      });
}

absl::StatusOr<std::vector<ResourceStore::Listing>> ListResources(Runtime& runtime,
                                                                  const Resolver& resolver,
                                                                  const CallContext& context,
                                                                  std::string_view name) {
  absl::StatusOr<std::vector<ResourceStore::Listing>> listings;
  RETURN_IF_ERROR(Transaction::Run(
      TransactionFor(runtime, resolver, context, /*writes=*/false), [&](Transaction& transaction) {
        listings = transaction.List(resolver.Container(""), ResourceStore::Match::kExactly, name);
        return listings.status();
      }));
  return listings;
}

absl::StatusOr<std::shared_ptr<Callable>> Callable::Create(const Module& module, Runtime& runtime,
                                                           Resolver resolver, DeviceSet devices,
                                                           bool soft_placement) {
  std::shared_ptr<Callable> callable(new Callable(runtime, std::move(resolver)));
  callable->target_ = {.devices = std::move(devices),
                       .soft_placement = soft_placement,
                       .gpu_work = runtime.options().gpu_work,
                       .resolver = &callable->resolver_,
                       .disabled_passes = runtime.options().disabled_passes};
  // Constant folding runs kernels, which must round as they do in a call.
  const ThreadPool::CallScope scope(runtime.devices().pool());
  const auto start = std::chrono::steady_clock::now();
  KernelFunctions known;
  RETURN_IF_ERROR(callable->Build(module, known));
  runtime.compile_times().AddSince(start);
  return callable;
}

absl::Status Callable::Build(const Module& module, KernelFunctions& known) {
  const auto has_function = [](const Node& node) { return node.operation->function != nullptr; };
  std::optional<Module> completed;
  if (std::ranges::any_of(module.functions, [&](const Graph& graph) {
        return std::ranges::any_of(graph.nodes, has_function);
      })) {
    ASSIGN_OR_RETURN(completed, WithKernelFunctions(module, known));
  }
  ASSIGN_OR_RETURN(compiled_, Compile(completed ? *completed : module, target_));
  plans_ = std::make_unique<PlanCache>(compiled_, target_, runtime_);
  for (const ResourceUse& use : compiled_.access_set.uses) {
    if (use.handle.valid()) AddClaims(use.handle, use.writes, constant_claims_);
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> Callable::WithKernelFunctions(Module module, KernelFunctions& known) const {
  for (Graph& graph : module.functions) {
    for (Node& node : graph.nodes) {
      const auto* linked = dynamic_cast<const LinkedFunction*>(node.operation->function.get());
      if (linked == nullptr) continue;
      if (!known.contains(linked)) {
        const std::shared_ptr<Callable> inner(new Callable(runtime_, resolver_));
        inner->target_ = target_;
        inner->target_.resolver = &inner->resolver_;
        // The inner function runs on the CPU, since the outer call may hold a GPU's last free
        // streams.
        std::erase_if(inner->target_.devices,
                      [](const Device* device) { return device->gpu != nullptr; });
        inner->target_.soft_placement = true;
        RETURN_IF_ERROR(inner->Build(linked->module, known));
        known.emplace(linked, inner);
      }
      Operation operation = *node.operation;
      operation.function = known.at(linked);
      node.operation = std::make_shared<const Operation>(std::move(operation));
    }
  }
  return module;
}

absl::Status Callable::CheckArguments(std::span<const Tensor> args) const {
  if (std::ranges::equal(args, arg_types(), {}, &Tensor::dtype)) return absl::OkStatus();
  return InvalidArgument("the arguments do not have the number or dtypes that the function takes");
}

absl::StatusOr<std::vector<Tensor>> Callable::Call(std::span<const Tensor> args,
                                                   const KernelEnv& env) const {
  RETURN_IF_ERROR(CheckArguments(args));
  // Through a variable, a dataset can come to run itself.
  constexpr int kMaxDepth = 500;
  const RecursionGuard<Callable> guard;
  RETURN_IF_ERROR(guard.Check(kMaxDepth, "datasets' functions run each other"));
  // A specialised plan would make assumptions about variables that the outer call may have changed.
  if (!compiled_.access_set.uses.empty()) return plans_->generic().Run(args, {}, env, nullptr);
  ASSIGN_OR_RETURN(const PlanCache::Choice choice,
                   plans_->Choose(args, dynamic_cast<const Transaction&>(*env.resources)));
  return choice.plan->Run(args, choice.versions, env, nullptr);
}

Callable::Usage Callable::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage = usage_;
  static_cast<PlanCache::Usage&>(usage) = plans_->usage();
  return usage;
}

absl::Status Callable::CheckRowIndependence(std::span<const Tensor> args) const {
  if (compiled_.access_set.writes) return FailedPrecondition("it changes state");
  const Cancellation never;
  TransactionOptions options = TransactionFor(
      runtime_, resolver_, {.cancellation = &never, .may_acquire_leases = false}, /*writes=*/false);
  options.claims = constant_claims_;
  return Transaction::Run(std::move(options), [&](Transaction& transaction) {
    return partita::CheckRowIndependence(compiled_, args, plans_->AssumptionsFor(args, transaction),
                                         target_);
  });
}

void Callable::AddClaims(const Tensor& handles, bool writes, std::vector<Claim>& claims) const {
  for (const ResourceHandle& handle : handles.values<ResourceHandle>()) {
    if (std::shared_ptr<Cell> cell = resolver_.CellOf(handle))
      claims.push_back({.cell = std::move(cell), .writes = writes});
  }
}

absl::StatusOr<std::vector<Tensor>> Callable::Execute(std::span<const Tensor> args,
                                                      const CallContext& context,
                                                      Transaction& transaction,
                                                      Attempts& attempts) const {
  const ThreadPool::CallScope scope(runtime_.devices().pool());
  // Specialising folds constants. If a long fold is interrupted, the plan computes that node
  // instead.
  const Interrupt::Scope interrupt(context.cancellation);
  ASSIGN_OR_RETURN(const PlanCache::Choice choice, plans_->Choose(args, transaction));
  const Device& device = target_.default_device();
  const KernelEnv env{.allocator = device.allocator,
                      .runner = device.runner,
                      .resources = &transaction,
                      .files = &context.FilesOr(runtime_),
                      .cancellation = context.cancellation,
                      .outbox = context.outbox,
                      .positions = &attempts.positions,
                      .printer = &attempts.printer};
  if (context.trace != nullptr) context.trace->events.clear();
  if (context.plan != nullptr) *context.plan = choice.plan;
  return choice.plan->Run(args, choice.versions, env, context.trace);
}

absl::Status Callable::Call(std::span<const Tensor> args, const CallContext& context,
                            ResultSink sink) const {
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = Transact(args, context, sink);
  if (context.is_redirected()) return status;
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
  const std::lock_guard lock(mutex_);
  usage_.calls.Add(time);
  usage_.failures += status.ok() ? 0 : 1;
  return status;
}

absl::Status Callable::Transact(std::span<const Tensor> args, const CallContext& context,
                                ResultSink sink) const {
  RETURN_IF_ERROR(CheckArguments(args));
  TransactionOptions options =
      TransactionFor(runtime_, resolver_, context, compiled_.access_set.writes);
  options.claims = constant_claims_;
  for (const ResourceUse& use : compiled_.access_set.uses) {
    if (use.argument >= 0) AddClaims(args[use.argument], use.writes, options.claims);
  }
  std::optional<RetryGuard> guard;
  if (context.request_id != nullptr && options.writes) {
    guard.emplace(*context.request_id, args);
    options.claims.push_back({.cell = resolver_.CellOf(guard->handle()), .writes = true});
  }

  // The status of a call that has failed and still commits. See commits_at_end_of_sequence.
  absl::Status ending;
  Attempts attempts{.printer = CallPrinter(runtime_.options().print)};
  options.is_restarting = [&attempts] {
    attempts.positions.Rewind();
    attempts.printer.Rewind();
  };
  const absl::Status status =
      Transaction::Run(std::move(options), [&](Transaction& transaction) -> absl::Status {
        ASSIGN_OR_RETURN(const std::vector<Tensor>* earlier,
                         guard ? guard->FindResults(transaction) : nullptr);
        if (earlier != nullptr) {
          ending = absl::OkStatus();
          const auto type_of = [&](Value result) { return compiled_.entry().TypeOf(result); };
          if (std::ranges::equal(*earlier, compiled_.entry().results, {}, &Tensor::dtype, type_of))
            return sink(*earlier);
          return AlreadyExists(
              "the request has been applied, but by a function that gave other results");
        }
        const absl::StatusOr<std::vector<Tensor>> results =
            Execute(args, context, transaction, attempts);
        ending = results.status();
        if (context.commits_at_end_of_sequence && IsEndOfSequence(ending)) return absl::OkStatus();
        RETURN_IF_ERROR(ending);
        RETURN_IF_ERROR(sink(*results));
        return guard ? guard->Record(transaction, *results) : absl::OkStatus();
      });
  if (Transaction::IsInterruption(status)) attempts.positions.Rewind();
  RETURN_IF_ERROR(status);
  if (guard) guard->Remember();
  return ending;
}

}  // namespace partita
