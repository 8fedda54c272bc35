// Kernels for Assert, ToBool, Timestamp, and the compiler's Refuse, which always fails.

#include <algorithm>
#include <chrono>

#include "kernels/framework/branch_condition.h"
#include "kernels/framework/kernel.h"
#include "tensor/summary.h"

namespace partita {
namespace {

// More would be of no use, since an error message has to fit in a gRPC trailer.
constexpr int64_t kMostElementsShown = 1000;

absl::Status Assert(const int64_t& elements_shown, KernelContext& context) {
  if (context.input(0).scalar<bool>()) return absl::OkStatus();
  std::string message = "assertion failed:";
  for (int i = 1; i < context.num_inputs(); ++i) {
    const Tensor& data = context.input(i);
    const bool is_text = data.dtype() == DType::kString && data.rank() == 0;
    absl::StrAppend(&message, " ",
                    is_text ? data.scalar<std::string>() : Summarize(data, elements_shown));
  }
  return InvalidArgument(message);
}

absl::StatusOr<Kernel> MakeAssert(const OpContext& op) {
  const int64_t summarize = op.attrs().Int("summarize");
  return MakeKernel(Assert,
                    summarize < 0 ? kMostElementsShown : std::min(summarize, kMostElementsShown));
}

absl::Status ToBool(KernelContext& context) {
  ASSIGN_OR_RETURN(*context.output(0).mutable_data<bool>(), IsTrue(context.input(0)));
  return absl::OkStatus();
}

absl::Status Timestamp(KernelContext& context) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  *context.output(0).mutable_data<double>() = now.count();
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeRefuse(const OpContext& op) {
  return [error = InvalidArgument(op.attrs().String("reason"))](KernelContext& /*context*/) {
    return error;
  };
}

}  // namespace

void AddCoreKernels(KernelRegistry& kernels) {
  kernels.Add("Refuse", MakeRefuse);
  kernels.Add("Assert", MakeAssert);
  kernels.Add("ToBool", ToBool);
  kernels.Add("Timestamp", Timestamp);
}

}  // namespace partita
