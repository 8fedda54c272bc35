#ifndef PARTITA_SERVER_EXECUTOR_CALL_STREAMS_H_
#define PARTITA_SERVER_EXECUTOR_CALL_STREAMS_H_

#include <vector>

#include "kernels/framework/kernel.h"
#include "server/compiler/plan.h"

namespace partita {

// Holds the GpuStreams that one call has leased on each GPU that its program uses.
class CallStreams {
 public:
  // `host` must outlive this object.
  explicit CallStreams(const KernelEnv& host) : host_(host) {}

  // Leases streams on each of the GPUs, and waits if none are free.
  absl::Status Take(const DeviceSet& gpus);

  // Returns the environment for kernels that run on this GPU.
  const KernelEnv& EnvOf(const Device& gpu) { return Find(gpu).env; }
  gpu::GpuStreams& StreamsOf(const Device& gpu) { return *Find(gpu).lease; }

  // Runs a step of the kind kCopy.
  absl::StatusOr<Tensor> Copy(const Step& step, Tensor input);

  // Waits for all the queued work, after which other calls may use its tensors.
  absl::Status Publish();

  // Holds a reference to a shared tensor until the call ends, so that no op overwrites it in place.
  void Protect(const Tensor& tensor) {
    if (tensor.device_memory() != nullptr) protected_.push_back(tensor);
  }

 private:
  struct Entry {
    const Device* gpu = nullptr;
    gpu::Gpu::Lease lease;
    KernelEnv env;
  };

  Entry& Find(const Device& gpu);

  const KernelEnv& host_;
  std::vector<Entry> entries_;
  std::vector<Tensor> protected_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_EXECUTOR_CALL_STREAMS_H_
