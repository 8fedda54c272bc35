#include "server/session/callable.h"

#include <chrono>

#include "formats/bytes.h"

namespace partita {
namespace {

void AppendShape(const Shape* shape, std::string& key) {
  AppendVarint(shape == nullptr ? 0 : shape->rank() + 1, key);
  if (shape == nullptr) return;
  for (const int64_t size : shape->dims()) AppendVarint(size, key);
}

}  // namespace

TransactionOptions TransactionFor(Runtime& runtime, const Resolver& resolver,
                                  const CallContext& context, bool writes) {
  return {.resolver = &resolver,
          .allocator = &runtime.allocator(),
          .cancellation = context.cancellation,
          .writes = writes,
          .receipt = context.receipt};
}

absl::StatusOr<std::shared_ptr<Callable>> Callable::Create(const Module& module, Runtime& runtime,
                                                           Resolver resolver, DeviceSet devices,
                                                           bool soft_placement) {
  std::shared_ptr<Callable> callable(new Callable(runtime, std::move(resolver)));
  callable->target_ = {.devices = std::move(devices),
                       .soft_placement = soft_placement,
                       .resolver = &callable->resolver_};
  // Folding is computing too, and must round as a call does.
  const ThreadPool::CallScope scope(runtime.devices().pool());
  ASSIGN_OR_RETURN(callable->compiled_, Compile(module, callable->target_));
  callable->generic_ =
      std::make_shared<Executable>(callable->compiled_.program, callable->target_.default_device());
  for (const ResourceUse& use : callable->compiled_.footprint.uses) {
    if (use.handle.valid()) callable->AddClaims(use.handle, use.writes, callable->constant_claims_);
  }
  return callable;
}

Callable::Usage Callable::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage = usage_;
  for (const auto& [key, specialization] : specialized_.items()) {
    if (specialization.plan != generic_) usage.specializations.push_back(specialization);
  }
  return usage;
}

void Callable::AddClaims(const Tensor& handles, bool writes, std::vector<Claim>& claims) const {
  for (const ResourceHandle& handle : handles.values<ResourceHandle>()) {
    if (std::shared_ptr<Cell> cell = resolver_.CellOf(handle))
      claims.push_back({.cell = std::move(cell), .writes = writes});
  }
}

absl::StatusOr<std::shared_ptr<const Executable>> Callable::ChoosePlan(
    std::span<const Tensor> args, Transaction& transaction) const {
  const auto shape_of_variable = [&](Value value) -> absl::StatusOr<const Shape*> {
    const Tensor& handle =
        value.is_argument() ? args[value.index] : *compiled_.entry.ConstantOf(value);
    if (handle.size() != 1) return nullptr;
    return transaction.FindVariableShape(handle.scalar<ResourceHandle>());
  };
  std::string key;
  for (const Tensor& arg : args) AppendShape(&arg.shape(), key);
  for (const Value handle : compiled_.variables_read) {
    ASSIGN_OR_RETURN(const Shape* shape, shape_of_variable(handle));
    AppendShape(shape, key);
  }
  {
    const std::lock_guard lock(mutex_);
    if (Specialization* known = specialized_.Find(key)) {
      ++known->calls;
      return known->plan;
    }
    if (generic_call_counts_.FindOrAdd(key)++ < runtime_.options().specialize_after)
      return generic_;
    generic_call_counts_.Erase(key);
    // Other calls with these shapes use the generic plan until this one is done.
    specialized_.FindOrAdd(key).plan = generic_;
  }

  std::vector<Shape> arg_shapes;
  for (const Tensor& arg : args) arg_shapes.push_back(arg.shape());
  VariableShapes variables;
  for (const Value handle : compiled_.variables_read) {
    ASSIGN_OR_RETURN(const Shape* shape, shape_of_variable(handle));
    if (shape != nullptr) variables.emplace(handle, *shape);
  }
  ASSIGN_OR_RETURN(Program program,
                   Specialize(compiled_, arg_shapes, std::move(variables), target_));
  auto plan = std::make_shared<const Executable>(std::move(program), target_.default_device());
  const std::lock_guard lock(mutex_);
  ++usage_.specialization_count;
  specialized_.FindOrAdd(key) = {.plan = plan, .arg_shapes = std::move(arg_shapes), .calls = 1};
  return plan;
}

absl::StatusOr<std::vector<Tensor>> Callable::Execute(std::span<const Tensor> args,
                                                      const CallContext& context,
                                                      Transaction& transaction) const {
  const ThreadPool::CallScope scope(runtime_.devices().pool());
  ASSIGN_OR_RETURN(const std::shared_ptr<const Executable> plan, ChoosePlan(args, transaction));
  const Device& device = target_.default_device();
  const KernelEnv env{.allocator = device.allocator,
                      .runner = device.runner,
                      .resources = &transaction,
                      .files = &runtime_.files(),
                      .cancellation = context.cancellation};
  if (context.trace != nullptr) context.trace->events.clear();
  return plan->Run(args, env, context.trace);
}

absl::Status Callable::Call(std::span<const Tensor> args, const CallContext& context,
                            ResultSink sink) const {
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = Transact(args, context, sink);
  const int64_t nanos = std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  const std::lock_guard lock(mutex_);
  ++usage_.calls;
  usage_.failures += status.ok() ? 0 : 1;
  usage_.total_nanos += nanos;
  usage_.longest_nanos = std::max(usage_.longest_nanos, nanos);
  return status;
}

absl::Status Callable::Transact(std::span<const Tensor> args, const CallContext& context,
                                ResultSink sink) const {
  if (!std::ranges::equal(args, arg_types(), {}, &Tensor::dtype)) {
    return InvalidArgument(
        "the arguments do not have the number or dtypes that the function takes");
  }
  TransactionOptions options =
      TransactionFor(runtime_, resolver_, context, compiled_.footprint.writes);
  options.claims = constant_claims_;
  for (const ResourceUse& use : compiled_.footprint.uses) {
    if (use.argument >= 0) AddClaims(args[use.argument], use.writes, options.claims);
  }
  std::optional<RetryGuard> guard;
  if (context.request_id != nullptr && options.writes) {
    guard.emplace(*context.request_id, args);
    options.claims.push_back({.cell = resolver_.CellOf(guard->handle()), .writes = true});
  }

  RETURN_IF_ERROR(
      Transaction::Run(std::move(options), [&](Transaction& transaction) -> absl::Status {
        ASSIGN_OR_RETURN(const std::vector<Tensor>* earlier,
                         guard ? guard->FindResults(transaction) : nullptr);
        if (earlier != nullptr) {
          const auto type_of = [&](Value result) { return compiled_.entry.TypeOf(result); };
          if (std::ranges::equal(*earlier, compiled_.entry.results, {}, &Tensor::dtype, type_of))
            return sink(*earlier);
          return AlreadyExists(
              "the request has been applied, but by a function that gave other results");
        }
        ASSIGN_OR_RETURN(const std::vector<Tensor> results, Execute(args, context, transaction));
        RETURN_IF_ERROR(sink(results));
        return guard ? guard->Record(transaction, results) : absl::OkStatus();
      }));
  if (guard) guard->Remember();
  return absl::OkStatus();
}

}  // namespace partita
