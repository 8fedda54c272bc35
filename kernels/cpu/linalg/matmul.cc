// MatMul, BatchMatMul and Cross.

#include "kernels/ops/linalg/matmul.h"

#include <algorithm>
#include <utility>

#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/gemm/gemm.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

struct MatMulPlan {
  MatMulGeometry geometry;
  int64_t count;
  Gemm gemm;
};

absl::Status Multiply(const MatMulPlan& plan, const KernelEnv& env, const Tensor& a,
                      const Tensor& b, Tensor& c) {
  if (plan.count == 1) return plan.gemm.Run(env, {a.data(), b.data(), c.mutable_data()});
  const MatMulGeometry& geometry = plan.geometry;
  const GemmShape& shape = geometry.gemm;
  const auto element_size = static_cast<int64_t>(DTypeSize(c.dtype()));
  return plan.gemm.RunBatch(env, plan.count, [&](int64_t index) {
    int64_t a_index = 0;
    int64_t b_index = 0;
    int64_t rest = index;
    for (int axis = static_cast<int>(geometry.batch.size()) - 1; axis >= 0; --axis) {
      const int64_t position = rest % geometry.batch[axis];
      rest /= geometry.batch[axis];
      a_index += position * geometry.a_steps[axis];
      b_index += position * geometry.b_steps[axis];
    }
    return Gemm::Operands{
        .a = a.data() + a_index * shape.rows * shape.depth * element_size,
        .b = b.data() + b_index * shape.depth * shape.columns * element_size,
        .c = c.mutable_data() + index * shape.rows * shape.columns * element_size};
  });
}

absl::Status MatMul(const MatMulPlan& plan, KernelContext& context) {
  return Multiply(plan, context.env(), context.input(0), context.input(1), context.output(0));
}

absl::Status MixedMatMul(const MatMulPlan& plan, KernelContext& context) {
  const DType dtype = context.output_dtype(0);
  ASSIGN_OR_RETURN(const Tensor a, Convert(context.env(), context.input(0), dtype));
  ASSIGN_OR_RETURN(const Tensor b, Convert(context.env(), context.input(1), dtype));
  return Multiply(plan, context.env(), a, b, context.output(0));
}

absl::StatusOr<Kernel> MakeMatMul(const OpContext& op) {
  ASSIGN_OR_RETURN(MatMulGeometry geometry, MatMulGeometryOf(op));
  int64_t count = Shape(geometry.batch).num_elements();
  const bool shares_b = std::ranges::all_of(geometry.b_steps, [](auto step) { return step == 0; });
  if (shares_b && !geometry.gemm.transpose_a) {
    // The matrices of a, one below the other, make one taller GEMM.
    geometry.gemm.rows *= std::exchange(count, 1);
  }
  const DType dtype = op.output_dtype(0);
  ASSIGN_OR_RETURN(Gemm gemm, Gemm::Create(dtype, geometry.gemm));
  const bool is_mixed = op.dtype(0) != dtype || op.dtype(1) != dtype;
  return MakeKernel(is_mixed ? MixedMatMul : MatMul,
                    MatMulPlan{std::move(geometry), count, std::move(gemm)});
}

template <typename T>
absl::Status Cross(KernelContext& context) {
  for (int64_t first = 0; first < context.output(0).size(); first += 3) {
    PollInterrupt();
    const T* a = context.input(0).data<T>() + first;
    const T* b = context.input(1).data<T>() + first;
    T* c = context.output(0).mutable_data<T>() + first;
    c[0] = a[1] * b[2] - a[2] * b[1];
    c[1] = a[2] * b[0] - a[0] * b[2];
    c[2] = a[0] * b[1] - a[1] * b[0];
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeCross(const OpContext& op) {
  return Dispatch<RealTypes>(op.dtype(0), []<typename T>() { return Kernel(Cross<T>); });
}

}  // namespace

void AddMatMulKernels(KernelRegistry& kernels) {
  for (const char* name :
       {"MatMul", "SparseMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}) {
    kernels.Add(name, ViaFloat(MakeMatMul));
  }
  kernels.Add("Cross", ViaFloat(MakeCross));
}

}  // namespace partita
