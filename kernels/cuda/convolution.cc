// Convolutions and their gradients, with cuDNN.

#include "kernels/cuda/convolution.h"

#include <array>

namespace partita::cuda {
namespace {

using Result = gpu::ConvolutionCall::Result;

constexpr size_t kMaxWorkspaceBytes = 256 << 20;

// Whether the algorithm is a plain sum of products. Winograd's method and the FFT are avoided,
// because they spread the rounding error of a large value over its neighbours.
bool SumsProducts(cudnnConvolutionFwdAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
         algorithm == CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
}

bool SumsProducts(cudnnConvolutionBwdDataAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
}

bool SumsProducts(cudnnConvolutionBwdFilterAlgo_t algorithm) {
  return algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
}

class Convolution final : public CudaPreparedCall {
 public:
  explicit Convolution(Result result) : result_(result) {}

  absl::Status Prepare(const Context& context, const gpu::ConvolutionCall& call) {
    RETURN_IF_ERROR(descriptors_.Describe(call, context.allows_tf32));
    const auto& [x, w, y, window] = descriptors_;
    if (result_ == Result::kOutput) {
      return Choose<cudnnConvolutionFwdAlgoPerf_t>(
          cudnnGetConvolutionForwardAlgorithm_v7, cudnnGetConvolutionForwardWorkspaceSize,
          context.dnn, x.get(), w.get(), window.get(), y.get());
    }
    if (result_ == Result::kInput) {
      return Choose<cudnnConvolutionBwdDataAlgoPerf_t>(
          cudnnGetConvolutionBackwardDataAlgorithm_v7, cudnnGetConvolutionBackwardDataWorkspaceSize,
          context.dnn, w.get(), y.get(), window.get(), x.get());
    }
    return Choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
        cudnnGetConvolutionBackwardFilterAlgorithm_v7,
        cudnnGetConvolutionBackwardFilterWorkspaceSize, context.dnn, x.get(), y.get(), window.get(),
        w.get());
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status Run(const Context& context, const gpu::Command& command) const override {
    const auto& [x, w, y, window] = descriptors_;
    void* input = Address(command, 0);
    void* filter = Address(command, 1);
    void* output = Address(command, 2);
    if (result_ == Result::kOutput) {
      return Check(
          cudnnConvolutionForward(context.dnn, &kOne, x.get(), input, w.get(), filter, window.get(),
                                  static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_),
                                  Workspace(command), workspace_bytes_, &kZero, y.get(), output),
          "convolving");
    }
    if (result_ == Result::kInput) {
      return Check(cudnnConvolutionBackwardData(
                       context.dnn, &kOne, w.get(), filter, y.get(), output, window.get(),
                       static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), Workspace(command),
                       workspace_bytes_, &kZero, x.get(), input),
                   "finding the gradient of a convolution's input");
    }
    return Check(cudnnConvolutionBackwardFilter(
                     context.dnn, &kOne, x.get(), input, y.get(), output, window.get(),
                     static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), Workspace(command),
                     workspace_bytes_, &kZero, w.get(), filter),
                 "finding the gradient of a convolution's filter");
  }

 private:
  // Chooses the deterministic algorithm that cuDNN expects to be fastest. cuDNN's list also covers
  // math types that the descriptor does not allow, so each candidate is checked again.
  template <typename Candidate, typename List, typename Measure, typename... Problem>
  absl::Status Choose(List list, Measure measure, Problem... problem) {
    std::array<Candidate, 32> candidates{};
    int count = 0;
    RETURN_IF_ERROR(CheckSupported(
        list(problem..., static_cast<int>(candidates.size()), &count, candidates.data()),
        "choosing how to convolve"));
    for (const Candidate& candidate : std::span(candidates).first(count)) {
      if (candidate.status != CUDNN_STATUS_SUCCESS ||
          candidate.determinism != CUDNN_DETERMINISTIC || !SumsProducts(candidate.algo))
        continue;
      const absl::Status status = CheckSupported(
          measure(problem..., candidate.algo, &workspace_bytes_), "choosing how to convolve");
      if (absl::IsUnimplemented(status) || (status.ok() && workspace_bytes_ > kMaxWorkspaceBytes))
        continue;
      algorithm_ = candidate.algo;
      return status;
    }
    return absl::UnimplementedError("cuDNN has no way to do the convolution");
  }

  const Result result_;
  ConvolutionDescriptors descriptors_;
  int algorithm_ = 0;
  size_t workspace_bytes_ = 0;
};

}  // namespace

absl::Status ConvolutionDescriptors::Describe(const gpu::ConvolutionCall& call, bool allows_tf32) {
  constexpr char kAction[] = "describing a convolution";
  RETURN_IF_ERROR(cuda::Describe(call.input, input));
  RETURN_IF_ERROR(cuda::Describe(call.output, output));
  RETURN_IF_ERROR(Create(filter, kAction, cudnnCreateFilterDescriptor));
  RETURN_IF_ERROR(CheckSupported(
      cudnnSetFilterNdDescriptor(filter.get(), CUDNN_DATA_FLOAT,
                                 call.filter.channels_first ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC,
                                 static_cast<int>(call.filter.sizes.size()),
                                 call.filter.sizes.data()),
      kAction));
  RETURN_IF_ERROR(Create(window, kAction, cudnnCreateConvolutionDescriptor));
  RETURN_IF_ERROR(CheckSupported(
      cudnnSetConvolutionNdDescriptor(
          window.get(), static_cast<int>(call.padding.size()), call.padding.data(),
          call.strides.data(), call.dilations.data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
      kAction));
  RETURN_IF_ERROR(
      CheckSupported(cudnnSetConvolutionGroupCount(window.get(), call.groups), kAction));
  // cuDNN's default is to use TF32.
  return Check(
      cudnnSetConvolutionMathType(window.get(), allows_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH),
      kAction);
}

Prepared Prepare(const Context& context, const gpu::ConvolutionCall& call) {
  auto convolution = std::make_shared<Convolution>(call.result);
  RETURN_IF_ERROR(convolution->Prepare(context, call));
  return convolution;
}

}  // namespace partita::cuda
