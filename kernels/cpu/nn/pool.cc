// Kernels for AvgPool, MaxPool, MaxPoolWithArgmax, their V2 and 3D forms, and their gradients.

#include "kernels/cpu/nn/pool.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/cpu/common/element_types.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/nn/channel_order.h"
#include "kernels/cpu/nn/pool_windows.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

void FillWithZeros(Tensor& tensor) {
  InterruptibleClear(tensor.mutable_data(), tensor.byte_size());
}

template <PoolKind kKind>
absl::Status PoolFloats(const PoolGeometry& pool, KernelContext& context) {
  const auto* input = context.input(0).data<float>();
  auto* output = context.output(0).mutable_data<float>();
  const RegionReducer reduce = FindRegionReducer(kKind);
  ForEachRegion(pool, context, ParallelOver::kRows,
                [&](const PoolRegion& region) { reduce(region, input, output); });
  return absl::OkStatus();
}

template <typename T>
absl::Status AvgPool(const PoolGeometry& pool, KernelContext& context) {
  const T* input = context.input(0).data<T>();
  T* output = context.output(0).mutable_data<T>();
  ForEachRegion(pool, context, ParallelOver::kRows, [&](PoolRegion region) {
    const int64_t channels = pool.channels;
    T* sums = output + region.output;
    std::fill_n(sums, channels, T{0});
    region.ForEachPixel([&](int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) sums[c] += input[pixel + c];
    });
    const auto count = static_cast<T>(region.size());
    for (int64_t c = 0; c < channels; ++c) sums[c] /= count;
  });
  return absl::OkStatus();
}

template <typename T>
void SpreadAvgGrad(const PoolGeometry& pool, const KernelContext& context, const Tensor& values,
                   Tensor& output) {
  const T* gradient = values.data<T>();
  T* sums = output.mutable_data<T>();
  FillWithZeros(output);
  ForEachRegion(pool, context, ParallelOver::kImages, [&](PoolRegion region) {
    const int64_t channels = pool.channels;
    const T share = T{1} / static_cast<T>(region.size());
    region.ForEachPixel([&](int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) sums[pixel + c] += share * gradient[region.output + c];
    });
  });
}

template <typename T>
absl::Status AvgPoolGrad(const PoolGeometry& pool, KernelContext& context) {
  if constexpr (std::is_floating_point_v<T>) {
    SpreadAvgGrad<T>(pool, context, context.input(1), context.output(0));
  } else {
    ASSIGN_OR_RETURN(const Tensor gradient,
                     Convert(context.env(), context.input(1), DType::kFloat64));
    ASSIGN_OR_RETURN(Tensor sums, context.Allocate(DType::kFloat64, pool.input_shape));
    SpreadAvgGrad<double>(pool, context, gradient, sums);
    ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), sums, kDTypeOf<T>));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status MaxPool(const PoolGeometry& pool, KernelContext& context) {
  const T* input = context.input(0).data<T>();
  T* output = context.output(0).mutable_data<T>();
  ForEachRegion(pool, context, ParallelOver::kRows, [&](PoolRegion region) {
    const int64_t channels = pool.channels;
    T* largest = output + region.output;
    std::fill_n(largest, channels, std::numeric_limits<T>::lowest());
    region.ForEachPixel([&](int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) largest[c] = std::max(largest[c], input[pixel + c]);
    });
  });
  return absl::OkStatus();
}

template <typename T>
void LocateInRegion(const PoolRegion& region, int64_t channels, const T* input,
                    int64_t* positions) {
  constexpr int64_t kGroup = 64;
  T largest[kGroup];
  for (int64_t group = 0; group < channels; group += kGroup) {
    const int64_t count = std::min(kGroup, channels - group);
    int64_t* found = positions + region.output + group;
    for (int64_t c = 0; c < count; ++c) {
      found[c] = region.first + group + c;
      largest[c] = input[found[c]];
    }
    region.ForEachPixel([&](int64_t pixel) {
      for (int64_t c = 0; c < count; ++c) {
        // This uses arithmetic because a branch here could not be predicted.
        const int64_t position = pixel + group + c;
        found[c] += (position - found[c]) * static_cast<int64_t>(largest[c] < input[position]);
        largest[c] = std::max(largest[c], input[position]);
      }
    });
  }
}

// For each output element, the position in the input of its window's first maximum.
absl::StatusOr<Tensor> LocateMaxima(const PoolGeometry& pool, const KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor positions, context.Allocate(DType::kInt64, pool.output_shape));
  const Tensor& input = context.input(0);
  Visit<RealTypes>(input.dtype(), [&]<typename T>() {
    ForEachRegion(pool, context, ParallelOver::kRows, [&](PoolRegion region) {
      LocateInRegion(region, pool.channels, input.data<T>(), positions.mutable_data<int64_t>());
    });
  });
  return positions;
}

template <typename T>
void AddRangeAt(const Tensor& values, const int64_t* at, IndexRange range, Tensor& sums) {
  for (int64_t i = range.begin; i < range.end; ++i) {
    PollInterrupt();
    sums.mutable_data<T>()[at[i]] += values.data<T>()[i];
  }
}

template <size_t kBytes>
void ReadRangeAt(const std::byte* values, const int64_t* at, IndexRange range, std::byte* output) {
  for (int64_t i = range.begin; i < range.end; ++i)
    std::memcpy(output + i * kBytes, values + at[i] * kBytes, kBytes);
}

// Every position lies in the image that it belongs to, so images are independent.
void AddAtPositions(const PoolGeometry& pool, const KernelContext& context, const Tensor& values,
                    const Tensor& positions, Tensor& sums) {
  FillWithZeros(sums);
  const int64_t image_size = pool.window.output_pixels() * pool.channels;
  const int64_t* at = positions.data<int64_t>();
  auto* add = AddRangeAt<float>;
  Visit<RealTypes>(sums.dtype(), [&]<typename T>() { add = AddRangeAt<WrappingType<T>>; });
  context.ParallelFor(pool.window.batch, 8 * image_size, [&](int64_t begin, int64_t end) {
    add(values, at, {begin * image_size, end * image_size}, sums);
  });
}

void ReadAtPositions(const KernelContext& context, const Tensor& values, const Tensor& positions,
                     Tensor& output) {
  const int64_t* at = positions.data<int64_t>();
  auto* read = ReadRangeAt<1>;
  Visit<RealTypes>(output.dtype(), [&]<typename T>() { read = ReadRangeAt<sizeof(T)>; });
  context.ParallelFor(output.size(), 8, [&](int64_t begin, int64_t end) {
    read(values.data(), at, {begin, end}, output.mutable_data());
  });
}

// In three dimensions, TensorFlow gives a window's whole gradient to every element
// that is close to the maximum.
template <typename T>
absl::Status MaxPoolGradToAllTies(const PoolGeometry& pool, KernelContext& context) {
  constexpr auto kTolerance = static_cast<T>(1e-5);
  const T* input = context.input(0).data<T>();
  T* sums = context.output(0).mutable_data<T>();
  FillWithZeros(context.output(0));
  ForEachRegion(pool, context, ParallelOver::kImages, [&](PoolRegion region) {
    const int64_t channels = pool.channels;
    const T* largest = context.input(1).data<T>() + region.output;
    const T* gradient = context.input(2).data<T>() + region.output;
    region.ForEachPixel([&](int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) {
        const T share = gradient[c];
        sums[pixel + c] += std::abs(input[pixel + c] - largest[c]) < kTolerance ? share : T{0};
      }
    });
  });
  return absl::OkStatus();
}

absl::Status MaxPoolGradGrad(const PoolGeometry& pool, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor positions, LocateMaxima(pool, context));
  ReadAtPositions(context, context.input(2), positions, context.output(0));
  return absl::OkStatus();
}

struct ArgmaxPool {
  int64_t input_image_size() const { return pool.window.input_pixels() * pool.channels; }
  int64_t output_image_size() const { return pool.window.output_pixels() * pool.channels; }

  PoolGeometry pool;
  // Whether an index counts from the first image rather than from its own.
  bool counts_batch;
};

absl::Status MaxPoolWithArgmax(const ArgmaxPool& argmax, KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor positions, LocateMaxima(argmax.pool, context));
  ReadAtPositions(context, context.input(0), positions, context.output(0));
  if (!argmax.counts_batch) {
    const int64_t count = argmax.output_image_size();
    for (int64_t image = 1; image < argmax.pool.window.batch; ++image) {
      PollInterrupt(count);
      const int64_t start = image * argmax.input_image_size();
      for (int64_t& at : positions.mutable_values<int64_t>().subspan(image * count, count)) {
        at -= start;
      }
    }
  }
  ASSIGN_OR_RETURN(context.output(1), Convert(context.env(), positions, context.output_dtype(1)));
  return absl::OkStatus();
}

// Checks the caller's indices and turns them into positions.
absl::StatusOr<Tensor> ReadArgmax(const ArgmaxPool& argmax, const KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor indices, Convert(context.env(), context.input(2), DType::kInt64));
  ASSIGN_OR_RETURN(Tensor positions, context.Allocate(DType::kInt64, indices.shape()));
  const int64_t size = argmax.input_image_size();
  const int64_t count = argmax.output_image_size();
  for (int64_t image = 0; image < argmax.pool.window.batch; ++image) {
    const int64_t least = argmax.counts_batch ? image * size : 0;
    for (int64_t i = image * count; i < (image + 1) * count; ++i) {
      PollInterrupt();
      const int64_t index = indices.data<int64_t>()[i];
      if (index < least || index >= least + size) {
        return InvalidArgument("argmax holds ", index, " for image ", image, ", which is not in [",
                               least, ", ", least + size, ")");
      }
      positions.mutable_data<int64_t>()[i] = image * size + index - least;
    }
  }
  return positions;
}

absl::Status MaxPoolGradWithArgmax(const ArgmaxPool& argmax, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor positions, ReadArgmax(argmax, context));
  AddAtPositions(argmax.pool, context, context.input(1), positions, context.output(0));
  return absl::OkStatus();
}

absl::Status MaxPoolGradGradWithArgmax(const ArgmaxPool& argmax, KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor positions, ReadArgmax(argmax, context));
  ReadAtPositions(context, context.input(1), positions, context.output(0));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakePool(const OpContext& op, absl::StatusOr<PoolFunction> run,
                                ImagePorts images) {
  RETURN_IF_ERROR(run.status());
  ASSIGN_OR_RETURN(const PoolGeometry pool, PoolGeometryOf(op));
  return InChannelOrder(op, pool.window, std::move(images), MakeKernel(*run, pool));
}

absl::StatusOr<Kernel> MakeAvgPool(const OpContext& op) {
  return MakePool(op, FindAvgPool(op.dtype(0)), {.inputs = {0}});
}

absl::StatusOr<Kernel> MakeAvgPoolGrad(const OpContext& op) {
  return MakePool(op, FindAvgPoolGrad(op.dtype(1)), {.inputs = {1}});
}

absl::StatusOr<Kernel> MakeMaxPool(const OpContext& op) {
  return MakePool(op, FindMaxPool(op.dtype(0)), {.inputs = {0}});
}

absl::StatusOr<Kernel> MakeMaxPool3DGrad(const OpContext& op) {
  if (op.dtype(0) != op.dtype(2)) {
    return InvalidArgument("the input is ", op.dtype(0), ", but the gradient is ", op.dtype(2));
  }
  const auto pick = []<typename T>() -> PoolFunction { return MaxPoolGradToAllTies<T>; };
  return MakePool(op, Dispatch<FloatTypes>(op.dtype(0), pick), {.inputs = {0, 1, 2}});
}

template <PoolFunction kRun>
absl::StatusOr<Kernel> MakeMaxPoolGradient(const OpContext& op) {
  return MakePool(op, kRun, {.inputs = {0, 2}});
}

template <absl::Status (*kRun)(const ArgmaxPool&, KernelContext&)>
absl::StatusOr<Kernel> MakeWithArgmax(const OpContext& op) {
  ASSIGN_OR_RETURN(PoolGeometry pool, PoolGeometryOf(op));
  return MakeKernel(kRun, ArgmaxPool{std::move(pool), op.attrs().Bool("include_batch_in_index")});
}

}  // namespace

absl::StatusOr<PoolFunction> FindAvgPool(DType dtype) {
  if (dtype == DType::kFloat32) return &PoolFloats<PoolKind::kMean>;
  return Dispatch<IndexTypes::With<double>>(
      dtype, []<typename T>() -> PoolFunction { return AvgPool<T>; });
}

absl::StatusOr<PoolFunction> FindAvgPoolGrad(DType dtype) {
  return Dispatch<IndexTypes::With<float, double>>(
      dtype, []<typename T>() -> PoolFunction { return AvgPoolGrad<T>; });
}

absl::StatusOr<PoolFunction> FindMaxPool(DType dtype) {
  if (dtype == DType::kFloat32) return &PoolFloats<PoolKind::kMax>;
  return Dispatch<IntegerTypes::With<double>>(
      dtype, []<typename T>() -> PoolFunction { return MaxPool<T>; });
}

absl::Status MaxPoolGrad(const PoolGeometry& pool, KernelContext& context) {
  if (context.input(0).dtype() == DType::kFloat32) {
    const auto* input = context.input(0).data<float>();
    const auto* gradient = context.input(2).data<float>();
    auto* sums = context.output(0).mutable_data<float>();
    context.ParallelFor(context.output(0).size(), 1, [&](int64_t begin, int64_t end) {
      std::fill(sums + begin, sums + end, 0.0F);
    });
    const MaxGradFunction add_gradient = FindMaxGradFunction();
    ForEachRegion(pool, context, ParallelOver::kImages,
                  [&](const PoolRegion& region) { add_gradient(region, input, gradient, sums); });
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Tensor positions, LocateMaxima(pool, context));
  AddAtPositions(pool, context, context.input(2), positions, context.output(0));
  return absl::OkStatus();
}

void AddPoolKernels(KernelRegistry& kernels) {
  const auto add = [&](std::initializer_list<const char*> names, KernelRegistry::Factory factory) {
    for (const char* name : names) kernels.Add(name, ViaFloat(factory));
  };
  add({"AvgPool", "AvgPool3D"}, MakeAvgPool);
  add({"AvgPoolGrad", "AvgPool3DGrad"}, MakeAvgPoolGrad);
  add({"MaxPool", "MaxPoolV2", "MaxPool3D"}, MakeMaxPool);
  add({"MaxPoolGrad", "MaxPoolGradV2"}, MakeMaxPoolGradient<MaxPoolGrad>);
  add({"MaxPool3DGrad"}, MakeMaxPool3DGrad);
  add({"MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad"},
      MakeMaxPoolGradient<MaxPoolGradGrad>);
  add({"MaxPoolWithArgmax"}, MakeWithArgmax<MaxPoolWithArgmax>);
  add({"MaxPoolGradWithArgmax"}, MakeWithArgmax<MaxPoolGradWithArgmax>);
  add({"MaxPoolGradGradWithArgmax"}, MakeWithArgmax<MaxPoolGradGradWithArgmax>);
}

}  // namespace partita
