// How a gamma sample moves with its parameter. In a file of its own, for Eigen's compile time.

#include <unsupported/Eigen/SpecialFunctions>

#include "kernels/cpu/random/random_source.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"

namespace partita {
namespace {

template <typename T>
absl::Status GammaGradient(KernelContext& context) {
  constexpr int64_t kSeriesCost = 1000;
  Tensor& output = context.output(0);
  ASSIGN_OR_RETURN(const Tensor alphas, ExpandParameter(context.env(), context.input(0),
                                                        output.dtype(), output.shape()));
  ASSIGN_OR_RETURN(const Tensor samples, ExpandParameter(context.env(), context.input(1),
                                                         output.dtype(), output.shape()));
  context.ParallelFor(output.size(), kSeriesCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      output.mutable_data<T>()[i] =
          Eigen::numext::gamma_sample_der_alpha(alphas.data<T>()[i], samples.data<T>()[i]);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeGammaGradient(const OpContext& op) {
  return Dispatch<FloatTypes>(op.dtype(0), []<typename T>() { return Kernel(GammaGradient<T>); });
}

}  // namespace

void AddRandomGammaGradKernels(KernelRegistry& kernels) {
  kernels.Add("RandomGammaGrad", MakeGammaGradient);
}

}  // namespace partita
