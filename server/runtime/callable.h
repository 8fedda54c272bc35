#ifndef PARTITA_SERVER_RUNTIME_CALLABLE_H_
#define PARTITA_SERVER_RUNTIME_CALLABLE_H_

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "server/compiler/pipeline.h"
#include "server/executor/executable.h"
#include "server/runtime/plan_cache.h"
#include "server/runtime/retry.h"
#include "server/runtime/runtime.h"
#include "server/state/transaction/transaction.h"

namespace partita {

// The options of one call, which a protocol adapter fills in from its request.
struct CallContext {
  const FileAccess& FilesOr(const Runtime& runtime) const {
    return files != nullptr ? *files : runtime.files();
  }

  // Whether the call has failed only because another replica owns its state.
  bool is_redirected() const { return redirect != nullptr && redirect->owner != 0; }

  const Cancellation* cancellation = nullptr;
  // If not null, this receives the call's profile.
  Trace* trace = nullptr;
  // If not null, this receives the plan that ran.
  std::shared_ptr<const Executable>* plan = nullptr;
  // If not null, this receives the write to storage that the reply must wait for. If it is null,
  // the call itself waits.
  PendingFlush* pending_flush = nullptr;
  // The files that file ops may use. Null means the runtime's files.
  const FileAccess* files = nullptr;
  // If not null, the call is idempotent: a retry with the same id is not applied again.
  const RequestId* request_id = nullptr;
  // Receives the tensors that Send ops produce, on every attempt. If it is null, nothing can be
  // sent.
  Outbox* outbox = nullptr;
  // Whether a call that fails at the end of an iterator still commits its changes up to then.
  bool commits_at_end_of_sequence = false;
  // Limits the containers that the call may touch. Null allows all those of its realm.
  const AccessPolicy* access_policy = nullptr;
  // Receives the replica to forward the call to. If it is null, the call cannot be forwarded.
  Redirect* redirect = nullptr;
  // For these two, see TransactionOptions.
  bool may_acquire_leases = true;
  int64_t token = 0;
};

// Returns the options for a transaction in this context. The caller adds the claims.
TransactionOptions TransactionFor(Runtime& runtime, const Resolver& resolver,
                                  const CallContext& context, bool writes);

// Destroys the resources of all of the resolver's containers. The context needs no cancellation.
absl::Status ClearRealm(Runtime& runtime, const Resolver& resolver, CallContext context = {});

// Lists the resources of the resolver's default container, from one snapshot. With a name, it
// lists only that resource.
absl::StatusOr<std::vector<ResourceStore::Listing>> ListResources(Runtime& runtime,
                                                                  const Resolver& resolver,
                                                                  const CallContext& context,
                                                                  std::string_view name = {});

// A compiled function with its plan cache. The calls of every protocol come through here: Call
// opens a transaction, chooses a plan for the arguments' shapes, runs it, and commits. Thread-safe.
class Callable final : public KernelFunction {
 public:
  // Receives the results before the call commits, and an error from it aborts the call. A replica
  // may refuse the commit and restart the call, so each invocation must replace all that an earlier
  // one has produced.
  using ResultSink = absl::FunctionRef<absl::Status(std::span<const Tensor>)>;

  struct Usage : PlanCache::Usage {
    // The latency includes waiting for locks, but not waiting for the disk.
    Timings calls;
    int64_t failures = 0;
  };

  static absl::StatusOr<std::shared_ptr<Callable>> Create(const Module& module, Runtime& runtime,
                                                          Resolver resolver, DeviceSet devices,
                                                          bool soft_placement);
  // The same for the daemon's default devices, with soft placement.
  static absl::StatusOr<std::shared_ptr<Callable>> Create(const Module& module, Runtime& runtime,
                                                          Resolver resolver) {
    return Create(module, runtime, std::move(resolver), runtime.devices().default_devices(),
                  /*soft_placement=*/true);
  }

  const std::vector<DType>& arg_types() const { return compiled_.entry().arg_types; }
  const Program& generic_program() const { return compiled_.program; }
  const AccessSet& access_set() const { return compiled_.access_set; }
  Usage usage() const;

  // See CheckRowIndependence. No argument may be a handle.
  absl::Status CheckRowIndependence(std::span<const Tensor> args) const;

  // Runs the function as one transaction.
  absl::Status Call(std::span<const Tensor> args, const CallContext& context,
                    ResultSink sink) const;

  // Runs the function for a kernel, such as a dataset's, inside the transaction of that kernel's
  // call.
  absl::StatusOr<std::vector<Tensor>> Call(std::span<const Tensor> args,
                                           const KernelEnv& env) const override;
  bool MayWrite() const override { return compiled_.access_set.writes; }

 private:
  // Maps each LinkedFunction to its compiled form.
  using KernelFunctions = std::map<const KernelFunction*, std::shared_ptr<const Callable>>;

  struct Attempts;

  // `target_` must be set.
  absl::Status Build(const Module& module, KernelFunctions& known);
  absl::StatusOr<Module> WithKernelFunctions(Module module, KernelFunctions& known) const;
  absl::Status CheckArguments(std::span<const Tensor> args) const;

  Callable(Runtime& runtime, Resolver resolver)
      : runtime_(runtime), resolver_(std::move(resolver)) {}

  absl::Status Transact(std::span<const Tensor> args, const CallContext& context,
                        ResultSink sink) const;
  absl::StatusOr<std::vector<Tensor>> Execute(std::span<const Tensor> args,
                                              const CallContext& context, Transaction& transaction,
                                              Attempts& attempts) const;
  void AddClaims(const Tensor& handles, bool writes, std::vector<Claim>& claims) const;

  Runtime& runtime_;
  const Resolver resolver_;
  Target target_;
  CompiledFunction compiled_;
  std::unique_ptr<PlanCache> plans_;
  std::vector<Claim> constant_claims_;

  mutable std::mutex mutex_;
  // Only the counts of calls are kept here. usage() adds those of the plan cache.
  mutable Usage usage_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CALLABLE_H_
