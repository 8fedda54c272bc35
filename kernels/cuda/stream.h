#ifndef PARTITA_KERNELS_CUDA_STREAM_H_
#define PARTITA_KERNELS_CUDA_STREAM_H_

#include <memory>

#include "kernels/cuda/status.h"
#include "kernels/gpu/driver.h"

namespace partita::cuda {

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

// CUDA keeps a current device for each thread, and any thread may call this module. So every entry
// point calls this first.
inline absl::Status UseGpu(int device) { return Check(cudaSetDevice(device), "choosing a GPU"); }

// Creates a stream that does not synchronise with the default stream.
inline absl::Status CreateStream(OwnedStream& stream) {
  return Create(stream, "making a stream", cudaStreamCreateWithFlags, cudaStreamNonBlocking);
}

absl::StatusOr<std::unique_ptr<gpu::Stream>> NewStream(int device, bool allows_tf32);
absl::StatusOr<std::unique_ptr<gpu::Event>> NewEvent(int device);

}  // namespace partita::cuda

#endif  // PARTITA_KERNELS_CUDA_STREAM_H_
