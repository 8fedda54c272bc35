// Kernels for Softmax, LogSoftmax and the two SoftmaxCrossEntropyWithLogits ops.

#include <algorithm>

#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/simd/softmax_rows.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// Even a short row costs a whole vector, and two reductions across its lanes.
template <typename T>
int64_t RowCost(int64_t cols) {
  return SoftmaxRows<T>::kCost * (cols + 32);
}

template <typename T, bool kLog>
absl::Status Softmax(const SoftmaxRows<T>& functions, KernelContext& context) {
  const Tensor& logits = context.input(0);
  T* out = context.output(0).mutable_data<T>();
  const int64_t cols = logits.dim(-1);
  const auto run = kLog ? functions.log_softmax : functions.softmax;
  context.ParallelFor(logits.size() / cols, RowCost<T>(cols), [&](int64_t begin, int64_t end) {
    run(logits.data<T>() + begin * cols, out + begin * cols, end - begin, cols);
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status CrossEntropy(const SoftmaxRows<T>& functions, KernelContext& context) {
  const Shape& shape = context.output(1).shape();
  const int64_t cols = shape[1];
  T* loss = context.output(0).mutable_data<T>();
  T* backprop = context.output(1).mutable_data<T>();
  if (cols == 0) {
    std::fill_n(loss, shape[0], 0);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Tensor logits, BroadcastTensor(context, context.input(0), shape));
  ASSIGN_OR_RETURN(const Tensor labels, BroadcastTensor(context, context.input(1), shape));
  context.ParallelFor(shape[0], RowCost<T>(cols), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = row * cols;
      loss[row] = functions.cross_entropy(logits.data<T>() + first, labels.data<T>() + first,
                                          backprop + first, cols);
    }
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status SparseCrossEntropy(const SoftmaxRows<T>& functions, KernelContext& context) {
  const Tensor& logits = context.input(0);
  const Tensor& labels = context.input(1);
  const int64_t cols = logits.dim(1);
  const auto label_at = [&](int64_t row) -> int64_t {
    if (labels.dtype() == DType::kInt32) return labels.data<int32_t>()[row];
    return labels.data<int64_t>()[row];
  };
  for (int64_t row = 0; row < labels.size(); ++row) {
    PollInterrupt();
    if (const int64_t label = label_at(row); label < 0 || label >= cols) {
      return InvalidArgument("labels[", row, "] = ", label, " is not in [0, ", cols, ")");
    }
  }
  T* loss = context.output(0).mutable_data<T>();
  T* backprop = context.output(1).mutable_data<T>();
  context.ParallelFor(labels.size(), RowCost<T>(cols), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      loss[row] = functions.sparse_cross_entropy(logits.data<T>() + row * cols, label_at(row),
                                                 backprop + row * cols, cols);
    }
  });
  return absl::OkStatus();
}

template <typename T>
using RowKernel = absl::Status (*)(const SoftmaxRows<T>&, KernelContext&);

KernelFactory ForFloats(RowKernel<float> for_float, RowKernel<double> for_double) {
  return ViaFloat([for_float, for_double](const OpContext& op) -> absl::StatusOr<Kernel> {
    if (op.dtype(0) == DType::kFloat64) return MakeKernel(for_double, SoftmaxRows<double>::Find());
    return MakeKernel(for_float, SoftmaxRows<float>::Find());
  });
}

}  // namespace

void AddSoftmaxKernels(KernelRegistry& kernels) {
  kernels.Add("Softmax", ForFloats(Softmax<float, false>, Softmax<double, false>));
  kernels.Add("LogSoftmax", ForFloats(Softmax<float, true>, Softmax<double, true>));
  kernels.Add("SoftmaxCrossEntropyWithLogits",
              ForFloats(CrossEntropy<float>, CrossEntropy<double>));
  kernels.Add("SparseSoftmaxCrossEntropyWithLogits",
              ForFloats(SparseCrossEntropy<float>, SparseCrossEntropy<double>));
}

}  // namespace partita
