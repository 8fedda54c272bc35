// The kernels of the GEMMs and depthwise convolutions that the `products` pass makes.

#include "kernels/cpu/gemm/blocked_gemm.h"
#include "kernels/cpu/nn/depthwise.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

struct ContractParams {
  BlockedGemm gemm;
  EpilogueForm epilogue;
};

absl::Status Contract(const ContractParams& params, KernelContext& context) {
  params.gemm.Run(context.runner(), context.input(0).data<float>(), context.input(1).data<float>(),
                  context.output(0).mutable_data<float>(), params.epilogue.Bind(context));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeContract(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(Contract, {.gemm = {Contraction::FromAttrs(attrs), attrs.Bool("is_packed")},
                               .epilogue = EpilogueForm::FromAttrs(attrs)});
}

absl::Status PackColumns(const BlockedGemm& gemm, KernelContext& context) {
  gemm.Prepack(context.runner(), context.input(0).data<float>(),
               context.output(0).mutable_data<float>());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakePackColumns(const OpContext& op) {
  return MakeKernel(PackColumns, {Contraction::FromAttrs(op.attrs()), /*is_prepacked=*/true});
}

struct DepthwiseParams {
  ConvGeometry conv;
  std::vector<int64_t> zeros;
  EpilogueForm epilogue;
};

absl::Status Depthwise(const DepthwiseParams& params, KernelContext& context) {
  const float* filter = context.input(1).data<float>();
  float* output = context.output(0).mutable_data<float>();
  ConvolveChannelwise(context.runner(), params.conv, context.input(0).data<float>(), filter, output,
                      params.epilogue.Bind(context));
  MultiplyZeros(params.conv, params.zeros, filter, output);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeDepthwise(const OpContext& op) {
  ASSIGN_OR_RETURN(ConvGeometry conv, ConvGeometryOf(op, ConvResult::kOutput));
  return MakeKernel(
      Depthwise, {std::move(conv), op.attrs().Ints("zeros"), EpilogueForm::FromAttrs(op.attrs())});
}

}  // namespace

void AddContractionKernels(KernelRegistry& kernels) {
  kernels.Add("Contract", MakeContract);
  kernels.Add("PackColumns", MakePackColumns);
  kernels.Add("DepthwiseWithEpilogue", MakeDepthwise);
}

}  // namespace partita
