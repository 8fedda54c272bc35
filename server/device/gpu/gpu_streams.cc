#include "server/device/gpu/gpu_streams.h"

#include <algorithm>

#include "server/device/gpu/gpu.h"
#include "tensor/errors.h"

namespace partita::gpu {
namespace {

constexpr size_t kMaxPendingCommands = 1024;
// These limit what is held for queued work. A loop that never waits for a result would otherwise
// hold ever more.
constexpr size_t kMaxUploadedBytes = 64 << 20;
constexpr size_t kLeastCountedUpload = 64 << 10;
constexpr size_t kMaxHeldPreparedCalls = 4096;

size_t BytesOf(DType dtype, const Shape& shape) {
  return BlockPool::SizeClass(static_cast<size_t>(shape.num_elements()) * DTypeSize(dtype));
}

}  // namespace

class GpuStreams::Memory final : public DeviceMemory {
 public:
  Memory(GpuStreams& streams, Block block, uint64_t epoch)
      : streams_(streams), block_(block), epoch_(epoch) {}

  ~Memory() override {
    if (is_private()) {
      streams_.freed_.Add(block_);
    } else {
      streams_.gpu_.pool_.Give(streams_.number_, block_);
    }
  }

  const GpuStreams& streams() const { return streams_; }
  bool is_private() const { return epoch_ == streams_.epoch_.load(std::memory_order_acquire); }

  absl::Status Download(const void* address, void* to, size_t bytes) const override {
    streams_.gpu_.counts_.downloaded_bytes += static_cast<int64_t>(bytes);
    return is_private() ? streams_.Download(address, to, bytes)
                        : streams_.gpu_.DownloadShared(address, to, bytes);
  }

 private:
  GpuStreams& streams_;
  const Block block_;
  const uint64_t epoch_;
};

absl::StatusOr<std::unique_ptr<GpuStreams>> GpuStreams::Create(Gpu& gpu, int number) {
  std::unique_ptr<GpuStreams> streams(new GpuStreams(gpu, number));
  Driver& driver = *gpu.driver_;
  ASSIGN_OR_RETURN(streams->uploads_, CopyChannel::Create(driver));
  ASSIGN_OR_RETURN(streams->downloads_, CopyChannel::Create(driver));
  ASSIGN_OR_RETURN(streams->queue_, CommandQueue::Create(driver, gpu.counts_.replays));
  ASSIGN_OR_RETURN(streams->uploaded_, driver.NewEvent());
  ASSIGN_OR_RETURN(streams->computed_, driver.NewEvent());
  return streams;
}

bool GpuStreams::Holds(const Tensor& tensor) const {
  const auto* memory = static_cast<const Memory*>(tensor.device_memory());
  return memory != nullptr && &memory->streams().gpu_ == &gpu_;
}

Tensor GpuStreams::Wrap(DType dtype, const Shape& shape, Block block, uint64_t epoch) {
  return Tensor::OnDevice(dtype, shape, block.address,
                          std::make_unique<Memory>(*this, block, epoch));
}

absl::StatusOr<Block> GpuStreams::TakeIdle(size_t bytes) {
  absl::StatusOr<Block> block = gpu_.pool_.Take(number_, bytes);
  if (!absl::IsResourceExhausted(block.status())) return block;
  RETURN_IF_ERROR(Wait());
  return gpu_.pool_.Take(number_, bytes);
}

absl::StatusOr<Tensor> GpuStreams::Allocate(DType dtype, const Shape& shape) {
  const size_t bytes = BytesOf(dtype, shape);
  const std::optional<Block> freed = freed_.Take(bytes);
  ASSIGN_OR_RETURN(const Block block, freed ? *freed : TakeIdle(bytes));
  return Wrap(dtype, shape, block, epoch_);
}

// The copy does not wait for the commands before it, so it needs a block that they do not use.
absl::StatusOr<Tensor> GpuStreams::Upload(const Tensor& host) {
  RETURN_IF_ERROR(WaitIfHoldingMuch());
  ASSIGN_OR_RETURN(const Block block, TakeIdle(BytesOf(host.dtype(), host.shape())));
  Tensor tensor = Wrap(host.dtype(), host.shape(), block, epoch_);
  has_new_uploads_ = is_busy_ = true;
  uploaded_bytes_ += std::max(block.bytes, kLeastCountedUpload);
  gpu_.counts_.uploaded_bytes += static_cast<int64_t>(host.byte_size());
  RETURN_IF_ERROR(uploads_->Upload(host.data(), block.address, host.byte_size()));
  return tensor;
}

absl::StatusOr<Tensor> GpuStreams::UploadShared(const Tensor& host) {
  ASSIGN_OR_RETURN(const Block block, TakeIdle(BytesOf(host.dtype(), host.shape())));
  Tensor tensor = Wrap(host.dtype(), host.shape(), block, kShared);
  gpu_.counts_.uploaded_bytes += static_cast<int64_t>(host.byte_size());
  absl::Status status = uploads_->Upload(host.data(), block.address, host.byte_size());
  // This also waits after a failure, since the block then goes back to the pool.
  status.Update(uploads_->stream().Synchronize());
  RETURN_IF_ERROR(status);
  return tensor;
}

absl::StatusOr<std::shared_ptr<const PreparedCall>> GpuStreams::Prepare(const Thunk& thunk) {
  return thunk.PreparedFor(*gpu_.driver_, [&] {
    if (const auto* kernel = std::get_if<KernelCall>(&thunk.call()))
      return gpu_.kernels_.Load(kernel->source);
    return queue_->stream().Prepare(std::get<LibraryCall>(thunk.call()));
  });
}

absl::Status GpuStreams::Enqueue(const Thunk& thunk, const Tensors& tensors, const Numbers& numbers,
                                 int64_t blocks) {
  Command command{.blocks = blocks};
  ASSIGN_OR_RETURN(command.prepared_call, Prepare(thunk));
  if (const auto* kernel = std::get_if<KernelCall>(&thunk.call()))
    command.threads = kernel->threads;
  Tensors operands = tensors;
  Tensor workspace;
  if (const auto bytes = static_cast<int64_t>(command.prepared_call->workspace_bytes());
      bytes > 0) {
    ASSIGN_OR_RETURN(workspace, Allocate(DType::kUInt8, {bytes}));
    operands.push_back(&workspace);
  }
  for (const Tensor* operand : operands) {
    if (!Holds(*operand)) return absl::InternalError("an operand is not in the GPU's memory");
    if (!static_cast<const Memory*>(operand->device_memory())->is_private())
      borrowed_.try_emplace(operand->device_memory(), *operand);
    command.words.push_back(reinterpret_cast<int64_t>(operand->data()));
  }
  command.addresses = static_cast<int>(operands.size());
  command.words.insert(command.words.end(), numbers.begin(), numbers.end());
  prepared_calls_.insert(command.prepared_call);
  queue_->Add(std::move(command));
  is_busy_ = true;
  return queue_->size() < kMaxPendingCommands ? absl::OkStatus() : Submit();
}

void GpuStreams::NoteDeclined() { ++gpu_.counts_.declined_ops; }

absl::Status GpuStreams::WaitIfHoldingMuch() {
  const bool holds_much = uploaded_bytes_ > kMaxUploadedBytes ||
                          prepared_calls_.size() > kMaxHeldPreparedCalls ||
                          queue_->needs_trimming();
  return holds_much ? Wait() : absl::OkStatus();
}

absl::Status GpuStreams::Start() {
  if (has_new_uploads_) {
    RETURN_IF_ERROR(uploads_->stream().Record(*uploaded_));
    RETURN_IF_ERROR(queue_->stream().Await(*uploaded_));
    has_new_uploads_ = false;
  }
  return queue_->Submit();
}

absl::Status GpuStreams::Submit() {
  RETURN_IF_ERROR(Start());
  return WaitIfHoldingMuch();
}

absl::Status GpuStreams::Download(const void* address, void* to, size_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  RETURN_IF_ERROR(Start());
  RETURN_IF_ERROR(queue_->stream().Record(*computed_));
  RETURN_IF_ERROR(downloads_->stream().Await(*computed_));
  is_busy_ = true;
  RETURN_IF_ERROR(downloads_->Download(address, to, bytes));
  ReleaseHeld();
  return absl::OkStatus();
}

absl::Status GpuStreams::Wait() {
  if (is_busy_) {
    RETURN_IF_ERROR(Start());
    RETURN_IF_ERROR(queue_->stream().Synchronize());
  }
  ReleaseHeld();
  return absl::OkStatus();
}

absl::Status GpuStreams::Publish() {
  RETURN_IF_ERROR(Wait());
  epoch_.fetch_add(1, std::memory_order_release);
  return absl::OkStatus();
}

void GpuStreams::Reset() {
  queue_->Discard();
  if (is_busy_) {
    // A stream that fails to finish has stopped for good, and touches no memory.
    for (Stream* stream : {&uploads_->stream(), &queue_->stream(), &downloads_->stream()})
      stream->Synchronize().IgnoreError();
  }
  ReleaseHeld();
  epoch_.fetch_add(1, std::memory_order_release);
}

void GpuStreams::ReleaseHeld() {
  has_new_uploads_ = is_busy_ = false;
  for (const Block& block : freed_.TakeAll()) gpu_.pool_.Give(number_, block);
  borrowed_.clear();
  prepared_calls_.clear();
  queue_->Trim();
  uploaded_bytes_ = 0;
}

}  // namespace partita::gpu
