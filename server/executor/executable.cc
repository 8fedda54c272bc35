#include "server/executor/executable.h"

#include <chrono>

#include "graph/ir/node_errors.h"
#include "kernels/framework/branch_condition.h"
#include "kernels/framework/end_of_sequence.h"
#include "server/executor/call_streams.h"
#include "tensor/heap_guard.h"
#include "tensor/interrupt.h"
#include "tensor/recursion_guard.h"

namespace partita {
namespace {

// The frames of at most this many concurrent calls are kept for reuse.
constexpr size_t kMaxIdlePools = 32;

int64_t NowNanos() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

absl::Status WithStepContext(const absl::Status& status, const Step& step) {
  if (status.ok()) return status;
  // The error names the op that the user wrote, and not the one that the compiler has made of it.
  const auto written = std::ranges::find(step.original_ops, step.origin, &OriginalOp::origin);
  const OpDef& def = written != step.original_ops.end() ? *written->def : *step.operation->def;
  return WithNodeContext(status, *step.origin, def.name);
}

// The interpreter's state for one call.
class Execution {
 public:
  Execution(FramePool& pool, const KernelEnv& env, CallStreams& call_streams, Trace* trace)
      : pool_(pool), env_(env), call_streams_(call_streams), trace_(trace) {}

  // Runs a frame whose arguments are in place, and leaves it empty.
  absl::Status RunFrame(Frame& frame, Tensor* results) {
    if (frame.needs_arena()) [[unlikely]] {
      if (absl::Status status = frame.AllocateArena(*env_.allocator); !status.ok()) {
        frame.Clear();
        return WithStepContext(status, frame.plan.steps.front());
      }
    }
    for (const Step& step : frame.plan.steps) {
      if (absl::Status status = RunStep(step, frame); !status.ok()) [[unlikely]] {
        frame.Clear();
        return status;
      }
      for (const int slot : step.releases) frame.slots[slot].Reset();
    }
    for (const Location& result : frame.plan.results) frame.MoveOrCopy(result, *results++);
    return absl::OkStatus();
  }

  absl::Status FindOrComputeHoisted(const HoistedFunction& hoisted_function,
                                    HoistCache::CacheEntry& entry, std::span<const Tensor> args,
                                    std::span<const uint64_t> versions, std::span<Tensor> results) {
    absl::InlinedVector<uint64_t, 8> own_versions;
    for (const int variable : hoisted_function.variables)
      own_versions.push_back(versions[variable]);
    if (entry.Find(own_versions, results.data())) return absl::OkStatus();
    const FramePool::Lease frame(pool_, hoisted_function.function);
    for (size_t i = 0; i < hoisted_function.arguments.size(); ++i)
      frame->slots[i] = args[hoisted_function.arguments[i]];
    RETURN_IF_ERROR(RunFrame(*frame, results.data()));
    frame->Clear();
    RETURN_IF_ERROR(call_streams_.Publish());
    entry.Keep(own_versions, results, hoisted_function.bytes);
    return absl::OkStatus();
  }

 private:
  absl::Status RunStep(const Step& step, Frame& frame) {
    if (env_.cancellation->ShouldStop()) [[unlikely]]
      return WithStepContext(env_.cancellation->Check(), step);
    if (HeapGuard::IsAlarmed()) [[unlikely]]
      return WithStepContext(HeapGuard::Exhausted(), step);
    if (step.kind != Step::Kind::kOp && !step.callees.empty()) return RunFunctions(step, frame);
    absl::Status status = trace_ == nullptr ? RunOp(step, frame) : RunOpTraced(step, frame);
    if (status.ok()) [[likely]]
      return status;
    return WithStepContext(status, step);
  }

  absl::Status RunOp(const Step& step, Frame& frame) {
    if (step.kind == Step::Kind::kOp) [[likely]]
      return RunKernel(step, frame, env_);
    return step.kind == Step::Kind::kCopy ? RunCopy(step, frame) : RunOnGpu(step, frame);
  }

  static absl::Status RunKernel(const Step& step, Frame& frame, const KernelEnv& env) {
    const std::span<const Tensor* const> inputs = frame.InputsOf(step);
    Tensor* outputs = frame.slots.data() + step.first_output;
    if (step.bound) return step.bound->Run(env, inputs, step.donated, outputs, step.placed);
    std::optional<BoundOp>& bound = frame.late_bindings[step.late_binding];
    if (!bound || !bound->Fits(inputs)) [[unlikely]]
      RETURN_IF_ERROR(Rebind(step, inputs, bound));
    return bound->Run(env, inputs, step.donated, outputs);
  }

  [[gnu::noinline]] absl::Status RunOnGpu(const Step& step, Frame& frame) {
    RETURN_IF_ERROR(RunKernel(step, frame, call_streams_.EnvOf(*step.device)));
    gpu::GpuStreams& streams = call_streams_.StreamsOf(*step.device);
    // A trace should show the time that the op takes, and not the time to queue it.
    if (trace_ != nullptr) return streams.Wait();
    return step.submits_queue ? streams.Submit() : absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status RunCopy(const Step& step, Frame& frame) {
    Tensor input;
    frame.MoveOrCopy(frame.plan.operands[step.first_operand], input);
    ASSIGN_OR_RETURN(frame.slots[step.first_output], call_streams_.Copy(step, std::move(input)));
    return absl::OkStatus();
  }

  [[gnu::noinline]] static absl::Status Rebind(const Step& step,
                                               std::span<const Tensor* const> inputs,
                                               std::optional<BoundOp>& bound) {
    ASSIGN_OR_RETURN(bound, BoundOp::Bind(*step.operation, step.factory, inputs));
    return absl::OkStatus();
  }

  [[gnu::noinline]] absl::Status RunOpTraced(const Step& step, Frame& frame) {
    int64_t start = NowNanos();
    absl::Status status = RunOp(step, frame);
    const int64_t end = NowNanos();
    const auto record = [&](const Origin& origin, const OpDef& def) {
      if (trace_->events.size() >= Trace::kMaxEvents) return;
      // When nodes are fused, all the time goes to the one whose origin the step has.
      const bool takes_time = &origin == step.origin.get();
      trace_->events.push_back(
          {.node = trace_prefix_ + origin.Path(),
           .op = def.name,
           .device = step.device->full_name,
           .start_nanos = start,
           .duration_nanos = takes_time ? end - std::exchange(start, end) : 0});
    };
    for (const OriginalOp& node : step.original_ops) record(*node.origin, *node.def);
    if (step.original_ops.empty()) record(*step.origin, *step.operation->def);
    return status;
  }

  [[gnu::noinline]] absl::Status RunFunctions(const Step& step, Frame& frame) {
    // The count is the thread's, since a kernel that calls a function starts another Execution on
    // the same stack.
    const RecursionGuard<Executable> guard;
    RETURN_IF_ERROR(
        WithStepContext(guard.Check(Executable::kMaxCallDepth, "functions call each other"), step));
    const size_t outer_prefix = trace_prefix_.size();
    if (trace_ != nullptr && guard.depth() <= kMaxTracedDepth)
      absl::StrAppend(&trace_prefix_, step.origin->Path(), "/");
    absl::Status status =
        step.kind == Step::Kind::kWhile ? RunLoop(step, frame) : RunChosen(step, frame);
    trace_prefix_.resize(outer_prefix);
    return status.ok() ? status : WithOutermostNode(std::move(status), *step.origin);
  }

  static absl::StatusOr<int> ChooseCallee(const Step& step, const Frame& frame) {
    if (step.kind == Step::Kind::kCall) return step.callees[0];
    const Tensor& selector = *frame.InputsOf(step)[0];
    return step.kind == Step::Kind::kIf ? ChooseIfBranch(selector, step.callees)
                                        : ChooseCaseBranch(selector, step.callees);
  }

  absl::Status RunChosen(const Step& step, Frame& frame) {
    const absl::StatusOr<int> plan = ChooseCallee(step, frame);
    if (!plan.ok()) return WithStepContext(plan.status(), step);
    const FramePool::Lease callee(pool_, *plan);
    const std::vector<bool>& is_used = callee->plan.is_arg_used;
    const Location* args =
        frame.plan.operands.data() + step.first_operand + (step.num_operands - is_used.size());
    for (size_t i = 0; i < is_used.size(); ++i) {
      if (is_used[i]) frame.MoveOrCopy(args[i], callee->slots[i]);
    }
    return RunFrame(*callee, frame.slots.data() + step.first_output);
  }

  // The loop's values live in the step's output slots and are moved through the
  // body, so that it can update them in place.
  absl::Status RunLoop(const Step& step, Frame& frame) {
    Tensor* values = frame.slots.data() + step.first_output;
    for (int i = 0; i < step.num_operands; ++i)
      frame.MoveOrCopy(frame.plan.operands[step.first_operand + i], values[i]);
    const FramePool::Lease condition(pool_, step.callees[0]);
    const FramePool::Lease body(pool_, step.callees[1]);
    while (true) {
      // Cancellation is otherwise checked at each step, and these functions may have none.
      if (env_.cancellation->ShouldStop()) return WithStepContext(env_.cancellation->Check(), step);
      for (int i = 0; i < step.num_operands; ++i) {
        if (condition->plan.is_arg_used[i]) condition->slots[i] = values[i];
      }
      Tensor verdict;
      RETURN_IF_ERROR(RunFrame(*condition, &verdict));
      const absl::StatusOr<bool> goes_on = IsTrue(verdict);
      if (!goes_on.ok()) return WithStepContext(goes_on.status(), step);
      if (!*goes_on) return absl::OkStatus();
      for (int i = 0; i < step.num_operands; ++i) {
        if (body->plan.is_arg_used[i]) body->slots[i] = std::move(values[i]);
      }
      RETURN_IF_ERROR(RunFrame(*body, values));
    }
  }

  // Deeper calls do not lengthen the names in a trace.
  static constexpr int kMaxTracedDepth = 16;

  FramePool& pool_;
  const KernelEnv& env_;
  CallStreams& call_streams_;
  Trace* trace_;
  std::string trace_prefix_;
};

}  // namespace

Executable::Executable(Program program, HoistCache& cache) : program_(std::move(program)) {
  for (const HoistedFunction& hoisted_function : program_.hoisted_functions)
    cache_entries_.push_back(cache.EntryFor(hoisted_function.fingerprint));
}

absl::StatusOr<std::vector<Tensor>> Executable::Run(std::span<const Tensor> args,
                                                    std::span<const uint64_t> versions,
                                                    const KernelEnv& env, Trace* trace) const {
  const Interrupt::Scope interrupt(env.cancellation);
  // After a failure the pool is dropped, since it may hold the thousand frames of a recursion.
  std::unique_ptr<FramePool> pool = TakePool();
  std::vector<Tensor> results(program_.plans[0]->results.size());
  {
    CallStreams call_streams(env);
    RETURN_IF_ERROR(call_streams.Take(program_.gpus));
    Execution execution(*pool, env, call_streams, trace);
    const FramePool::Lease frame(*pool, 0);
    for (size_t i = 0; i < args.size(); ++i) {
      if (frame->plan.is_arg_used[i]) frame->slots[i] = args[i];
    }
    std::span<Tensor> hoisted = std::span(frame->slots).subspan(args.size());
    for (size_t i = 0; i < cache_entries_.size(); ++i) {
      const HoistedFunction& hoisted_function = program_.hoisted_functions[i];
      const size_t count = program_.plans[hoisted_function.function]->results.size();
      RETURN_IF_ERROR(execution.FindOrComputeHoisted(hoisted_function, *cache_entries_[i], args,
                                                     versions, hoisted.first(count)));
      for (const Tensor& value : hoisted.first(count)) call_streams.Protect(value);
      hoisted = hoisted.subspan(count);
    }
    const absl::Status status = execution.RunFrame(*frame, results.data());
    // A call that reaches the end of an iterator may still commit what it has done so far.
    if (status.ok() || IsEndOfSequence(status)) RETURN_IF_ERROR(call_streams.Publish());
    RETURN_IF_ERROR(status);
  }
  pool->Trim();
  ReturnPool(std::move(pool));
  return results;
}

std::unique_ptr<FramePool> Executable::TakePool() const {
  const std::lock_guard lock(mutex_);
  if (idle_pools_.empty()) return std::make_unique<FramePool>(program_);
  std::unique_ptr<FramePool> pool = std::move(idle_pools_.back());
  idle_pools_.pop_back();
  return pool;
}

void Executable::ReturnPool(std::unique_ptr<FramePool> pool) const {
  const std::lock_guard lock(mutex_);
  if (idle_pools_.size() < kMaxIdlePools) idle_pools_.push_back(std::move(pool));
}

}  // namespace partita
