// What all of cuDNN's calls share.

#ifndef PARTITA_KERNELS_CUDA_IMAGES_H_
#define PARTITA_KERNELS_CUDA_IMAGES_H_

#include "kernels/cuda/routine.h"

namespace partita::cuda {

// As factors of a result and of what its memory held. With zero, that is not read.
inline constexpr float kOne = 1;
inline constexpr float kZero = 0;

using TensorDescriptor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

// Check, but what cuDNN cannot do is left to the CPU.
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
