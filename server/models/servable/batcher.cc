#include "server/models/servable/batcher.h"

#include <algorithm>

#include "formats/io/bytes.h"
#include "server/compiler/row_independence.h"
#include "server/runtime/one_shot_event.h"

namespace partita {
namespace {

// How often a waiting call checks whether it has been cancelled.
constexpr std::chrono::milliseconds kCancellationPoll(20);

BatchingOptions Completed(BatchingOptions options) {
  options.max_size = std::min(options.max_size, kMaxIndependentRows);
  if (options.sizes.empty()) {
    options.sizes = {1, 2};
    for (int64_t power = 4; power < options.max_size; power *= 2)
      options.sizes.insert(options.sizes.end(), {power, power * 3 / 2});
  }
  std::erase_if(options.sizes, [&](int64_t size) { return size >= options.max_size; });
  options.sizes.push_back(options.max_size);
  return options;
}

// Concatenates the requests' rows, and pads the result to `size` rows by repeating them.
absl::StatusOr<Tensor> Stack(std::span<const std::vector<Tensor>> requests, size_t input,
                             int64_t size, Allocator& allocator) {
  const Tensor& first = requests[0][input];
  if (requests.size() == 1 && first.dim(0) == size) return first;
  ASSIGN_OR_RETURN(const Shape shape,
                   Shape::Create(Join(Dims{size}, first.shape().From(1).dims())));
  ASSIGN_OR_RETURN(Tensor stacked, Tensor::Allocate(allocator, first.dtype(), shape));
  for (int64_t filled = 0, next = 0; filled < stacked.size(); ++next) {
    const Tensor& part = requests[next % requests.size()][input];
    const int64_t count = std::min(part.size(), stacked.size() - filled);
    CopyElements(part.dtype(), part.data(),
                 stacked.mutable_data() + filled * DTypeSize(part.dtype()), count);
    filled += count;
  }
  return stacked;
}

Tensor RowsOf(const Tensor& tensor, int64_t first, int64_t count) {
  const Shape row = tensor.shape().From(1);
  return tensor.View(first * row.num_elements(), Shape(Join(Dims{count}, row.dims())));
}

}  // namespace

// The batcher's mutex guards a batch until its state is kDone or kGivenUp.
struct Batcher::Batch {
  enum class State : uint8_t { kWaiting, kRunning, kDone, kGivenUp };

  std::string key;
  Clock::time_point due;
  Clock::time_point start;
  State state = State::kWaiting;
  std::vector<std::vector<Tensor>> requests;
  int64_t rows = 0;
  // The callers that could run the batch, which are those that have neither paused nor given up.
  int blocked_callers = 0;
  // Empty if the batch has failed.
  std::vector<Tensor> results;
  std::condition_variable changed;

  // Resumes the paused calls. It is fired once the state is final, with no lock held.
  OneShotEvent ended;
};

void Batcher::Slot::WhenDone(std::function<void()> callback) const {
  batch_->ended.Subscribe(std::move(callback));
}

Batcher::Batcher(const Callable& function, Allocator& allocator, BatchingOptions options,
                 Hooks hooks)
    : function_(function),
      allocator_(allocator),
      options_(Completed(std::move(options))),
      hooks_(std::move(hooks)) {}

std::string Batcher::KeyOf(std::span<const Tensor> args) {
  std::string key;
  for (const Tensor& arg : args) {
    if (arg.rank() == 0 || arg.dim(0) != args[0].dim(0) || arg.size() == 0 ||
        arg.dim(0) > options_.max_size || arg.dtype() == DType::kResource)
      return "";
    AppendVarint(arg.rank(), key);
    for (int axis = 1; axis < arg.rank(); ++axis) AppendVarint(arg.dim(axis), key);
  }
  if (key.empty()) return key;
  std::unique_lock lock(verdicts_mutex_);
  if (const bool* may_batch = verdicts_.Find(key)) return *may_batch ? key : "";
  // Meanwhile, other calls of this shape run singly.
  verdicts_.FindOrAdd(key) = false;
  lock.unlock();
  const absl::Status verdict = function_.CheckRowIndependence(args);
  if (absl::IsUnavailable(verdict)) {
    // The state has just left this replica, which says nothing of the function.
    lock.lock();
    verdicts_.Erase(key);
    return "";
  }
  if (!verdict.ok()) hooks_.runs_singly(verdict);
  lock.lock();
  verdicts_.FindOrAdd(key) = verdict.ok();
  return verdict.ok() ? key : "";
}

absl::Status Batcher::Call(std::span<const Tensor> args, const CallContext& context,
                           Callable::ResultSink sink, CallState& call) {
  const std::optional<Slot> earlier = std::exchange(call.paused, std::nullopt);
  if (earlier) {
    RETURN_IF_ERROR(context.cancellation->Check());
    if (earlier->batch_->state == Batch::State::kDone)
      return Collect(*earlier, args, context, sink, call);
  }
  const std::string key = KeyOf(args);
  if (key.empty()) return function_.Call(args, context, sink);
  std::unique_lock lock(mutex_);
  ASSIGN_OR_RETURN(const Slot slot, Join(key, args, earlier ? earlier->arrival_ : Clock::now()));
  if (call.may_pause && !earlier && slot.batch_->blocked_callers > 0) {
    call.paused = slot;
    return absl::UnavailableError("the call is paused until its batch has run");
  }
  ++slot.batch_->blocked_callers;
  lock.unlock();
  hooks_.will_wait();
  RETURN_IF_ERROR(Await(slot.batch_, context));
  return Collect(slot, args, context, sink, call);
}

absl::Status Batcher::Collect(const Slot& slot, std::span<const Tensor> args,
                              const CallContext& context, Callable::ResultSink sink,
                              CallState& call) const {
  const Batch& batch = *slot.batch_;
  call.queue_time = batch.start - slot.arrival_;
  // If the batch has failed, another request may be the cause, so this one runs again by itself.
  if (batch.results.empty()) return function_.Call(args, context, sink);
  call.rows = batch.rows;
  std::vector<Tensor> own;
  own.reserve(batch.results.size());
  for (const Tensor& result : batch.results)
    own.push_back(RowsOf(result, slot.first_row_, args[0].dim(0)));
  return sink(own);
}

absl::StatusOr<Batcher::Slot> Batcher::Join(const std::string& key, std::span<const Tensor> args,
                                            Clock::time_point arrival) {
  const int64_t rows = args[0].dim(0);
  if ((waiting_rows_ + rows - 1) / options_.max_size >= options_.max_waiting_batches)
    return absl::UnavailableError("the queue of batches is full; see max_enqueued_batches");
  auto open = std::ranges::find_if(waiting_, [&](const std::shared_ptr<Batch>& batch) {
    return batch->key == key && batch->rows + rows <= options_.max_size;
  });
  if (open == waiting_.end()) {
    open = waiting_.insert(open, std::make_shared<Batch>());
    (*open)->key = key;
    (*open)->due = arrival + options_.timeout;
  }
  Batch& batch = **open;
  Slot slot;
  slot.batch_ = *open;
  slot.first_row_ = batch.rows;
  slot.arrival_ = arrival;
  batch.requests.emplace_back(args.begin(), args.end());
  batch.rows += rows;
  waiting_rows_ += rows;
  if (batch.rows == options_.max_size) {
    batch.due = Clock::now();
    batch.changed.notify_one();
  }
  return slot;
}

void Batcher::Withdraw(const std::shared_ptr<Batch>& batch) {
  waiting_.remove(batch);
  waiting_rows_ -= batch->rows;
}

void Batcher::Leave(const std::shared_ptr<Batch>& batch, std::unique_lock<std::mutex> lock) {
  batch->changed.notify_one();
  if (--batch->blocked_callers > 0 || batch->state != Batch::State::kWaiting) return;
  // No thread is left to run it, so its paused calls must join another.
  Withdraw(batch);
  batch->state = Batch::State::kGivenUp;
  WakeWaiting();
  lock.unlock();
  batch->ended.Fire();
}

void Batcher::WakeWaiting() {
  for (const std::shared_ptr<Batch>& batch : waiting_) batch->changed.notify_one();
}

absl::Status Batcher::Await(const std::shared_ptr<Batch>& batch, const CallContext& context) {
  using enum Batch::State;
  std::unique_lock lock(mutex_);
  while (batch->state != kDone) {
    if (context.cancellation->ShouldStop()) {
      Leave(batch, std::move(lock));
      return context.cancellation->Check();
    }
    const Clock::time_point now = Clock::now();
    const auto is_due = [&](const std::shared_ptr<Batch>& other) { return other->due <= now; };
    const auto next = std::ranges::find_if(waiting_, is_due);
    if (running_ == options_.max_running_batches || next == waiting_.end() || *next != batch) {
      const Clock::time_point poll = now + kCancellationPoll;
      batch->changed.wait_until(lock, is_due(batch) ? poll : std::min(poll, batch->due));
      continue;
    }
    Withdraw(batch);
    batch->state = kRunning;
    batch->start = now;
    if (++running_ < options_.max_running_batches) WakeWaiting();
    lock.unlock();
    // The context has no PendingFlush, which would hold back only this caller's reply, so the call
    // itself waits for the disk. If the state has left this replica, each caller finds that out by
    // itself.
    batch->results = Run(batch->requests, *std::ranges::lower_bound(options_.sizes, batch->rows),
                         {.cancellation = context.cancellation,
                          .files = context.files,
                          .may_acquire_leases = false});
    lock.lock();
    batch->state = kDone;
    --running_;
    WakeWaiting();
    batch->changed.notify_all();
    lock.unlock();
    batch->ended.Fire();
    break;
  }
  return absl::OkStatus();
}

std::vector<Tensor> Batcher::Run(std::span<const std::vector<Tensor>> requests, int64_t size,
                                 const CallContext& context) const {
  std::vector<Tensor> results;
  const auto keep = [&](std::span<const Tensor> values) {
    const auto has_rows = [&](const Tensor& value) {
      return value.rank() > 0 && value.dim(0) == size;
    };
    if (std::ranges::all_of(values, has_rows)) results.assign(values.begin(), values.end());
    return absl::OkStatus();
  };
  // Whatever goes wrong, the other callers must be released.
  try {
    std::vector<Tensor> args;
    args.reserve(requests[0].size());
    for (size_t input = 0; input < requests[0].size(); ++input)
      args.push_back(Stack(requests, input, size, allocator_).value_or(Tensor()));
    return function_.Call(args, context, keep).ok() ? results : std::vector<Tensor>();
  } catch (const std::exception&) {
    return {};
  }
}

void Batcher::WarmUp(std::span<const Tensor> args, const CallContext& context, int times) {
  // Larger batches are rare, and would slow loading down.
  constexpr int64_t kMostRows = 64;
  if (KeyOf(args).empty()) return;
  const std::vector<Tensor> request(args.begin(), args.end());
  for (const int64_t size : options_.sizes) {
    for (int time = 0; time < times && size <= kMostRows; ++time) Run({&request, 1}, size, context);
  }
}

}  // namespace partita
