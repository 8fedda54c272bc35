#include "kernels/cpu/linalg/per_matrix.h"

#include <new>
#include <vector>

#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/try_parallel_for.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/broadcast.h"
#include "kernels/framework/strided_view.h"

namespace partita {
namespace {

// The matrices of one input or output.
struct MatrixStack {
  int64_t size() const { return rows * columns; }

  DType dtype = DType::kInvalid;
  int64_t rows = 0;
  int64_t columns = 0;
  // For an input, maps each position of the broadcast batch to the number of its matrix.
  StridedView in_batch;
};

struct Batch {
  MatrixFunction function = nullptr;
  MatrixOptions options;
  Shape shape;
  std::vector<MatrixStack> inputs;
  std::vector<MatrixStack> outputs;
};

MatrixTask TaskAt(const Batch& batch, int64_t position, std::span<const Tensor> inputs,
                  std::span<Tensor> outputs) {
  MatrixTask task{.options = batch.options};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const MatrixStack& stack = batch.inputs[i];
    const int64_t matrix = OffsetOf(stack.in_batch, position);
    task.inputs[i] = {inputs[i].data() + matrix * stack.size() * DTypeSize(stack.dtype), stack.rows,
                      stack.columns};
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const MatrixStack& stack = batch.outputs[i];
    task.outputs[i] = {outputs[i].mutable_data() + position * stack.size() * DTypeSize(stack.dtype),
                       stack.rows, stack.columns};
  }
  return task;
}

absl::Status RunTask(const Batch& batch, const MatrixTask& task) {
  // A step that passes over a whole matrix makes several views.
  constexpr int64_t kViewsPerPass = 8;
  MatrixTask::step_cost = batch.inputs[0].size() / kViewsPerPass;
  try {
    return batch.function(task);
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("no memory to work on a matrix of ", task.inputs[0].rows, " by ",
                             task.inputs[0].columns);
  }
}

absl::Status RunTasks(const Batch& batch, const KernelContext& context,
                      std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  int64_t elements = 0;
  for (const MatrixStack& stack : batch.outputs) elements += stack.size();
  // An empty tensor may hold any number of matrices.
  const int64_t count = elements == 0 ? 0 : batch.shape.num_elements();
  for (const MatrixStack& stack : batch.inputs) elements += stack.size();

  constexpr int64_t kCopies = 8;
  const int64_t threads = std::min<int64_t>(count, context.runner().num_threads());
  const MatrixStack& first = batch.inputs[0];
  RETURN_IF_ERROR(context.RequireMemory(elements, threads * kCopies * DTypeSize(first.dtype)));

  constexpr int64_t kTaskCost = 1000;
  const int64_t work = SaturatingMultiply(elements, 4 * std::min(first.rows, first.columns));
  return TryParallelFor(context.runner(), count, SaturatingAdd(work, kTaskCost), [&](int64_t i) {
    return RunTask(batch, TaskAt(batch, i, inputs, outputs));
  });
}

absl::Status RunBatch(const Batch& batch, KernelContext& context) {
  std::vector<Tensor> inputs(context.num_inputs());
  for (int i = 0; i < context.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(inputs[i], Convert(context.env(), context.input(i), batch.inputs[i].dtype));
  }
  std::vector<Tensor> outputs(context.num_outputs());
  for (int i = 0; i < context.num_outputs(); ++i) {
    const Shape shape = context.output(i).shape();
    context.output(i).Reset();
    ASSIGN_OR_RETURN(outputs[i],
                     InterruptibleZeros(context.allocator(), batch.outputs[i].dtype, shape));
  }
  RETURN_IF_ERROR(RunTasks(batch, context, inputs, outputs));
  for (int i = 0; i < context.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(context.output(i),
                     Convert(context.env(), outputs[i], context.output_dtype(i)));
  }
  return absl::OkStatus();
}

MatrixOptions OptionsOf(const OpContext& op) {
  const auto flag = [&](const char* name) { return op.attrs().Has(name) && op.attrs().Bool(name); };
  const bool is_double = op.dtype(0) == DType::kFloat64 || op.dtype(0) == DType::kComplex128;
  return {.adjoint = flag("adjoint"),
          .lower = flag("lower"),
          .full_matrices = flag("full_matrices"),
          .wants_vectors = flag("compute_v") || flag("compute_uv"),
          .partial_pivoting = flag("partial_pivoting"),
          .perturb_singular = flag("perturb_singular"),
          .epsilon = is_double ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<float>::epsilon()};
}

std::pair<MatrixFunction, DType> ChooseFunction(const MatrixFunctions& functions, DType dtype) {
  if (kComplexTypes.contains(dtype) || functions.float64 == nullptr)
    return {functions.complex128, DType::kComplex128};
  if (dtype == DType::kFloat64 || functions.float32 == nullptr)
    return {functions.float64, DType::kFloat64};
  return {functions.float32, DType::kFloat32};
}

// Describes the matrices that follow the first `batch_rank` axes of `shape`.
MatrixStack StackOf(DType dtype, const Shape& shape, int batch_rank) {
  const int rank = shape.rank() - batch_rank;
  return {.dtype = dtype,
          .rows = rank > 0 ? shape[batch_rank] : 1,
          .columns = rank > 1 ? shape[batch_rank + 1] : 1};
}

absl::StatusOr<Kernel> MakeBatch(const MatrixFunctions& functions, const OpContext& op) {
  const auto [function, dtype] = ChooseFunction(functions, op.dtype(0));
  Batch batch{.function = function, .options = OptionsOf(op)};
  const auto batch_of = [&](int i) { return op.shape(i).Sub(0, std::max(op.rank(i) - 2, 0)); };
  for (int i = 0; i < op.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(batch.shape, BroadcastShapes(batch.shape, batch_of(i)));
  }
  for (int i = 0; i < op.num_inputs(); ++i) {
    batch.inputs.push_back(StackOf(dtype, op.shape(i), batch_of(i).rank()));
    ASSIGN_OR_RETURN(batch.inputs.back().in_batch,
                     StridedView::Broadcast(batch_of(i), batch.shape));
  }
  for (int i = 0; i < op.num_outputs(); ++i) {
    MatrixStack stack = StackOf(dtype, op.output_shape(i), batch.shape.rank());
    if (kIntegerTypes.contains(op.output_dtype(i))) stack.dtype = DType::kInt64;
    if (kComplexTypes.contains(op.output_dtype(i))) stack.dtype = DType::kComplex128;
    // If eigenvectors or singular vectors are not wanted, their output is one scalar for the whole
    // batch.
    if (op.output_shape(i).rank() == 0 && op.output_shape(0).rank() > 0) stack.rows = 0;
    batch.outputs.push_back(stack);
  }
  return MakeKernel(RunBatch, std::move(batch));
}

}  // namespace

KernelFactory PerMatrix(const MatrixFunctions& functions) {
  return [functions](const OpContext& op) { return MakeBatch(functions, op); };
}

}  // namespace partita
