#ifndef PARTITA_KERNELS_CUDA_CONVOLUTION_H_
#define PARTITA_KERNELS_CUDA_CONVOLUTION_H_

#include "kernels/cuda/images.h"

namespace partita::cuda {

// A convolution as cuDNN takes it.
struct ConvolutionDescriptors {
  absl::Status Describe(const gpu::ConvolutionCall& call, bool allows_tf32);

  TensorDescriptor input;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filter;
  TensorDescriptor output;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> window;
};

}  // namespace partita::cuda

#endif  // PARTITA_KERNELS_CUDA_CONVOLUTION_H_
