#ifndef PARTITA_SERVER_EXECUTOR_CALL_STREAMS_H_
#define PARTITA_SERVER_EXECUTOR_CALL_STREAMS_H_

#include <vector>

#include "kernels/framework/kernel.h"
#include "server/compiler/plan.h"

namespace partita {

// One call's lanes on the GPUs that its program uses, and the steps that run on them.
class CallStreams {
 public:
  // The environment must outlive it.
  explicit CallStreams(const KernelEnv& host) : host_(host) {}

  absl::Status Take(const DeviceSet& gpus);

  // For a GPU's kernels.
  const KernelEnv& EnvOf(const Device& gpu) { return Find(gpu).env; }
  gpu::GpuStreams& StreamsOf(const Device& gpu) { return *Find(gpu).lease; }

  // The result of a step of the kind kCopy.
  absl::StatusOr<Tensor> Copy(const Step& step, Tensor input);

  // Waits for all the work so far, whose tensors other calls may then use.
  absl::Status Publish();

  // Holds a published tensor until the call ends, so that no op takes it for its own to overwrite.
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
