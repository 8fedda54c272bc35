// Kernels for all versions of FusedBatchNorm and FusedBatchNormGrad, and for
// BatchNormWithGlobalNormalization.

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/simd/channel_loops.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/window.h"

namespace partita {
namespace {

struct BatchNorm {
  // The number of elements in each channel.
  double samples() const { return static_cast<double>(layout.size) / layout.channels; }
  float InverseDeviation(float variance) const { return 1 / std::sqrt(variance + epsilon); }

  ChannelLayout layout;
  float epsilon;
  bool is_training = false;
  // The weight of this batch in the running statistics.
  float batch_weight = 1;
  bool scales = true;
};

struct Coefficients {
  const float* mean;
  const float* variance;
  const float* scale;
  const float* offset;
};

// Normalises input 0 into output 0.
absl::Status Normalize(const BatchNorm& norm, const Coefficients& given, KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor slopes, context.Allocate(DType::kFloat32, {norm.layout.channels}));
  auto* slope = slopes.mutable_data<float>();
  for (int64_t c = 0; c < norm.layout.channels; ++c) {
    slope[c] = norm.InverseDeviation(given.variance[c]) * (norm.scales ? given.scale[c] : 1);
  }
  ApplyByChannel(context, norm.layout,
                 {.x = context.input(0).data<float>(),
                  .center = given.mean,
                  .slope = slope,
                  .offset = given.offset},
                 context.output(0).mutable_data<float>());
  return absl::OkStatus();
}

// Computes the batch's mean and variance. It takes two passes, since E[x²] - E[x]² would lose a
// small variance to cancellation.
absl::Status Measure(const BatchNorm& norm, const KernelContext& context, float* mean,
                     float* variance) {
  Centered x{.values = context.input(0).data<float>()};
  ASSIGN_OR_RETURN(std::vector<ChannelSums> sums, SumByChannel(context, norm.layout, x, x));
  for (size_t c = 0; c < sums.size(); ++c) mean[c] = sums[c].of_a / norm.samples();
  x.center = mean;
  ASSIGN_OR_RETURN(sums, SumByChannel(context, norm.layout, x, x));
  for (size_t c = 0; c < sums.size(); ++c) variance[c] = sums[c].of_products / norm.samples();
  return absl::OkStatus();
}

// Mixes `correction` times the batch's statistic into the running one.
void UpdateRunning(const BatchNorm& norm, const Tensor& running, const float* batch,
                   float correction, Tensor& updated) {
  const float weight = norm.batch_weight;
  for (int64_t c = 0; c < norm.layout.channels; ++c) {
    const float kept = weight == 1 ? 0 : (1 - weight) * running.data<float>()[c];
    updated.mutable_data<float>()[c] = kept + weight * correction * batch[c];
  }
}

// Outputs 1 and 2 are the running statistics, and 3 and 4 those that were used.
absl::Status BatchNormForward(const BatchNorm& norm, KernelContext& context) {
  if (context.num_outputs() > 5) *context.output(5).mutable_data<float>() = 0;
  if (norm.layout.size == 0) {
    for (const int i : {1, 2, 3, 4}) {
      std::ranges::fill(context.output(i).mutable_values<float>(),
                        std::numeric_limits<float>::quiet_NaN());
    }
    return absl::OkStatus();
  }
  if (norm.is_training) {
    auto* mean = context.output(3).mutable_data<float>();
    auto* variance = context.output(4).mutable_data<float>();
    RETURN_IF_ERROR(Measure(norm, context, mean, variance));
    const auto unbiased = static_cast<float>(norm.samples() / std::max(1.0, norm.samples() - 1));
    UpdateRunning(norm, context.input(3), mean, 1, context.output(1));
    UpdateRunning(norm, context.input(4), variance, unbiased, context.output(2));
  } else {
    context.output(1) = context.output(3) = context.input(3);
    context.output(2) = context.output(4) = context.input(4);
  }
  return Normalize(norm,
                   {.mean = context.output(3).data<float>(),
                    .variance = context.output(4).data<float>(),
                    .scale = context.input(1).data<float>(),
                    .offset = context.input(2).data<float>()},
                   context);
}

absl::Status BatchNormBackward(const BatchNorm& norm, KernelContext& context) {
  const auto* gradient = context.input(0).data<float>();
  const auto* x = context.input(1).data<float>();
  const auto* scale = context.input(2).data<float>();
  const auto* mean = context.input(3).data<float>();
  const auto* variance = context.input(4).data<float>();
  const int64_t channels = norm.layout.channels;
  ASSIGN_OR_RETURN(const std::vector<ChannelSums> sums,
                   SumByChannel(context, norm.layout, {gradient}, {x, mean}));
  ASSIGN_OR_RETURN(Tensor coefficients, context.Allocate(DType::kFloat32, {3, channels}));
  auto* gain = coefficients.mutable_data<float>();
  float* slope = gain + channels;
  float* offset = slope + channels;
  for (int64_t c = 0; c < channels; ++c) {
    // An empty batch has NaN statistics, but its gradients are zero.
    const double inverse = norm.layout.size == 0 ? 0 : norm.InverseDeviation(variance[c]);
    context.output(1).mutable_data<float>()[c] = sums[c].of_products * inverse;
    context.output(2).mutable_data<float>()[c] = sums[c].of_a;
    gain[c] = scale[c] * inverse;
    slope[c] = -inverse * inverse * sums[c].of_products / norm.samples();
    offset[c] = -sums[c].of_a / norm.samples();
  }
  // In training, x also acts through the batch's statistics.
  const ChannelAffine with_batch{
      .x = x, .center = mean, .slope = slope, .offset = offset, .y = gradient, .gain = gain};
  const ChannelAffine frozen{.x = gradient, .slope = gain};
  ApplyByChannel(context, norm.layout, norm.is_training ? with_batch : frozen,
                 context.output(0).mutable_data<float>());
  return absl::OkStatus();
}

absl::Status NormalizeGlobally(const BatchNorm& norm, KernelContext& context) {
  return Normalize(norm,
                   {.mean = context.input(1).data<float>(),
                    .variance = context.input(2).data<float>(),
                    .scale = context.input(4).data<float>(),
                    .offset = context.input(3).data<float>()},
                   context);
}

BatchNorm ReadFused(const OpContext& op) {
  return {.layout = ChannelLayout(op.shape(0), IsChannelsFirst(op.attrs())),
          .epsilon = op.attrs().Float("epsilon"),
          .is_training = op.attrs().Bool("is_training")};
}

absl::StatusOr<Kernel> MakeBatchNormForward(const OpContext& op) {
  BatchNorm norm = ReadFused(op);
  norm.batch_weight = op.attrs().Float("exponential_avg_factor");
  return MakeKernel(BatchNormForward, norm);
}

absl::StatusOr<Kernel> MakeBackward(const OpContext& op) {
  return MakeKernel(BatchNormBackward, ReadFused(op));
}

absl::StatusOr<Kernel> MakeGlobal(const OpContext& op) {
  return MakeKernel(NormalizeGlobally,
                    BatchNorm{.layout = ChannelLayout(op.shape(0), /*channels_first=*/false),
                              .epsilon = op.attrs().Float("variance_epsilon"),
                              .scales = op.attrs().Bool("scale_after_normalization")});
}

}  // namespace

void AddBatchNormKernels(KernelRegistry& kernels) {
  for (const char* version : {"", "V2", "V3"}) {
    kernels.Add(absl::StrCat("FusedBatchNorm", version), ViaFloat(MakeBatchNormForward));
    kernels.Add(absl::StrCat("FusedBatchNormGrad", version), ViaFloat(MakeBackward));
  }
  kernels.Add("BatchNormWithGlobalNormalization", ViaFloat(MakeGlobal));
}

}  // namespace partita
