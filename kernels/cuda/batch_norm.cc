// Batch normalization in training mode, and its gradient, with cuDNN.

#include "kernels/cuda/images.h"

namespace partita::cuda {
namespace {

// The persistent mode is faster, but may overflow.
constexpr cudnnBatchNormMode_t kMode = CUDNN_BATCHNORM_SPATIAL;

class BatchNorm final : public CudaPreparedCall {
 public:
  absl::Status Prepare(const gpu::BatchNormCall& call) {
    if (!(call.epsilon >= CUDNN_BN_MIN_EPSILON))
      return absl::UnimplementedError("cuDNN does not take that epsilon");
    is_gradient_ = call.is_gradient;
    epsilon_ = call.epsilon;
    RETURN_IF_ERROR(Describe(call.images, images_));
    RETURN_IF_ERROR(Create(channels_, "describing a batch norm", cudnnCreateTensorDescriptor));
    return CheckSupported(cudnnDeriveBNTensorDescriptor(channels_.get(), images_.get(), kMode),
                          "describing a batch norm");
  }

  absl::Status Run(const Context& context, const gpu::Command& command) const override {
    return is_gradient_ ? Differentiate(context, command) : Normalize(context, command);
  }

 private:
  absl::Status Normalize(const Context& context, const gpu::Command& command) const {
    const void* x = Address(command, 0);
    const void* scale = Address(command, 1);
    const void* offset = Address(command, 2);
    void* y = Address(command, 3);
    // With a factor of one, the running statistics become the batch's.
    void* mean = Address(command, 4);
    void* variance = Address(command, 5);
    return Check(cudnnBatchNormalizationForwardTraining(
                     context.dnn, kMode, &kOne, &kZero, images_.get(), x, images_.get(), y,
                     channels_.get(), scale, offset, /*exponentialAverageFactor=*/1, mean, variance,
                     epsilon_, /*resultSaveMean=*/nullptr, /*resultSaveInvVariance=*/nullptr),
                 "normalising a batch");
  }

  absl::Status Differentiate(const Context& context, const gpu::Command& command) const {
    const void* x = Address(command, 0);
    const void* dy = Address(command, 1);
    const void* scale = Address(command, 2);
    const void* mean = Address(command, 3);
    const void* inverse_deviation = Address(command, 4);
    void* dx = Address(command, 5);
    void* dscale = Address(command, 6);
    void* doffset = Address(command, 7);
    return Check(cudnnBatchNormalizationBackward(context.dnn, kMode, &kOne, &kZero, &kOne, &kZero,
                                                 images_.get(), x, images_.get(), dy, images_.get(),
                                                 dx, channels_.get(), scale, dscale, doffset,
                                                 epsilon_, mean, inverse_deviation),
                 "finding the gradient of a batch norm");
  }

  bool is_gradient_ = false;
  double epsilon_ = 0;
  TensorDescriptor images_;
  TensorDescriptor channels_;
};

}  // namespace

Prepared Prepare(const Context& /*context*/, const gpu::BatchNormCall& call) {
  auto batch_norm = std::make_shared<BatchNorm>();
  RETURN_IF_ERROR(batch_norm->Prepare(call));
  return batch_norm;
}

}  // namespace partita::cuda
