// What all of cuDNN's calls share.

#ifndef PARTITA_KERNELS_CUDA_IMAGES_H_
#define PARTITA_KERNELS_CUDA_IMAGES_H_

#include "kernels/cuda/prepared_call.h"

namespace partita::cuda {

// The values for cuDNN's alpha and beta, which scale the result and the output's old content. With
// a beta of zero, the old content is not read.
inline constexpr float kOne = 1;
inline constexpr float kZero = 0;

using TensorDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

// Like Check, but gives UNIMPLEMENTED for what cuDNN does not support, so that the op falls back to
// the CPU.
inline absl::Status CheckSupported(cudnnStatus_t status, std::string_view action) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
    return absl::UnimplementedError("cuDNN has no way to do it");
  return Check(status, action);
}

inline absl::Status Describe(const gpu::Images& images, TensorDescriptor& descriptor) {
  RETURN_IF_ERROR(Create(descriptor, "describing images", cudnnCreateTensorDescriptor));
  return CheckSupported(cudnnSetTensorNdDescriptor(descriptor.get(), CUDNN_DATA_FLOAT,
                                                   static_cast<int>(images.sizes.size()),
                                                   images.sizes.data(), images.Strides().data()),
                        "describing images");
}

}  // namespace partita::cuda

#endif  // PARTITA_KERNELS_CUDA_IMAGES_H_
