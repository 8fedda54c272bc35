// Loads and launches the kernels that NVRTC has compiled.

#include <limits>

#include "kernels/cuda/prepared_call.h"

namespace partita::cuda {
namespace {

class Kernel final : public CudaPreparedCall {
 public:
  absl::Status Load(const std::string& binary) {
    RETURN_IF_ERROR(Create(library_, "loading a kernel", cudaLibraryLoadData, binary.c_str(),
                           nullptr, nullptr, /*jit_options=*/0U, nullptr, nullptr,
                           /*library_options=*/0U));
    return Check(cudaLibraryGetKernel(&kernel_, library_.get(), "run"), "finding a kernel");
  }

  absl::Status Run(const Context& context, const gpu::Command& command) const override {
    if (command.blocks > std::numeric_limits<int32_t>::max())
      return absl::ResourceExhaustedError("the tensor is too large for one launch on the GPU");
    // The launch copies the argument, and does not write to it.
    void* argument = const_cast<int64_t*>(command.words.data());
    return Check(
        cudaLaunchKernel(kernel_, dim3(static_cast<unsigned>(command.blocks)),
                         dim3(command.threads), &argument, /*sharedMem=*/0, context.stream),
        "launching a kernel");
  }

 private:
  Owned<cudaLibrary_t, cudaLibraryUnload> library_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace

Prepared LoadKernel(const std::string& binary) {
  auto kernel = std::make_shared<Kernel>();
  RETURN_IF_ERROR(kernel->Load(binary));
  return kernel;
}

}  // namespace partita::cuda
