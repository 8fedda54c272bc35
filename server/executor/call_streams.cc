#include "server/executor/call_streams.h"

#include <algorithm>

namespace partita {

absl::Status CallStreams::Take(const DeviceSet& gpus) {
  for (const Device* device : gpus) {
    ASSIGN_OR_RETURN(gpu::Gpu::Lease lease, device->gpu->TakeStreams(*host_.cancellation));
    KernelEnv env = host_;
    env.stream = lease.get();
    entries_.push_back({.gpu = device, .lease = std::move(lease), .env = env});
  }
  return absl::OkStatus();
}

CallStreams::Entry& CallStreams::Find(const Device& gpu) {
  return *std::ranges::find(entries_, &gpu, &Entry::gpu);
}

absl::StatusOr<Tensor> CallStreams::Copy(const Step& step, Tensor input) {
  if (step.device->gpu == nullptr) return ToHost(std::move(input), *host_.allocator);
  gpu::GpuStreams& streams = StreamsOf(*step.device);
  if (step.device_constant == nullptr) return ToDevice(std::move(input), streams, *host_.allocator);
  // Constants that share a buffer share one copy, though their dtypes and shapes may differ.
  ASSIGN_OR_RETURN(const Tensor copy, step.device_constant->Get(streams));
  return copy.Reinterpreted(input.dtype(), input.shape());
}

absl::Status CallStreams::Publish() {
  for (Entry& entry : entries_)
    RETURN_IF_ERROR(WithContext(entry.lease->Publish(), entry.gpu->full_name));
  return absl::OkStatus();
}

}  // namespace partita
