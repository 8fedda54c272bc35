// What a CUDA stream runs. Each kind of library call is in a file of its own.

#ifndef PARTITA_KERNELS_CUDA_PREPARED_CALL_H_
#define PARTITA_KERNELS_CUDA_PREPARED_CALL_H_

#include <memory>

#include "kernels/cuda/status.h"
#include "kernels/gpu/driver.h"

namespace partita::cuda {

// A stream, and library handles that only it uses. The stream's GPU is the thread's current one.
struct Context {
  cudaStream_t stream = nullptr;
  cublasLtHandle_t blas = nullptr;
  cudnnHandle_t dnn = nullptr;
  bool allows_tf32 = false;
};

// A kernel or library call that a CUDA stream can run. Run does not change it, so several streams
// may run it at once.
class CudaPreparedCall : public gpu::PreparedCall {
 public:
  virtual absl::Status Run(const Context& context, const gpu::Command& command) const = 0;

 protected:
  static void* Address(const gpu::Command& command, int word) {
    return std::bit_cast<void*>(command.words[word]);
  }
  void* Workspace(const gpu::Command& command) const {
    return workspace_bytes() > 0 ? Address(command, command.addresses - 1) : nullptr;
  }
};

using Prepared = absl::StatusOr<std::shared_ptr<const gpu::PreparedCall>>;

Prepared LoadKernel(const std::string& binary);
Prepared Prepare(const Context& context, const gpu::GemmCall& call);
Prepared Prepare(const Context& context, const gpu::ConvolutionCall& call);
Prepared Prepare(const Context& context, const gpu::PoolingCall& call);
Prepared Prepare(const Context& context, const gpu::BatchNormCall& call);

}  // namespace partita::cuda

#endif  // PARTITA_KERNELS_CUDA_PREPARED_CALL_H_
