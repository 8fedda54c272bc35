// Kernels for Bincount, DenseBincount and HistogramFixedWidth.

#include <algorithm>
#include <cmath>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

struct BincountParams {
  // Each row of the input has bins of its own.
  bool by_row = false;
  // A bin says only whether anything fell into it.
  bool is_binary = false;
};

// Elements past the last bin are left out.
template <typename T>
absl::Status Bincount(const BincountParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor input, Convert(context.env(), context.input(0), DType::kInt64));
  const int64_t size = IntegerAt(context.input(1), 0);
  if (size < 0) return InvalidArgument("the size is ", size, ", but must not be negative");
  RETURN_IF_ERROR(
      AllocateZeroedOutput(context, 0, params.by_row ? Dims{input.dim(0), size} : Dims{size}));
  const std::span<const T> weights = context.input(2).values<T>();
  const int64_t length = params.by_row ? input.dim(1) : input.size();
  T* bins = context.output(0).mutable_data<T>();
  for (int64_t first = 0; first < input.size(); first += length, bins += size) {
    for (int64_t i = first; i < first + length; ++i) {
      PollInterrupt();
      const int64_t bin = input.data<int64_t>()[i];
      if (bin < 0) return InvalidArgument("element ", i, " is ", bin, ", but must not be negative");
      if (bin >= size) continue;
      bins[bin] = params.is_binary ? 1 : bins[bin] + (weights.empty() ? 1 : weights[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeBincount(const OpContext& op) {
  const bool is_dense = op.name() == "DenseBincount";
  const BincountParams params{.by_row = is_dense && op.rank(0) == 2,
                              .is_binary = is_dense && op.attrs().Bool("binary_output")};
  return Dispatch<IndexTypes::With<float, double>>(
      op.dtype(2), [&]<typename T>() { return MakeKernel(Bincount<T>, params); });
}

// Values outside the range count in the bin at that end.
absl::Status Histogram(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor values, Convert(context.env(), context.input(0), DType::kFloat64));
  ASSIGN_OR_RETURN(const Tensor range, Convert(context.env(), context.input(1), DType::kFloat64));
  const double low = range.data<double>()[0];
  const double high = range.data<double>()[1];
  if (!(low < high)) return InvalidArgument("the range must rise, but is from ", low, " to ", high);
  ASSIGN_OR_RETURN(Tensor counts, InterruptibleZeros(context.allocator(), DType::kInt64,
                                                     context.output(0).shape()));
  const auto bins = static_cast<double>(counts.size());
  // Each end is divided first, since high - low may overflow.
  const double width = high / bins - low / bins;
  for (const double value : values.values<double>()) {
    PollInterrupt();
    if (std::isnan(value) && bins > 1) return InvalidArgument("the values hold NaN");
    // An infinite range gives NaN, which fmin turns into the last bin.
    const double bin = std::fmin((std::clamp(value, low, high) - low) / width, bins - 1);
    ++counts.mutable_data<int64_t>()[static_cast<int64_t>(bin)];
  }
  ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), counts, context.output_dtype(0)));
  return absl::OkStatus();
}

}  // namespace

void AddHistogramKernels(KernelRegistry& kernels) {
  for (const char* name : {"Bincount", "DenseBincount"}) kernels.Add(name, MakeBincount);
  kernels.Add("HistogramFixedWidth", Histogram);
}

}  // namespace partita
