// GPU kernels for Softmax, LogSoftmax and the two SoftmaxCrossEntropyWithLogits ops.

#include <algorithm>

#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/pointwise.h"
#include "kernels/gpu/row_program.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {
namespace {

using Granularity = RowProgram::Granularity;

RowProgram OverRowsOf(const Shape& shape) { return {shape.num_elements() / shape[-1], shape[-1]}; }

absl::Status RunOnAll(const RowProgram::Launch& launch, KernelContext& context) {
  return launch(LauncherOf(context), InputsAndOutputs(context));
}

int LogSoftmax(DType dtype, const RowProgram::Exponentials& parts, RowProgram& program) {
  const int logarithm = program.Compute(dtype, Granularity::kPerRow, "log($0)", {parts.total});
  return program.Compute(dtype, Granularity::kAll, "$0 - $1", {parts.shifted, logarithm});
}

template <bool kLog>
absl::StatusOr<Kernel> MakeSoftmax(const OpContext& op) {
  RowProgram program = OverRowsOf(op.shape(0));
  const auto parts = program.Exponentiate(program.Input(op.dtype(0), Granularity::kAll));
  const int result = kLog ? LogSoftmax(op.dtype(0), parts, program) : program.Softmax(parts);
  ASSIGN_OR_RETURN(RowProgram::Launch launch, program.Finish({result}));
  return MakeKernel(RunOnAll, std::move(launch));
}

absl::StatusOr<Kernel> MakeCrossEntropy(const OpContext& op) {
  if (op.shape(0) != op.shape(1) || op.shape(0).num_elements() == 0) return Declined();
  const DType dtype = op.dtype(0);
  RowProgram program = OverRowsOf(op.shape(0));
  const int logits = program.Input(dtype, Granularity::kAll);
  const int labels = program.Input(dtype, Granularity::kAll);
  const auto parts = program.Exponentiate(logits);
  const int terms = program.Compute(dtype, Granularity::kAll, "$0 * -$1",
                                    {labels, LogSoftmax(dtype, parts, program)});
  const int loss = program.Reduce("Sum", terms);
  const int gradient =
      program.Compute(dtype, Granularity::kAll, "$0 - $1", {program.Softmax(parts), labels});
  ASSIGN_OR_RETURN(RowProgram::Launch launch, program.Finish({loss, gradient}));
  return MakeKernel(RunOnAll, std::move(launch));
}

absl::Status SparseCrossEntropy(const RowProgram::Launch& launch, KernelContext& context) {
  const Tensor& logits = context.input(0);
  const auto is_class = [&](int64_t label) { return label >= 0 && label < logits.dim(1); };
  if (!std::ranges::all_of(Integers(context.input(1)), is_class)) return Declined();
  ASSIGN_OR_RETURN(const Tensor labels, LauncherOf(context).Upload(context.input(1)));
  return launch(LauncherOf(context), {&logits, &labels, &context.output(0), &context.output(1)});
}

absl::StatusOr<Kernel> MakeSparseCrossEntropy(const OpContext& op) {
  const DType dtype = op.dtype(0);
  RowProgram program = OverRowsOf(op.shape(0));
  const int logits = program.Input(dtype, Granularity::kAll);
  const int label = program.Input(op.dtype(1), Granularity::kPerRow);
  const int is_label =
      program.Compute(DType::kBool, Granularity::kAll, "$0 == $1", {program.Column(), label});
  const auto parts = program.Exponentiate(logits);
  const int terms = program.Compute(dtype, Granularity::kAll, "$0 ? -$1 : 0",
                                    {is_label, LogSoftmax(dtype, parts, program)});
  const int loss = program.Reduce("Sum", terms);
  const int gradient =
      program.Compute(dtype, Granularity::kAll, "$0 - $1", {program.Softmax(parts), is_label});
  ASSIGN_OR_RETURN(RowProgram::Launch launch, program.Finish({loss, gradient}));
  return MakeKernel(SparseCrossEntropy, std::move(launch));
}

}  // namespace

void AddSoftmaxKernels(GpuKernels& kernels) {
  kernels.Add({"Softmax"}, {.factory = MakeSoftmax<false>, .dtypes = kFloats});
  kernels.Add({"LogSoftmax"}, {.factory = MakeSoftmax<true>, .dtypes = kFloats});
  kernels.Add({"SoftmaxCrossEntropyWithLogits"}, {.factory = MakeCrossEntropy, .dtypes = kFloats});
  kernels.Add({"SparseSoftmaxCrossEntropyWithLogits"},
              {.factory = MakeSparseCrossEntropy, .dtypes = kFloats, .host_inputs = {"labels"}});
}

}  // namespace partita::gpu
