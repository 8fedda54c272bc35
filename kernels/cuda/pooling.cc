// Pooling and its gradient, with cuDNN.

#include "kernels/cuda/images.h"

namespace partita::cuda {
namespace {

class Pooling final : public CudaPreparedCall {
 public:
  absl::Status Prepare(const gpu::PoolingCall& call) {
    is_gradient_ = call.is_gradient;
    RETURN_IF_ERROR(Describe(call.input, input_));
    RETURN_IF_ERROR(Describe(call.output, output_));
    RETURN_IF_ERROR(Create(window_, "describing a pooling", cudnnCreatePoolingDescriptor));
    const cudnnPoolingMode_t mode =
        call.is_max ? CUDNN_POOLING_MAX_DETERMINISTIC : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
    return CheckSupported(
        cudnnSetPoolingNdDescriptor(window_.get(), mode, CUDNN_NOT_PROPAGATE_NAN,
                                    static_cast<int>(call.window.size()), call.window.data(),
                                    call.padding.data(), call.strides.data()),
        "describing a pooling");
  }

  absl::Status Run(const Context& context, const gpu::Command& command) const override {
    void* input = Address(command, 0);
    void* output = Address(command, 1);
    if (!is_gradient_) {
      return Check(cudnnPoolingForward(context.dnn, window_.get(), &kOne, input_.get(), input,
                                       &kZero, output_.get(), output),
                   "pooling");
    }
    return Check(cudnnPoolingBackward(context.dnn, window_.get(), &kOne, output_.get(), output,
                                      output_.get(), Address(command, 2), input_.get(), input,
                                      &kZero, input_.get(), Address(command, 3)),
                 "finding the gradient of a pooling");
  }

 private:
  bool is_gradient_ = false;
  TensorDescriptor input_;
  TensorDescriptor output_;
  Owned<cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor> window_;
};

}  // namespace

Prepared Prepare(const Context& /*context*/, const gpu::PoolingCall& call) {
  auto pooling = std::make_shared<Pooling>();
  RETURN_IF_ERROR(pooling->Prepare(call));
  return pooling;
}

}  // namespace partita::cuda
