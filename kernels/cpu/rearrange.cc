#include "kernels/ops/rearrange.h"

#include "kernels/cpu/families.h"
#include "kernels/cpu/strided_copy.h"

namespace partita {
namespace {

template <typename T>
absl::Status ConjugateTranspose(const StridedCopy& transpose, KernelContext& context) {
  T* values = context.output(0).mutable_data<T>();
  RETURN_IF_ERROR(transpose.Run(context, context.input(0).data(), values));
  context.ParallelFor(context.output(0).size(), 2, [values](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = std::conj(values[i]);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeConjugateTranspose(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, TransposeView(op));
  const DType dtype = op.dtype(0);
  if (!kComplexTypes.contains(dtype)) return MakeViewKernel(op, view);
  return MakeKernel(
      dtype == DType::kComplex64 ? ConjugateTranspose<Complex64> : ConjugateTranspose<Complex128>,
      StridedCopy::Read(dtype, view));
}

}  // namespace

void AddRearrangeKernels(KernelRegistry& kernels) {
  kernels.Add("Transpose", ViewKernelFactory<TransposeView>);
  kernels.Add("ConjugateTranspose", MakeConjugateTranspose);
  kernels.Add("BroadcastTo", ViewKernelFactory<BroadcastToView>);
  kernels.Add("Reverse", ViewKernelFactory<ReverseView>);
  kernels.Add("ReverseV2", ViewKernelFactory<ReverseV2View>);
  kernels.Add("Tile", ViewKernelFactory<TileView>);
}

}  // namespace partita
