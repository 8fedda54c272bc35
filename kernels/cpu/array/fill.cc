// Kernels for Fill, ZerosLike, OnesLike, Empty, Range, LinSpace and OneHot.

#include "kernels/ops/array/fill.h"

#include <array>
#include <cstring>

#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/common/element_types.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/control/tensor_list.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

StridedCopy FillOutput(const OpContext& op) {
  return StridedCopy::Fill(op.output_dtype(0), op.output_shape(0).num_elements());
}

absl::StatusOr<Kernel> MakeFill(const OpContext& op) {
  return [fill = FillOutput(op)](KernelContext& context) {
    return fill.Run(context, context.input(1).data(), context.output(0).mutable_data());
  };
}

// Empty uses this even without `init`, so that it never reveals what other calls left in memory.
absl::StatusOr<Kernel> MakeZeros(const OpContext& op) {
  return [fill = FillOutput(op), zero = ZeroElement(op.output_dtype(0))](KernelContext& context) {
    return fill.Run(context, zero, context.output(0).mutable_data());
  };
}

absl::StatusOr<Kernel> MakeZerosLike(const OpContext& op) {
  if (op.dtype(0) == DType::kVariant) return MakeVariantZeros(op);
  return MakeZeros(op);
}

absl::StatusOr<Kernel> MakeOnesLike(const OpContext& op) {
  std::array<std::byte, sizeof(Complex128)> one = {};
  Visit<PlainTypes>(op.dtype(0), [&]<typename T>() {
    const T value = ConvertElement<T>(1);
    std::memcpy(one.data(), &value, sizeof(T));
  });
  return [fill = FillOutput(op), one](KernelContext& context) {
    return fill.Run(context, one.data(), context.output(0).mutable_data());
  };
}

// Sets element i of the output to start + i * step, rounding each operation to T.
template <typename T, typename Number>
void WriteProgression(Number start, Number step, KernelContext& context) {
  T* values = context.output(0).mutable_data<T>();
  const auto round = [](Number x) { return ConvertElement<Number>(ConvertElement<T>(x)); };
  context.ParallelFor(context.output(0).size(), 2, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      values[i] = ConvertElement<T>(start + round(round(static_cast<Number>(i)) * step));
    }
  });
}

template <typename T>
auto ScalarInput(const KernelContext& context, int input) {
  return ConvertElement<ArithmeticType<T>>(context.input(input).scalar<T>());
}

template <typename T>
absl::Status Range(KernelContext& context) {
  WriteProgression<T>(ScalarInput<T>(context, 0), ScalarInput<T>(context, 2), context);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeRange(const OpContext& op) {
  return Dispatch<RangeTypes>(op.dtype(0), []<typename T>() { return Kernel(Range<T>); });
}

template <typename T>
absl::Status LinSpace(KernelContext& context) {
  const std::span<T> values = context.output(0).mutable_values<T>();
  if (values.size() > 1) {
    const auto start = ScalarInput<T>(context, 0);
    const auto steps = static_cast<decltype(start)>(values.size() - 1);
    WriteProgression<T>(start, (ScalarInput<T>(context, 1) - start) / steps, context);
  }
  // Both ends are exact, and a lone element is the start.
  values.back() = context.input(1).scalar<T>();
  values.front() = context.input(0).scalar<T>();
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeLinSpace(const OpContext& op) {
  return Dispatch<FloatTypes::With<Half, BFloat16>>(
      op.dtype(0), []<typename T>() { return Kernel(LinSpace<T>); });
}

// Views the indices as [outer, inner] and the output as [outer, depth, inner].
struct OneHotParams {
  StridedCopy fill;
  int64_t outer;
  int64_t depth;
  int64_t inner;
};

template <typename Index>
absl::Status OneHot(const OneHotParams& params, KernelContext& context) {
  const auto* indices = context.input(0).data<Index>();
  const Tensor& on = context.input(2);
  const DType dtype = on.dtype();
  const auto width = static_cast<int64_t>(DTypeSize(dtype));
  std::byte* output = context.output(0).mutable_data();
  RETURN_IF_ERROR(params.fill.Run(context, context.input(3).data(), output));
  const auto set_hot = [&](int64_t begin, int64_t end) {
    for (int64_t outer = begin; outer < end; ++outer) {
      for (int64_t inner = 0; inner < params.inner; ++inner) {
        PollInterrupt();
        const auto index = static_cast<int64_t>(indices[outer * params.inner + inner]);
        if (index < 0 || index >= params.depth) continue;
        std::byte* hot = output + ((outer * params.depth + index) * params.inner + inner) * width;
        if (IsPlain(dtype)) {
          CopyBytes(on.data(), hot, width);
        } else {
          InterruptibleCopy(dtype, on.data(), hot, 1);
        }
      }
    }
  };
  if (IsPlain(dtype)) {
    context.ParallelFor(params.outer, 8 * params.inner, set_hot);
  } else {
    RETURN_IF_ERROR(context.RequireMemory(context.input(0).size(), HeapBytes(dtype, on.data(), 1)));
    set_hot(0, params.outer);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeOneHot(const OpContext& op) {
  const Shape& indices = op.shape(0);
  const int64_t given_axis = op.attrs().Int("axis");
  const int axis = given_axis == -1 ? indices.rank() : static_cast<int>(given_axis);
  const OneHotParams params = {.fill = FillOutput(op),
                               .outer = indices.Product(0, axis),
                               .depth = op.output_shape(0)[axis],
                               .inner = indices.Product(axis, indices.rank())};
  return Dispatch<IndexTypes::With<int8_t, uint8_t>>(
      op.dtype(0), [&]<typename Index>() { return MakeKernel(OneHot<Index>, params); });
}

}  // namespace

void AddFillKernels(KernelRegistry& kernels) {
  kernels.Add("Fill", MakeFill);
  kernels.Add("ZerosLike", MakeZerosLike);
  kernels.Add("OnesLike", MakeOnesLike);
  kernels.Add("Empty", MakeZeros);
  kernels.Add("Range", MakeRange);
  kernels.Add("LinSpace", MakeLinSpace);
  kernels.Add("OneHot", MakeOneHot);
}

}  // namespace partita
