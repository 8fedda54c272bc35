// MatMul and Einsum, as one batched GEMM of BLAS. A tensor whose axes are not laid out as BLAS
// needs them goes through a dense copy.

#include <algorithm>
#include <limits>
#include <optional>

#include "kernels/framework/op_role.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/source.h"
#include "kernels/gpu/view_copy.h"
#include "kernels/ops/lowered/contraction.h"

namespace partita::gpu {
namespace {

using Stride = int64_t ContractionAxis::*;

// Some libraries map the batch to an axis of the launch grid, which can be no longer than this.
constexpr int64_t kMaxBatch = 65535;

absl::StatusOr<ContractionAxes> AxesOf(const OpContext& op) {
  const Shape& c = op.output_shape(0);
  if (op.num_inputs() != 2 || op.shape(0).num_elements() == 0 || op.shape(1).num_elements() == 0)
    return Declined();
  const OperandStrides strides{op.shape(0).Strides(), op.shape(1).Strides(), c.Strides()};
  if (op.operation().def->role != OpRole::kEinsum) {
    ASSIGN_OR_RETURN(const MatMulGeometry geometry, MatMulGeometryOf(op));
    return MatMulAxes(geometry.gemm, op.shape(0), op.shape(1), c, strides);
  }
  ASSIGN_OR_RETURN(const EinsumGeometry einsum, EinsumGeometry::Of(op));
  // A label that the output repeats leaves zeros beside a diagonal.
  for (const int64_t label : einsum.output) {
    if (std::ranges::count(einsum.output, label) > 1) return Declined();
  }
  return EinsumAxes(einsum, op.shape(0), op.shape(1), strides);
}

int64_t Multiplications(const OpContext& op) {
  int64_t count = 1;
  for (const ContractionAxis& axis : AxesOf(op).value_or(ContractionAxes()))
    count = SaturatingMultiply(count, axis.size);
  return count;
}

struct AxisGroups {
  explicit AxisGroups(ContractionAxes axes) {
    std::ranges::sort(axes, std::greater(),
                      [](const ContractionAxis& axis) { return std::pair(axis.c, axis.a); });
    for (const ContractionAxis& axis : axes) {
      if (axis.size == 1) continue;
      (axis.c == 0 ? depth : axis.b == 0 ? rows : axis.a == 0 ? columns : batch).push_back(axis);
    }
  }

  // Each has its outermost axis first.
  ContractionAxes batch;
  ContractionAxes rows;
  ContractionAxes depth;
  ContractionAxes columns;
};

// The stride of the axes merged into one, or nullopt if they cannot be merged.
std::optional<int64_t> CommonStride(const ContractionAxes& axes, Stride stride) {
  for (size_t i = 1; i < axes.size(); ++i) {
    if (axes[i - 1].*stride != axes[i].*stride * axes[i].size) return std::nullopt;
  }
  return axes.empty() ? 1 : axes.back().*stride;
}

// One of the three tensors, as matrices of `outer` by `inner`.
struct Matrices {
  // BLAS is column-major, so it sees a matrix with dense rows as its transpose.
  StoredMatrices stored;
  bool has_dense_rows = true;
  // Set if BLAS needs a dense copy of this view.
  std::optional<StridedView> view;
};

Matrices Describe(const ContractionAxes& batch, const ContractionAxes& outer,
                  const ContractionAxes& inner, Stride stride, bool may_transpose) {
  const int64_t rows = Volume(outer);
  const int64_t columns = Volume(inner);
  const std::optional<int64_t> matrix_stride =
      batch.empty() ? rows * columns : CommonStride(batch, stride);
  const std::optional<int64_t> row_stride = outer.empty() ? columns : CommonStride(outer, stride);
  const std::optional<int64_t> column_stride = CommonStride(inner, stride);
  if (matrix_stride && row_stride && column_stride) {
    if (*column_stride == 1 && *row_stride >= columns)
      return {.stored = {columns, rows, *row_stride, *matrix_stride}};
    if (may_transpose && *row_stride == 1 && *column_stride >= rows)
      return {.stored = {rows, columns, *column_stride, *matrix_stride}, .has_dense_rows = false};
  }
  StridedView view;
  for (const ContractionAxes* group : {&batch, &outer, &inner}) {
    for (const ContractionAxis& axis : *group) {
      view.dims.push_back(axis.size);
      view.strides.push_back(axis.*stride);
    }
  }
  return {.stored = {columns, rows, columns, rows * columns}, .view = view};
}

struct GemmPlan {
  Thunk thunk;
  std::array<std::optional<ViewCopy>, 2> reads;
  std::optional<ViewCopy> write;
};

absl::Status Multiply(const GemmPlan& plan, KernelContext& context) {
  Launcher& launcher = LauncherOf(context);
  std::array<Tensor, 2> factors = {context.input(0), context.input(1)};
  for (const int i : {0, 1}) {
    if (!plan.reads[i]) continue;
    ASSIGN_OR_RETURN(factors[i], plan.reads[i]->Run(launcher, factors[i]));
  }
  const Tensor& output = context.output(0);
  ASSIGN_OR_RETURN(const Tensor result,
                   plan.write ? context.Allocate(output.dtype(), output.shape()) : output);
  RETURN_IF_ERROR(launcher.Launch(plan.thunk, {&factors[1], &factors[0], &result}));
  return plan.write ? plan.write->Run(launcher, result, output) : absl::OkStatus();
}

absl::StatusOr<Kernel> MakeGemm(const OpContext& op) {
  const DType dtype = op.dtype(0);
  ASSIGN_OR_RETURN(ContractionAxes axes, AxesOf(op));
  if (op.dtype(1) != dtype || op.output_dtype(0) != dtype ||
      Multiplications(op) > Shape::kMaxElements)
    return Declined();
  const auto [batch, rows, depth, columns] = AxisGroups(std::move(axes));
  const Matrices a = Describe(batch, rows, depth, &ContractionAxis::a, /*may_transpose=*/true);
  const Matrices b = Describe(batch, depth, columns, &ContractionAxis::b, /*may_transpose=*/true);
  const Matrices c = Describe(batch, rows, columns, &ContractionAxis::c, /*may_transpose=*/false);
  if (Volume(batch) > kMaxBatch) return Declined();
  for (const StoredMatrices& stored : {a.stored, b.stored, c.stored}) {
    if (std::max(stored.columns, stored.column_stride) > std::numeric_limits<int>::max())
      return Declined();
  }

  // BLAS computes the transpose of c, which is that of b times that of a.
  GemmPlan plan{.thunk = Thunk(LibraryCall(GemmCall{.is_double = dtype == DType::kFloat64,
                                                    .batch = static_cast<int>(Volume(batch)),
                                                    .a = b.stored,
                                                    .b = a.stored,
                                                    .c = c.stored,
                                                    .transposes_a = !b.has_dense_rows,
                                                    .transposes_b = !a.has_dense_rows}))};
  if (a.view) plan.reads[0] = ViewCopy::Read(dtype, *a.view);
  if (b.view) plan.reads[1] = ViewCopy::Read(dtype, *b.view);
  if (c.view) plan.write = ViewCopy::Write(dtype, *c.view);
  return MakeKernel(Multiply, std::move(plan));
}

}  // namespace

void AddGemmKernels(GpuKernels& kernels) {
  kernels.Add({"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"},
              {.factory = MakeGemm, .dtypes = kFloats, .multiplications = Multiplications});
}

}  // namespace partita::gpu
