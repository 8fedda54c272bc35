// Kernels for Shape, ShapeN, Size, Rank, Bitcast, BroadcastArgs, BroadcastGradientArgs,
// ConcatOffset, UnravelIndex and InvertPermutation. Reshape, ExpandDims and Squeeze need none.

#include "kernels/ops/array/shapes.h"

#include <algorithm>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::Status WriteIntegers(const std::vector<Dims>& results, KernelContext& context) {
  for (int i = 0; i < context.num_outputs(); ++i) {
    Tensor& output = context.output(i);
    if (output.dtype() == DType::kInt32) {
      std::ranges::copy(results[i], output.mutable_data<int32_t>());
    } else {
      std::ranges::copy(results[i], output.mutable_data<int64_t>());
    }
  }
  return absl::OkStatus();
}

template <IntegerResults (*Compute)(const OpContext&)>
absl::StatusOr<Kernel> MakeIntegers(const OpContext& op) {
  ASSIGN_OR_RETURN(std::vector<Dims> results, Compute(op));
  return MakeKernel(WriteIntegers, std::move(results));
}

absl::Status Bitcast(KernelContext& context) {
  const Tensor& input = context.input(0);
  Tensor& output = context.output(0);
  // The input may be a view whose address is not aligned for a wider dtype.
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(input.data()) % DTypeSize(output.dtype()) == 0;
  if (is_aligned && input.byte_size() >= kLeastSharedBytes) {
    output = input.Reinterpreted(output.dtype(), output.shape());
  } else {
    InterruptibleCopy(input.dtype(), input.data(), output.mutable_data(), input.size());
  }
  return absl::OkStatus();
}

absl::Status UnravelIndex(KernelContext& context) {
  const int64_t count = context.input(0).size();
  const Dims dims = Integers(context.input(1));
  for (int64_t i = 0; i < count; ++i) {
    PollInterrupt(16 * std::ssize(dims));
    const int64_t index = IntegerAt(context.input(0), i);
    int64_t rest = index;
    for (int64_t axis = std::ssize(dims) - 1; axis >= 0; --axis) {
      SetIntegerAt(context.output(0), axis * count + i, rest % dims[axis]);
      rest /= dims[axis];
    }
    if (index < 0 || rest != 0)
      return InvalidArgument("index ", index, " is not within shape ", DimsToString(dims));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status InvertPermutation(KernelContext& context) {
  constexpr T kUnseen = -1;
  const std::span<const T> permutation = context.input(0).values<T>();
  const std::span<T> inverse = context.output(0).mutable_values<T>();
  std::ranges::fill(inverse, kUnseen);
  for (int64_t i = 0; i < std::ssize(permutation); ++i) {
    PollInterrupt();
    const T value = permutation[i];
    if (value < 0 || value >= std::ssize(permutation)) {
      return InvalidArgument("x[", i, "] = ", value, " is not in [0, ", permutation.size(), ")");
    }
    if (inverse[value] != kUnseen) return InvalidArgument("x holds ", value, " twice");
    inverse[value] = static_cast<T>(i);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeInvertPermutation(const OpContext& op) {
  return Kernel(op.dtype(0) == DType::kInt32 ? InvertPermutation<int32_t>
                                             : InvertPermutation<int64_t>);
}

}  // namespace

void AddShapesKernels(KernelRegistry& kernels) {
  kernels.Add("Shape", MakeIntegers<InputShapes>);
  kernels.Add("ShapeN", MakeIntegers<InputShapes>);
  kernels.Add("Size", MakeIntegers<InputSize>);
  kernels.Add("Rank", MakeIntegers<InputRank>);
  kernels.Add("BroadcastArgs", MakeIntegers<BroadcastSizes>);
  kernels.Add("BroadcastGradientArgs", MakeIntegers<BroadcastGradientAxes>);
  kernels.Add("ConcatOffset", MakeIntegers<ConcatOffsets>);
  kernels.Add("Bitcast", Bitcast);
  kernels.Add("UnravelIndex", UnravelIndex);
  kernels.Add("InvertPermutation", MakeInvertPermutation);
}

}  // namespace partita
