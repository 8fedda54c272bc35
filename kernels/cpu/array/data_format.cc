// Kernels for DataFormatDimMap and DataFormatVecPermute.

#include "kernels/ops/array/data_format.h"

#include <cstring>

#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status MapAxes(const Dims& destinations, KernelContext& context) {
  const Tensor& axes = context.input(0);
  const int rank = static_cast<int>(destinations.size());
  for (int64_t i = 0; i < axes.size(); ++i) {
    PollInterrupt();
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(IntegerAt(axes, i), rank));
    SetIntegerAt(context.output(0), i, destinations[axis]);
  }
  return absl::OkStatus();
}

absl::Status PermuteList(const Dims& destinations, KernelContext& context) {
  const Tensor& list = context.input(0);
  const size_t entry_bytes = list.byte_size() / destinations.size();
  for (size_t i = 0; i < destinations.size(); ++i) {
    std::memcpy(context.output(0).mutable_data() + destinations[i] * entry_bytes,
                list.data() + i * entry_bytes, entry_bytes);
  }
  return absl::OkStatus();
}

template <absl::Status (*kRun)(const Dims&, KernelContext&)>
absl::StatusOr<Kernel> MakeTranslation(const OpContext& op) {
  ASSIGN_OR_RETURN(const Dims destinations, AxisDestinations(op));
  return MakeKernel(kRun, destinations);
}

}  // namespace

void AddDataFormatKernels(KernelRegistry& kernels) {
  kernels.Add("DataFormatDimMap", MakeTranslation<MapAxes>);
  kernels.Add("DataFormatVecPermute", MakeTranslation<PermuteList>);
}

}  // namespace partita
