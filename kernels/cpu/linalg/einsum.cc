// Einsum as one batch of GEMMs. A tensor is copied only if its axes are not already in an order
// that a GEMM can use.

#include "kernels/ops/linalg/einsum.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/common/sub_op.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/gemm/gemm.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

bool Has(const Dims& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

template <typename Predicate>
Dims Select(const Dims& labels, Predicate is_wanted) {
  Dims selected;
  for (const int64_t label : labels) {
    if (is_wanted(label) && !Has(selected, label)) selected.push_back(label);
  }
  return selected;
}

int64_t SizeOf(const Dims& labels, const Dims& sizes) {
  int64_t size = 1;
  for (const int64_t label : labels) size *= sizes[label];
  return size;
}

// A tensor seen with one axis for each of `order`. A label that it repeats is a
// diagonal, and one that it lacks or has at size 1 is broadcast.
StridedView Arrange(const Shape& shape, const Dims& labels, const Dims& order, const Dims& sizes) {
  const Dims strides = shape.Strides();
  StridedView view;
  for (const int64_t label : order) {
    view.dims.push_back(sizes[label]);
    view.strides.push_back(0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (labels[axis] == label && shape[axis] != 1) view.strides.back() += strides[axis];
    }
  }
  return view;
}

// How an input becomes [batch, free, shared], or with `is_swapped` [batch, shared, free].
struct Preparation {
  Shape shape;
  std::optional<StridedCopy> copy;
  // Sums over the labels that neither the other input nor the output has.
  std::optional<SubOp> sum;
  bool is_swapped = false;
};

struct EinsumPlan {
  std::vector<Preparation> inputs;
  std::optional<Gemm> gemm;
  int64_t batch = 1;
  Shape gemm_shape;
  std::optional<StridedCopy> to_output;
};

absl::StatusOr<Tensor> Prepare(const Preparation& preparation, const KernelContext& context,
                               const Tensor& input) {
  Tensor operand = input;
  if (preparation.copy) {
    ASSIGN_OR_RETURN(operand, context.Allocate(input.dtype(), preparation.shape));
    RETURN_IF_ERROR(preparation.copy->Run(context, input.data(), operand.mutable_data()));
  }
  if (!preparation.sum) return operand;
  return preparation.sum->Run(context.env(), operand.Reshaped(preparation.shape),
                              Tensor::Scalar(1));
}

absl::Status Einsum(const EinsumPlan& plan, KernelContext& context) {
  Tensor& output = context.output(0);
  ASSIGN_OR_RETURN(Tensor result, Prepare(plan.inputs[0], context, context.input(0)));
  if (plan.gemm) {
    const Tensor a = std::move(result);
    ASSIGN_OR_RETURN(const Tensor b, Prepare(plan.inputs[1], context, context.input(1)));
    ASSIGN_OR_RETURN(result,
                     plan.to_output ? context.Allocate(output.dtype(), plan.gemm_shape) : output);
    const auto offset = [&](const Tensor& tensor, int64_t matrix) {
      return matrix * (tensor.byte_size() / plan.batch);
    };
    RETURN_IF_ERROR(plan.gemm->RunBatch(context.env(), plan.batch, [&](int64_t i) {
      return Gemm::Operands{.a = a.data() + offset(a, i),
                            .b = b.data() + offset(b, i),
                            .c = result.mutable_data() + offset(result, i)};
    }));
  }
  if (!plan.to_output) return absl::OkStatus();
  // A label that the output repeats fills only a diagonal.
  if (result.size() < output.size()) InterruptibleClear(output.mutable_data(), output.byte_size());
  return plan.to_output->Run(context, result.data(), output.mutable_data());
}

absl::StatusOr<Preparation> PlanInput(const OpContext& op, int input,
                                      const EinsumGeometry& geometry, const Dims& batch,
                                      const Dims& free, const Dims& shared) {
  const Dims& labels = geometry.inputs[input];
  const Dims kept = Join(batch, Join(free, shared));
  const Dims summed = Select(labels, [&](int64_t label) { return !Has(kept, label); });
  Preparation preparation{.shape = {SizeOf(kept, geometry.sizes), SizeOf(summed, geometry.sizes)}};
  const auto lies_as = [&](const Dims& order) {
    return preparation.shape.num_elements() == op.shape(input).num_elements() &&
           Arrange(op.shape(input), labels, order, geometry.sizes).IsContiguous();
  };
  if (const Dims order = Join(kept, summed); !lies_as(order)) {
    preparation.is_swapped =
        summed.empty() && op.num_inputs() == 2 && lies_as(Join(batch, Join(shared, free)));
    if (!preparation.is_swapped)
      preparation.copy =
          StridedCopy::Read(op.dtype(0), Arrange(op.shape(input), labels, order, geometry.sizes));
  }
  if (!summed.empty()) {
    ASSIGN_OR_RETURN(preparation.sum,
                     SubOp::Bind("Sum", {Tensor::MetadataOnly(op.dtype(0), preparation.shape),
                                         Tensor::Scalar(1)}));
  }
  return preparation;
}

absl::StatusOr<Kernel> MakeEinsum(const OpContext& op) {
  ASSIGN_OR_RETURN(const EinsumGeometry geometry, EinsumGeometry::Of(op));
  const Dims& sizes = geometry.sizes;
  const Dims& first = geometry.inputs[0];
  const Dims second = op.num_inputs() == 2 ? geometry.inputs[1] : Dims();
  const Dims batch = Select(geometry.output,
                            [&](int64_t label) { return Has(first, label) && Has(second, label); });
  const Dims shared =
      Select(first, [&](int64_t label) { return Has(second, label) && !Has(batch, label); });
  const auto is_free = [&](int64_t label) {
    return Has(geometry.output, label) && !Has(batch, label);
  };
  const std::array<Dims, 2> free = {Select(first, is_free), Select(second, is_free)};

  EinsumPlan plan{
      .batch = SizeOf(batch, sizes),
      .gemm_shape = {SizeOf(batch, sizes), SizeOf(free[0], sizes), SizeOf(free[1], sizes)}};
  for (int i = 0; i < op.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(plan.inputs.emplace_back(),
                     PlanInput(op, i, geometry, batch, free[i], shared));
  }
  if (op.num_inputs() == 2) {
    ASSIGN_OR_RETURN(plan.gemm,
                     Gemm::Create(op.dtype(0), {.rows = plan.gemm_shape[1],
                                                .depth = SizeOf(shared, sizes),
                                                .columns = plan.gemm_shape[2],
                                                .transpose_a = plan.inputs[0].is_swapped,
                                                .transpose_b = !plan.inputs[1].is_swapped}));
  }
  const StridedView target =
      Arrange(op.output_shape(0), geometry.output, Join(batch, Join(free[0], free[1])), sizes);
  if (!plan.gemm || !target.IsContiguous() ||
      plan.gemm_shape.num_elements() != op.output_shape(0).num_elements()) {
    plan.to_output = StridedCopy::Write(op.dtype(0), target);
  }
  return MakeKernel(Einsum, std::move(plan));
}

}  // namespace

void AddEinsumKernels(KernelRegistry& kernels) { kernels.Add("Einsum", ViaFloat(MakeEinsum)); }

}  // namespace partita
