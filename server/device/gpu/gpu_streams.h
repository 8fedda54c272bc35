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

// The streams through which one call at a time uses a GPU: one for computing, and one for copies in
// each direction.
//
// A tensor that it allocates is private until Publish. Only these streams can have work queued on a
// private tensor, so when one is freed, the compute stream may reuse its block at once. Every other
// tensor that a command uses is kept alive until the command has run, so its block is idle when it
// is freed.
class GpuStreams final : public Launcher {
 public:
  static absl::StatusOr<std::unique_ptr<GpuStreams>> Create(Gpu& gpu, int number);

  int number() const { return number_; }

  bool Holds(const Tensor& tensor) const override;
  absl::StatusOr<Tensor> Allocate(DType dtype, const Shape& shape) override;
  absl::StatusOr<Tensor> Upload(const Tensor& host) override;
  absl::StatusOr<Tensor> UploadShared(const Tensor& host) override;
  void NoteDeclined() override;

  // Submits the commands that are queued so far.
  absl::Status Submit();
  // Submits them, and waits until they have run.
  absl::Status Wait();
  // Waits, and then lets any thread use the tensors so far. None of them may be written after this.
  absl::Status Publish();
  // Prepares for the next call. The contents of tensors that were not published are undefined.
  void Reset();

 private:
  class Memory;

  absl::Status Enqueue(const Thunk& thunk, const Tensors& tensors, const Numbers& numbers,
                       int64_t blocks) override;

  // The epoch of a tensor that was never private.
  static constexpr uint64_t kShared = 0;

  GpuStreams(Gpu& gpu, int number) : gpu_(gpu), number_(number) {}

  absl::StatusOr<Block> TakeIdle(size_t bytes);
  Tensor Wrap(DType dtype, const Shape& shape, Block block, uint64_t epoch);
  absl::StatusOr<std::shared_ptr<const PreparedCall>> Prepare(const Thunk& thunk);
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

  // These are held until the work that is queued so far has run.
  FreeBlocks freed_;
  absl::flat_hash_map<const DeviceMemory*, Tensor> borrowed_;
  absl::flat_hash_set<std::shared_ptr<const PreparedCall>> prepared_calls_;
  size_t uploaded_bytes_ = 0;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_GPU_STREAMS_H_
