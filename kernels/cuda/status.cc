#include "kernels/cuda/status.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

namespace partita::cuda {
namespace {

absl::Status Failure(bool lacks_memory, std::string_view action, std::string_view reason) {
  if (lacks_memory)
    return absl::ResourceExhaustedError(absl::StrCat("out of memory on the GPU, ", action));
  return absl::InternalError(absl::StrCat("the GPU failed, ", action, ": ", reason));
}

std::function<void(std::string_view)>& WarningSink() {
  static absl::NoDestructor<std::function<void(std::string_view)>> sink([](std::string_view) {});
  return *sink;
}

}  // namespace

absl::Status Check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return absl::OkStatus();
  // Clears the thread's last error, which a library would otherwise mistake for its own.
  static_cast<void>(cudaGetLastError());
  return Failure(status == cudaErrorMemoryAllocation, action, cudaGetErrorString(status));
}

absl::Status Check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(status == CUBLAS_STATUS_ALLOC_FAILED, action, cublasLtGetStatusString(status));
}

absl::Status Check(cudnnStatus_t status, std::string_view action) {
  if (status == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, action,
                 cudnnGetErrorString(status));
}

absl::Status Check(nvrtcResult status, std::string_view action) {
  if (status == NVRTC_SUCCESS) return absl::OkStatus();
  return Failure(/*lacks_memory=*/false, action, nvrtcGetErrorString(status));
}

void SetWarningSink(std::function<void(std::string_view)> sink) { WarningSink() = std::move(sink); }

void WarnIfFailed(const absl::Status& status) {
  if (!status.ok()) WarningSink()(status.message());
}

}  // namespace partita::cuda
