#include "tests/cuda/bare_calls.h"

#include <cublas_v2.h>

#include "kernels/cuda/convolution.h"
#include "kernels/cuda/status.h"

namespace partita::cuda {
namespace {

using Buffer = std::shared_ptr<void>;

// If `values` is null, the buffer is uninitialised.
absl::StatusOr<Buffer> NewBuffer(size_t count, const float* values = nullptr) {
  void* address = nullptr;
  RETURN_IF_ERROR(
      Check(cudaMalloc(&address, std::max<size_t>(count, 1) * sizeof(float)), "allocating"));
  Buffer buffer(address, Destroyer<cudaFree>());
  if (values != nullptr) {
    RETURN_IF_ERROR(Check(
        cudaMemcpy(address, values, count * sizeof(float), cudaMemcpyHostToDevice), "copying"));
  }
  return buffer;
}

float* Floats(const Buffer& buffer) { return static_cast<float*>(buffer.get()); }

absl::Status Finish(const absl::Status& started) {
  RETURN_IF_ERROR(started);
  return Check(cudaDeviceSynchronize(), "waiting");
}

}  // namespace

absl::StatusOr<Timed> BareGemm(int side, const float* values, bool allows_tf32) {
  const size_t count = static_cast<size_t>(side) * side;
  ASSIGN_OR_RETURN(const Buffer a, NewBuffer(count, values));
  ASSIGN_OR_RETURN(const Buffer b, NewBuffer(count, values));
  ASSIGN_OR_RETURN(const Buffer c, NewBuffer(count));
  auto blas = std::make_shared<Owned<cublasHandle_t, cublasDestroy>>();
  RETURN_IF_ERROR(Create(*blas, "starting cuBLAS", cublasCreate));
  const cublasMath_t math = allows_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
  RETURN_IF_ERROR(Check(cublasSetMathMode(blas->get(), math), "choosing the precision"));
  return [=] {
    return Finish(Check(cublasSgemm(blas->get(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &kOne,
                                    Floats(a), side, Floats(b), side, &kZero, Floats(c), side),
                        "multiplying"));
  };
}

absl::StatusOr<Timed> BareConvolution(int batch, int side, int channels, const float* values,
                                      bool allows_tf32) {
  const gpu::Images images{.sizes = {batch, channels, side, side}};
  auto conv = std::make_shared<ConvolutionDescriptors>();
  RETURN_IF_ERROR(conv->Describe({.input = images,
                                  .filter = {.sizes = {channels, channels, 3, 3}},
                                  .output = images,
                                  .padding = {1, 1},
                                  .strides = {1, 1},
                                  .dilations = {1, 1}},
                                 allows_tf32));
  auto dnn = std::make_shared<Owned<cudnnHandle_t, cudnnDestroy>>();
  RETURN_IF_ERROR(Create(*dnn, "starting cuDNN", cudnnCreate));
  cudnnConvolutionFwdAlgoPerf_t fastest{};
  int found = 0;
  RETURN_IF_ERROR(Check(cudnnFindConvolutionForwardAlgorithm(
                            dnn->get(), conv->input.get(), conv->filter.get(), conv->window.get(),
                            conv->output.get(), 1, &found, &fastest),
                        "trying algorithms"));
  RETURN_IF_ERROR(
      Check(found == 1 ? fastest.status : CUDNN_STATUS_NOT_SUPPORTED, "trying algorithms"));
  const size_t count = static_cast<size_t>(batch) * side * side * channels;
  ASSIGN_OR_RETURN(const Buffer x, NewBuffer(count, values));
  ASSIGN_OR_RETURN(const Buffer w, NewBuffer(size_t{9} * channels * channels, values));
  ASSIGN_OR_RETURN(const Buffer y, NewBuffer(count));
  ASSIGN_OR_RETURN(const Buffer workspace, NewBuffer(fastest.memory / sizeof(float) + 1));
  return [=] {
    return Finish(Check(
        cudnnConvolutionForward(dnn->get(), &kOne, conv->input.get(), x.get(), conv->filter.get(),
                                w.get(), conv->window.get(), fastest.algo, workspace.get(),
                                fastest.memory, &kZero, conv->output.get(), y.get()),
        "convolving"));
  };
}

absl::StatusOr<Timed> BareCopy(size_t count, const float* values) {
  ASSIGN_OR_RETURN(const Buffer from, NewBuffer(count, values));
  ASSIGN_OR_RETURN(const Buffer to, NewBuffer(count));
  return [=] {
    return Finish(
        Check(cudaMemcpy(to.get(), from.get(), count * sizeof(float), cudaMemcpyDeviceToDevice),
              "copying"));
  };
}

}  // namespace partita::cuda
