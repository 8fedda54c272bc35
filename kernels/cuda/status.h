// Turns CUDA's error codes into absl::Status, and gives its handles RAII owners.

#ifndef PARTITA_KERNELS_CUDA_STATUS_H_
#define PARTITA_KERNELS_CUDA_STATUS_H_

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

namespace partita::cuda {

// RESOURCE_EXHAUSTED for a lack of memory, and INTERNAL for any other failure of `action`.
absl::Status Check(cudaError_t status, std::string_view action);
absl::Status Check(cublasStatus_t status, std::string_view action);
absl::Status Check(cudnnStatus_t status, std::string_view action);
absl::Status Check(nvrtcResult status, std::string_view action);

// For failures that no caller can be told of. Set it before the first driver is made.
void SetWarningSink(std::function<void(std::string_view)> sink);
void WarnIfFailed(const absl::Status& status);

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* handle) const {
    WarnIfFailed(Check(Destroy(handle), "freeing a CUDA object"));
  }
};

template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

// Calls `create`, whose first parameter receives a new handle, and gives the handle to `owner`.
template <typename Owner, typename Function, typename... Arguments>
absl::Status Create(Owner& owner, std::string_view action, Function create,
                    Arguments... arguments) {
  typename Owner::pointer handle = nullptr;
  RETURN_IF_ERROR(Check(create(&handle, arguments...), action));
  owner.reset(handle);
  return absl::OkStatus();
}

}  // namespace partita::cuda

#endif  // PARTITA_KERNELS_CUDA_STATUS_H_
