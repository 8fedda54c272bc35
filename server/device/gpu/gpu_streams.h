#ifndef PARTITA_SERVER_DEVICE_GPU_GPU_STREAMS_H_
#define PARTITA_SERVER_DEVICE_GPU_GPU_STREAMS_H_

#include <atomic>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kernels/gpu/launcher.h"
#include "server/device/gpu/block_pool.h"
#include "server/device/gpu/command_queue.h"
#include "server/device/gpu/copy_channel.h"

namespace partita::gpu {

class Gpu;

// The streams on which one call at a time uses a GPU: one to compute, and one to copy each way.
//
// A tensor that it makes is private until Publish. Only this lane can have work queued on it, so
// when it dies, the compute stream may use its block again at once. Every other tensor that a
// command uses is kept alive until the command has run, so its block is idle when it dies.
class GpuStreams final : public Launcher {
 public:
  static absl::StatusOr<std::unique_ptr<GpuStreams>> Create(Gpu& gpu, int number);

  int number() const { return number_; }

  bool Holds(const Tensor& tensor) const override;
  absl::StatusOr<Tensor> Allocate(DType dtype, const Shape& shape) override;
  absl::StatusOr<Tensor> Upload(const Tensor& host) override;
  absl::StatusOr<Tensor> UploadShared(const Tensor& host) override;
  void NoteDeclined() override;

  // Starts the commands so far.
  absl::Status Submit();
  // Also waits for them.
  absl::Status Wait();
  // Also lets any thread use the tensors so far. None of them may be written after this.
  absl::Status Publish();
  // For the next call. Tensors that were not published hold nothing of use.
  void Reset();

 private:
  class Memory;

  absl::Status Enqueue(const Task& task, const Tensors& tensors, const Numbers& numbers,
                       int64_t blocks) override;

  // The epoch of a tensor that was never private.
  static constexpr uint64_t kShared = 0;

  GpuStreams(Gpu& gpu, int number) : gpu_(gpu), number_(number) {}

  absl::StatusOr<Block> TakeIdle(size_t bytes);
  Tensor Wrap(DType dtype, const Shape& shape, Block block, uint64_t epoch);
  absl::StatusOr<std::shared_ptr<const Routine>> Prepare(const Task& task);
  absl::Status Download(const void* address, void* to, size_t bytes);
  absl::Status Start();
  // All three streams must be idle.
  void ReleaseHeld();
  absl::Status WaitIfHoldingMuch();

  Gpu& gpu_;
  const int number_;
  std::unique_ptr<CopyChannel> uploads_;
  std::unique_ptr<CopyChannel> downloads_;
  std::unique_ptr<CommandQueue> queue_;
  std::unique_ptr<Event> uploaded_;
  std::unique_ptr<Event> computed_;
  // Tensors of this epoch are private. Any thread that frees a tensor reads it.
  std::atomic<uint64_t> epoch_ = kShared + 1;
  bool has_new_uploads_ = false;
  bool is_busy_ = false;

  // Held until the work so far has run.
  FreeBlocks freed_;
  absl::flat_hash_map<const DeviceMemory*, Tensor> borrowed_;
  absl::flat_hash_set<std::shared_ptr<const Routine>> routines_;
  size_t uploaded_bytes_ = 0;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_GPU_STREAMS_H_
