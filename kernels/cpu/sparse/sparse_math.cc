// Kernels for SparseAdd, the SparseSparse, SparseDenseCwise, SparseTensorDense and SparseReduce
// ops, and SparseSoftmax.

#include <algorithm>
#include <compare>
#include <type_traits>

#include "kernels/cpu/common/element_types.h"
#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/sub_op.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/softmax_rows.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// For each index that either operand has, the number of its entry in each operand, or -1.
struct Union {
  Dims in_a;
  Dims in_b;
};

// Both operands should be in row-major order, and then the result is too.
Union Unite(const SparseIndices& a, const SparseIndices& b) {
  Union both;
  for (int64_t i = 0, j = 0; i < a.size() || j < b.size();) {
    std::strong_ordering order = std::strong_ordering::less;
    if (i == a.size()) {
      order = std::strong_ordering::greater;
    } else if (j < b.size()) {
      order = std::lexicographical_compare_three_way(a[i].begin(), a[i].end(), b[j].begin(),
                                                     b[j].end());
    }
    both.in_a.push_back(std::is_lteq(order) ? i++ : -1);
    both.in_b.push_back(std::is_gteq(order) ? j++ : -1);
  }
  return both;
}

absl::Status RequireSameDims(std::span<const int64_t> a, std::span<const int64_t> b) {
  if (std::ranges::equal(a, b)) return absl::OkStatus();
  return InvalidArgument("the operands have different shapes: ", DimsToString(a), " and ",
                         DimsToString(b));
}

// An index that only one operand has is zero in the other. With a threshold, a result of two
// entries is left out if its magnitude is below that.
absl::Status CombineSparse(const BinaryLoop& combine, KernelContext& context) {
  const SparseIndices a(context.input(0));
  const SparseIndices b(context.input(3));
  RETURN_IF_ERROR(
      RequireSameDims(context.input(2).values<int64_t>(), context.input(5).values<int64_t>()));
  const Union both = Unite(a, b);
  ASSIGN_OR_RETURN(Tensor results, PickRows(context, context.input(1), both.in_a));
  ASSIGN_OR_RETURN(const Tensor others, PickRows(context, context.input(4), both.in_b));
  combine.Run(results.data(), others.data(), results.mutable_data(), results.size());

  const bool has_threshold = context.num_inputs() > 6;
  Tensor threshold;
  Tensor wide_results;
  if (has_threshold) {
    ASSIGN_OR_RETURN(threshold, Convert(context.env(), context.input(6), DType::kFloat64));
    ASSIGN_OR_RETURN(wide_results, Convert(context.env(), results, DType::kComplex128));
    context.output(2) = context.input(2);
  }
  Dims kept;
  Dims indices;
  for (int64_t i = 0; i < results.size(); ++i) {
    const bool may_cancel = has_threshold && both.in_a[i] >= 0 && both.in_b[i] >= 0;
    if (may_cancel && !(std::abs(wide_results.data<Complex128>()[i]) >= threshold.scalar<double>()))
      continue;
    const std::span<const int64_t> index = both.in_a[i] >= 0 ? a[both.in_a[i]] : b[both.in_b[i]];
    indices.insert(indices.end(), index.begin(), index.end());
    kept.push_back(i);
  }
  ASSIGN_OR_RETURN(context.output(1), PickRows(context, results, kept));
  return OutputIndices(context, 0, std::ssize(kept), a.rank(), indices);
}

absl::Status AddGrad(KernelContext& context) {
  const SparseIndices sum(context.input(3));
  for (const int operand : {0, 1}) {
    const Union both = Unite(SparseIndices(context.input(1 + operand)), sum);
    Dims sources;
    for (size_t i = 0; i < both.in_a.size(); ++i) {
      if (both.in_a[i] >= 0) sources.push_back(both.in_b[i]);
    }
    ASSIGN_OR_RETURN(context.output(operand), PickRows(context, context.input(0), sources));
  }
  return absl::OkStatus();
}

absl::Status AddToDense(const BinaryLoop& add, KernelContext& context) {
  const Dims& dims = context.input(3).shape().dims();
  RETURN_IF_ERROR(RequireSameDims(Integers(context.input(2)), dims));
  ASSIGN_OR_RETURN(const Tensor wide, Convert(context.env(), context.input(0), DType::kInt64));
  ASSIGN_OR_RETURN(context.output(0), InterruptibleClone(context.input(3), context.allocator()));
  const SparseIndices indices(wide);
  const RowLayout element(context.input(1), 1);
  for (int64_t entry = 0; entry < indices.size(); ++entry) {
    ASSIGN_OR_RETURN(const int64_t position, Flatten(indices[entry], dims));
    std::byte* sum = element.Of(context.output(0), position);
    add.Run(sum, element.Of(context.input(1), entry), sum, 1);
  }
  return absl::OkStatus();
}

// For each entry of the sparse operand, the element of the dense one that broadcasts to it.
absl::StatusOr<Tensor> DenseAtEntries(const KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::Read(context, 0));
  const Tensor& dense = context.input(3);
  const int64_t added_axes = sparse.indices.rank() - dense.rank();
  const Dims strides = dense.shape().Strides();
  Dims positions(sparse.indices.size(), 0);
  for (int axis = 0; axis < dense.rank(); ++axis) {
    if (added_axes >= 0 && dense.dim(axis) == 1) continue;
    if (added_axes < 0 || dense.dim(axis) != sparse.dims[added_axes + axis]) {
      return InvalidArgument("the dense shape ", dense.shape(),
                             " cannot be broadcast to the sparse shape ",
                             DimsToString(sparse.dims));
    }
    for (int64_t entry = 0; entry < sparse.indices.size(); ++entry)
      positions[entry] += sparse.indices[entry][added_axes + axis] * strides[axis];
  }
  return PickRows(context, dense.Reshaped({dense.size()}), positions);
}

absl::Status CombineValues(const BinaryLoop& combine, KernelContext& context, Tensor others) {
  combine.Run(context.input(1).data(), others.data(), others.mutable_data(), others.size());
  return context.SetOutput(0, std::move(others));
}

absl::Status CombineWithDense(const BinaryLoop& combine, KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor others, DenseAtEntries(context));
  return CombineValues(combine, context, std::move(others));
}

// TensorFlow refuses a divisor of zero here, even for floats.
absl::Status DivideByDense(const BinaryLoop& divide, KernelContext& context) {
  ASSIGN_OR_RETURN(Tensor divisors, DenseAtEntries(context));
  ASSIGN_OR_RETURN(const Tensor wide, Convert(context.env(), divisors, DType::kComplex128));
  if (std::ranges::count(wide.values<Complex128>(), Complex128()) > 0)
    return InvalidArgument("division by zero");
  return CombineValues(divide, context, std::move(divisors));
}

KernelFactory WithLoop(absl::Status (*run)(const BinaryLoop&, KernelContext&),
                       std::string_view loop_op) {
  return [=](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const BinaryLoop loop, BinaryLoop::Find(loop_op, op.dtype(1)));
    return MakeKernel(run, loop);
  };
}

struct Adjoints {
  bool a = false;
  bool b = false;
};

template <typename T>
void AddScaledRow(T scale, const T* __restrict row, T* __restrict sum, int64_t count) {
  PollInterrupt(count);
  for (int64_t i = 0; i < count; ++i) sum[i] += scale * row[i];
}

template <typename T>
absl::Status MatMul(const Adjoints& adjoint, KernelContext& context) {
  const std::span<const int64_t> dims = context.input(2).values<int64_t>();
  const int row_axis = adjoint.a ? 1 : 0;
  const int inner_axis = 1 - row_axis;
  Tensor b = context.input(3);
  if (adjoint.b) {
    const Tensor swap = Tensor::Of<int32_t>({2}, {1, 0});
    ASSIGN_OR_RETURN(const SubOp transpose, SubOp::Bind("ConjugateTranspose", {b, swap}));
    ASSIGN_OR_RETURN(b, transpose.Run(context.env(), b, swap));
  }
  if (dims[inner_axis] != b.dim(0)) {
    return InvalidArgument("cannot multiply a matrix of ", dims[inner_axis], " columns by one of ",
                           b.dim(0), " rows");
  }
  const int64_t rows = dims[row_axis];
  const int64_t cols = b.dim(1);
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, {rows, cols}));
  if (context.output(0).size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor wide, Convert(context.env(), context.input(0), DType::kInt64));
  const SparseIndices indices(wide);
  for (int64_t entry = 0; entry < indices.size(); ++entry)
    RETURN_IF_ERROR(CheckWithin(indices[entry], dims));

  // Each thread takes a range of the product's rows, so the order of additions is fixed.
  ParallelForCoarse(context.runner(), rows, cols * CeilDiv(indices.size(), rows),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t entry = 0; entry < indices.size(); ++entry) {
                        const int64_t row = indices[entry][row_axis];
                        if (row < begin || row >= end) continue;
                        T scale = context.input(1).data<T>()[entry];
                        if constexpr (kIsComplex<T>) scale = adjoint.a ? std::conj(scale) : scale;
                        AddScaledRow(scale, b.data<T>() + indices[entry][inner_axis] * cols,
                                     context.output(0).mutable_data<T>() + row * cols, cols);
                      }
                    });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeMatMul(const OpContext& op) {
  const Adjoints adjoint{.a = op.attrs().Bool("adjoint_a"), .b = op.attrs().Bool("adjoint_b")};
  return Dispatch<FloatOrComplexTypes::With<int32_t, int64_t>>(
      op.dtype(1), [&]<typename T>() { return MakeKernel(MatMul<WrappingType<T>>, adjoint); });
}

struct Reduction {
  std::string_view segment_op;
  bool keeps_dims = false;
};

absl::Status Reduce(const Reduction& reduction, KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::Read(context, 0));
  const int rank = static_cast<int>(sparse.indices.rank());
  std::vector<bool> is_reduced(rank);
  for (const int32_t given : context.input(3).values<int32_t>()) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    is_reduced[axis] = true;
  }
  // Drops the reduced axes of an index or a shape, or puts `filler` there.
  const auto project = [&](std::span<const int64_t> numbers, int64_t filler, Dims& projected) {
    for (int axis = 0; axis < rank; ++axis) {
      if (!is_reduced[axis] || reduction.keeps_dims)
        projected.push_back(is_reduced[axis] ? filler : numbers[axis]);
    }
  };
  Dims dims;
  project(sparse.dims, 1, dims);
  Dims targets;
  for (int64_t entry = 0; entry < sparse.indices.size(); ++entry)
    project(sparse.indices[entry], 0, targets);
  ASSIGN_OR_RETURN(Tensor target_matrix, IntegerVector(context, DType::kInt64, targets));
  target_matrix.Reshape({sparse.indices.size(), std::ssize(dims)});

  const Groups groups = SparseIndices(target_matrix).Group();
  ASSIGN_OR_RETURN(const Tensor ids, IntegerVector(context, DType::kInt64, groups.of_entry));
  const Tensor count = Tensor::Scalar<int64_t>(std::ssize(groups.first_entry));
  ASSIGN_OR_RETURN(const SubOp reduce,
                   SubOp::Bind(reduction.segment_op, {sparse.values, ids, count}));
  ASSIGN_OR_RETURN(Tensor values, reduce.Run(context.env(), sparse.values, ids, count));
  ASSIGN_OR_RETURN(Tensor indices, PickRows(context, target_matrix, groups.first_entry));
  if (context.num_outputs() == 3) {
    context.output(0) = std::move(indices);
    context.output(1) = std::move(values);
    return OutputIntegers(context, 2, dims);
  }
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, dims));
  const RowLayout element(values, 1);
  for (int64_t group = 0; group < values.size(); ++group) {
    ASSIGN_OR_RETURN(const int64_t position, Flatten(SparseIndices(indices)[group], dims));
    element.Copy(values, group, context.output(0), position);
  }
  return absl::OkStatus();
}

KernelFactory Reducing(std::string_view segment_op) {
  return [=](const OpContext& op) {
    return MakeKernel(Reduce,
                      {.segment_op = segment_op, .keeps_dims = op.attrs().Bool("keep_dims")});
  };
}

// As in TensorFlow, the results are in row-major order even if the entries are not.
template <typename T>
absl::Status Softmax(KernelContext& context) {
  RETURN_IF_ERROR(CheckDenseShape(context.input(2).values<int64_t>()));
  const SparseIndices indices(context.input(0));
  const Dims order = indices.SortedOrder();
  const auto row_of = [&](int64_t i) { return indices[order[i]].first(indices.rank() - 1); };
  const SoftmaxRows<T> rows = SoftmaxRows<T>::Find();
  T* out = context.output(0).mutable_data<T>();
  for (int64_t begin = 0, end = 0; begin < indices.size(); begin = end) {
    for (; end < indices.size() && std::ranges::equal(row_of(begin), row_of(end)); ++end)
      out[end] = context.input(1).data<T>()[order[end]];
    rows.softmax(out + begin, out + begin, 1, end - begin);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeSoftmax(const OpContext& op) {
  return Dispatch<FloatTypes>(op.dtype(1), []<typename T>() { return Kernel(Softmax<T>); });
}

}  // namespace

void AddSparseMathKernels(KernelRegistry& kernels) {
  kernels.Add("SparseAdd", WithLoop(CombineSparse, "AddV2"));
  kernels.Add("SparseAddGrad", AddGrad);
  kernels.Add("SparseSparseMaximum", WithLoop(CombineSparse, "Maximum"));
  kernels.Add("SparseSparseMinimum", WithLoop(CombineSparse, "Minimum"));
  kernels.Add("SparseTensorDenseAdd", WithLoop(AddToDense, "AddV2"));
  kernels.Add("SparseDenseCwiseAdd", WithLoop(CombineWithDense, "AddV2"));
  kernels.Add("SparseDenseCwiseMul", WithLoop(CombineWithDense, "Mul"));
  kernels.Add("SparseDenseCwiseDiv", WithLoop(DivideByDense, "Div"));
  kernels.Add("SparseTensorDenseMatMul", ViaFloat(MakeMatMul));
  for (const char* form : {"", "Sparse"}) {
    kernels.Add(absl::StrCat("SparseReduceSum", form), Reducing("UnsortedSegmentSum"));
    kernels.Add(absl::StrCat("SparseReduceMax", form), Reducing("UnsortedSegmentMax"));
  }
  kernels.Add("SparseSoftmax", ViaFloat(MakeSoftmax));
}

}  // namespace partita
