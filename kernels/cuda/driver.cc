// gpu::Driver for CUDA, and the entry point of the module.

#include "absl/strings/str_cat.h"
#include "kernels/cuda/compiler.h"
#include "kernels/cuda/prepared_call.h"
#include "kernels/cuda/stream.h"

namespace partita::cuda {
namespace {

class CudaDriver final : public gpu::Driver {
 public:
  CudaDriver(int device, bool allows_tf32) : device_(device), allows_tf32_(allows_tf32) {}

  absl::Status Open() {
    cudaDeviceProp properties{};
    RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, device_), "describing itself"));
    description_ = absl::StrCat(properties.name, ", compute capability ", properties.major, ".",
                                properties.minor);
    ASSIGN_OR_RETURN(compiler_, Compiler::For(10 * properties.major + properties.minor));
    if (properties.memoryPoolsSupported == 0)
      return absl::FailedPreconditionError("it has no stream-ordered allocation");
    RETURN_IF_ERROR(UseGpu(device_));
    size_t total_bytes = 0;
    RETURN_IF_ERROR(Check(cudaMemGetInfo(&free_bytes_, &total_bytes), "measuring its memory"));
    return CreateStream(allocations_);
  }

  std::string description() const override { return description_; }
  size_t memory_bytes() const override { return free_bytes_; }

  // cudaFree would wait for all streams. Allocate and Free instead use a stream that has no other
  // work.
  absl::StatusOr<void*> Allocate(size_t bytes) override {
    RETURN_IF_ERROR(UseGpu(device_));
    void* address = nullptr;
    RETURN_IF_ERROR(Check(cudaMallocAsync(&address, bytes, allocations_.get()),
                          absl::StrCat("allocating ", bytes, " bytes")));
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(allocations_.get()), "allocating"));
    return address;
  }

  void Free(void* address) override {
    WarnIfFailed(UseGpu(device_));
    WarnIfFailed(Check(cudaFreeAsync(address, allocations_.get()), "freeing memory"));
  }

  absl::StatusOr<gpu::PinnedMemory> AllocatePinned(size_t bytes) override {
    RETURN_IF_ERROR(UseGpu(device_));
    void* address = nullptr;
    RETURN_IF_ERROR(Check(cudaHostAlloc(&address, bytes, cudaHostAllocDefault), "pinning memory"));
    return gpu::PinnedMemory(static_cast<std::byte*>(address), Destroyer<cudaFreeHost>());
  }

  absl::StatusOr<std::unique_ptr<gpu::Stream>> NewStream() override {
    return cuda::NewStream(device_, allows_tf32_);
  }
  absl::StatusOr<std::unique_ptr<gpu::Event>> NewEvent() override {
    return cuda::NewEvent(device_);
  }

  std::string compiler() const override { return compiler_.description(); }
  absl::StatusOr<std::string> Compile(const std::string& source) override {
    return compiler_.Compile(source);
  }
  Prepared Load(const std::string& binary) override {
    RETURN_IF_ERROR(UseGpu(device_));
    return LoadKernel(binary);
  }

 private:
  const int device_;
  const bool allows_tf32_;
  std::string description_;
  size_t free_bytes_ = 0;
  Compiler compiler_;
  OwnedStream allocations_;
};

gpu::Drivers OpenAll(const gpu::DriverOptions& options) {
  SetWarningSink(options.warn);
  // Without a driver, this fails and leaves the count as it is.
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess)
    return absl::NotFoundError(absl::StrCat("CUDA says: ", cudaGetErrorString(status)));
  std::vector<std::shared_ptr<gpu::Driver>> drivers;
  for (int device = 0; device < count; ++device) {
    auto driver = std::make_shared<CudaDriver>(device, options.allows_tf32);
    if (const absl::Status status = driver->Open(); status.ok()) {
      drivers.push_back(std::move(driver));
    } else {
      options.warn(absl::StrCat("CUDA device ", device, " is left out: ", status.message()));
    }
  }
  if (drivers.empty()) return absl::NotFoundError("CUDA has no device that can be used");
  return drivers;
}

}  // namespace
}  // namespace partita::cuda

void partita::gpu::PartitaOpenGpus1(const DriverOptions& options, Drivers& drivers) {
  drivers = cuda::OpenAll(options);
}
