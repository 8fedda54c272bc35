#ifndef PARTITA_SERVER_DEVICE_GPU_GPU_H_
#define PARTITA_SERVER_DEVICE_GPU_GPU_H_

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "kernels/framework/cancellation.h"
#include "server/device/gpu/gpu_streams.h"
#include "server/device/gpu/kernel_cache.h"
#include "server/device/weak_cache.h"

namespace partita::gpu {

// A constant's copy on one GPU, which is uploaded when it is first needed. Thread-safe.
class DeviceConstant {
 public:
  explicit DeviceConstant(Tensor constant) : constant_(std::move(constant)) {}

  absl::StatusOr<Tensor> Get(GpuStreams& streams);

 private:
  const Tensor constant_;
  std::mutex mutex_;
  Tensor copy_;
};

// Owns one GPU's streams, memory and compiled kernels. It must outlive its tensors. Thread-safe.
class Gpu {
 public:
  // This many calls can use the GPU at once, and further ones wait.
  static constexpr size_t kMaxStreamSets = 8;

  struct Options {
    // Zero means 90% of the memory that is free.
    uint64_t memory_bytes = 0;
    // Where compiled kernels are cached on disk. If it is empty, none are stored.
    std::string kernel_folder;
  };

  // Totals since the daemon started.
  struct Counts {
    std::atomic<int64_t> uploaded_bytes = 0;
    std::atomic<int64_t> downloaded_bytes = 0;
    std::atomic<int64_t> replays = 0;
    std::atomic<int64_t> declined_ops = 0;
  };

  struct ReturnStreams {
    void operator()(GpuStreams* streams) const;

    Gpu* gpu = nullptr;
  };
  using Lease = std::unique_ptr<GpuStreams, ReturnStreams>;

  Gpu(std::shared_ptr<Driver> driver, const Options& options);

  std::string description() const { return driver_->description(); }
  const BlockPool& memory() const { return pool_; }
  const Counts& counts() const { return counts_; }

  // Leases a set of streams, and waits if none is free. A call that needs several GPUs must ask for
  // them in device order, to avoid deadlock.
  absl::StatusOr<Lease> TakeStreams(const Cancellation& cancellation);
  // Plans that have the same constant share one.
  std::shared_ptr<DeviceConstant> DeviceConstantFor(const Tensor& constant);

 private:
  friend class GpuStreams;

  // Downloads a published tensor, which no queued work writes.
  absl::Status DownloadShared(const void* address, void* to, size_t bytes);

  const std::shared_ptr<Driver> driver_;
  BlockPool pool_;
  KernelCache kernels_;
  Counts counts_;

  std::mutex download_mutex_;
  std::unique_ptr<CopyChannel> downloads_;

  std::mutex mutex_;
  std::condition_variable streams_returned_;
  std::vector<std::unique_ptr<GpuStreams>> stream_sets_;
  // The lowest number is taken first, since that set has the most cached blocks and recordings.
  std::set<int> idle_stream_sets_;
  // The key is the address and size of the host tensor.
  WeakCache<std::pair<const void*, size_t>, DeviceConstant> device_constants_;
};

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_GPU_H_
