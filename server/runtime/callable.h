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

// What a protocol adapter tells the one call path about a request.
struct CallContext {
  const FileAccess& FilesOr(const Runtime& runtime) const {
    return files != nullptr ? *files : runtime.files();
  }

  // Whether the call has failed only because it belongs to another replica.
  bool is_referred() const { return redirect != nullptr && redirect->owner != 0; }

  const Cancellation* cancellation = nullptr;
  // Filled if it is not null.
  Trace* trace = nullptr;
  // Gets the plan that ran, if it is not null.
  std::shared_ptr<const Executable>* plan = nullptr;
  // Gets what the reply must wait for. If it is null, the call itself waits.
  PendingFlush* pending_flush = nullptr;
  // What file ops may use. If it is null, the runtime's files.
  const FileAccess* files = nullptr;
  // If it is not null, a retry is not applied again.
  const RequestId* request_id = nullptr;
  // Gets what the call sends, each time that it is tried. If it is null, nothing can be sent.
  Outbox* outbox = nullptr;
  // Whether a call that fails for the end of an iterator keeps what it has changed until then.
  bool commits_at_end_of_sequence = false;
  // If it is null, the call may touch every container of its realm.
  const Permit* permit = nullptr;
  // If it is null, the call cannot be forwarded to another replica.
  Redirect* redirect = nullptr;
  // For these two, see TransactionOptions.
  bool may_acquire_leases = true;
  int64_t token = 0;
};

// With no claims yet.
TransactionOptions TransactionFor(Runtime& runtime, const Resolver& resolver,
                                  const CallContext& context, bool writes);

// Destroys the resources of all of the resolver's containers. The context needs no cancellation.
absl::Status ClearRealm(Runtime& runtime, const Resolver& resolver, CallContext context = {});

// The resources of the resolver's default container, as of one commit.
absl::StatusOr<std::vector<ResourceStore::Listing>> ListResources(Runtime& runtime,
                                                                  const Resolver& resolver,
                                                                  const CallContext& context);

// A compiled function and its plans. Every protocol's calls come through here.
// Thread-safe.
class Callable final : public KernelFunction {
 public:
  // Sees the results before the call commits. If it fails, the call does. A replica may refuse the
  // commit and start the call again, so each use must replace all that an earlier one has left.
  using ResultSink = absl::FunctionRef<absl::Status(std::span<const Tensor>)>;

  struct Usage : PlanCache::Usage {
    // Waiting for locks counts, and waiting for the disk does not.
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
  const Footprint& footprint() const { return compiled_.footprint; }
  Usage usage() const;

  // See CheckRowIndependence. No argument may be a handle.
  absl::Status CheckRowIndependence(std::span<const Tensor> args) const;

  // Runs the function as one transaction.
  absl::Status Call(std::span<const Tensor> args, const CallContext& context,
                    ResultSink sink) const;

  // Runs it within the transaction of the call whose kernel has it.
  absl::StatusOr<std::vector<Tensor>> Call(std::span<const Tensor> args,
                                           const KernelEnv& env) const override;
  bool MayWrite() const override { return compiled_.footprint.writes; }

 private:
  // By the linked function, its compiled form.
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
  Compiled compiled_;
  std::unique_ptr<PlanCache> plans_;
  std::vector<Claim> constant_claims_;

  mutable std::mutex mutex_;
  // But for what is said of the plans.
  mutable Usage usage_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RUNTIME_CALLABLE_H_
