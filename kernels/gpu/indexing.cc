// GPU kernels for Gather, ResourceGather, UnsortedSegmentSum and the ResourceScatter ops. Their
// indices are in host memory, where they can be checked without waiting for the GPU.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "kernels/cpu/state/variable.h"
#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/source.h"
#include "kernels/gpu/view_copy.h"
#include "kernels/ops/array/gather.h"
#include "kernels/resources/variable.h"

namespace partita::gpu {
namespace {

// Reads the indices, which are input 1 of every op here. If one is not in [least, limit), the op
// falls back to the CPU, which reports the error.
absl::StatusOr<Dims> IndicesOf(const KernelContext& context, int64_t least, int64_t limit) {
  // This also covers the tables that callers build from the indices.
  RETURN_IF_ERROR(context.RequireMemory(context.input(1).size(), 8 * sizeof(int64_t)));
  Dims indices = Integers(context.input(1));
  const auto is_in_range = [&](int64_t index) { return index >= least && index < limit; };
  if (!std::ranges::all_of(indices, is_in_range)) return Declined();
  return indices;
}

absl::StatusOr<Tensor> UploadNumbers(const KernelContext& context, const Dims& numbers) {
  return LauncherOf(context).Upload(
      Tensor::Of<int64_t>({std::ssize(numbers)}, std::span<const int64_t>(numbers)));
}

Thunk GatherThunk(DType dtype) {
  return KernelThunk(8, absl::StrFormat("Gather<%s>(words);", TypeName(dtype)));
}

absl::Status Gather(const Thunk& thunk, const GatherGeometry& geometry, const Tensor& table,
                    KernelContext& context) {
  ASSIGN_OR_RETURN(const Dims rows, IndicesOf(context, 0, geometry.limit));
  ASSIGN_OR_RETURN(const Tensor indices, UploadNumbers(context, rows));
  const int64_t size = context.output(0).size();
  if (size == 0) return absl::OkStatus();
  return LauncherOf(context).Launch(
      thunk, {&table, &indices, &context.output(0)},
      {size, geometry.outer, geometry.limit, geometry.inner, geometry.picks},
      CeilDiv(size, kMaxThreads));
}

absl::StatusOr<Kernel> MakeGather(const OpContext& op) {
  ASSIGN_OR_RETURN(const GatherGeometry geometry, GatherGeometry::Of(op));
  return [thunk = GatherThunk(op.dtype(0)), geometry](KernelContext& context) {
    return Gather(thunk, geometry, context.input(0), context);
  };
}

// A table that is not on the GPU stays where it is, and only its rows are copied.
absl::Status GatherFromVariable(const Thunk& thunk, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  Launcher& launcher = LauncherOf(context);
  ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
  if (variable.dtype() != context.output_dtype(0) || variable.rank() == 0) return Declined();
  ASSIGN_OR_RETURN(const GatherGeometry geometry,
                   GatherGeometry::Create(variable.shape(), context.input(1).shape(), 0, 0));
  ASSIGN_OR_RETURN(const bool is_here, IsVariableOn(context.resources(), handle, launcher));
  if (is_here) {
    ASSIGN_OR_RETURN(const Tensor table, ReadVariableOn(context.resources(), handle, launcher));
    RETURN_IF_ERROR(context.AllocateOutput(0, geometry.output.dims()));
    return Gather(thunk, geometry, table, context);
  }
  ASSIGN_OR_RETURN(const Dims rows, IndicesOf(context, 0, geometry.limit));
  ASSIGN_OR_RETURN(Tensor values,
                   Tensor::Allocate(context.allocator(), variable.dtype(), geometry.output));
  RETURN_IF_ERROR(ReadVariableRows(context.resources(), handle, rows, values));
  ASSIGN_OR_RETURN(context.output(0), launcher.Upload(values));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeGatherFromVariable(const OpContext& op) {
  if (op.attrs().Int("batch_dims") != 0) return Declined();
  return MakeKernel(GatherFromVariable, GatherThunk(op.output_dtype(0)));
}

Thunk ScatterThunk(std::string_view combine, DType dtype) {
  return KernelThunk(6, absl::StrFormat("Scatter<%s, %s>(words);", combine, TypeName(dtype)));
}

// Negative rows are skipped. With `is_scalar`, one update serves every element.
absl::Status Scatter(const Thunk& thunk, const Dims& rows, const Tensor& updates, bool is_scalar,
                     const Tensor& table, const KernelContext& context) {
  Dims sources(rows.size());
  std::iota(sources.begin(), sources.end(), 0);
  std::ranges::stable_sort(sources, {}, [&](int64_t source) { return rows[source]; });
  Dims targets;
  Dims starts;
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const int64_t row = rows[sources[i]];
    if (row < 0 || (!targets.empty() && targets.back() == row)) continue;
    targets.push_back(row);
    starts.push_back(i);
  }
  starts.push_back(std::ssize(sources));
  const int64_t inner = table.shape().Product(1, table.rank());
  if (targets.empty() || inner == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor schedule,
                   UploadNumbers(context, Join(Join(targets, starts), sources)));
  return LauncherOf(context).Launch(thunk, {&table, &updates, &schedule},
                                    {std::ssize(targets), inner, is_scalar ? 0 : 1},
                                    CeilDiv(std::ssize(targets) * inner, kMaxThreads));
}

absl::StatusOr<Kernel> MakeSegmentSum(const OpContext& op) {
  ASSIGN_OR_RETURN(const int64_t segments, op.IntInput(2));
  const absl::StatusOr<Shape> shape =
      Shape::Create(Join(Dims{segments}, op.shape(0).From(op.rank(1)).dims()));
  if (!shape.ok()) return Declined();
  return [shape = *shape, clear = Pointwise::Zeros(op.dtype(0), *shape),
          add = ScatterThunk("Sum", op.dtype(0))](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Dims rows,
                     IndicesOf(context, std::numeric_limits<int64_t>::min(), shape[0]));
    RETURN_IF_ERROR(context.AllocateOutput(0, shape.dims()));
    RETURN_IF_ERROR(clear.Run(LauncherOf(context), {&context.output(0)}));
    return Scatter(add, rows, context.input(0), /*is_scalar=*/false, context.output(0), context);
  };
}

// Readers may hold the old value, so the rows change in a copy.
absl::Status ScatterIntoVariable(const Thunk& thunk, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  const Tensor& updates = context.input(2);
  ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
  if (variable.dtype() != updates.dtype() || variable.rank() == 0) return Declined();
  const Dims wanted = Join(context.input(1).shape().dims(), variable.shape().From(1).dims());
  if (updates.rank() != 0 && updates.shape().dims() != wanted) return Declined();
  ASSIGN_OR_RETURN(const Dims rows, IndicesOf(context, 0, variable.dim(0)));

  Launcher& launcher = LauncherOf(context);
  ASSIGN_OR_RETURN(const Tensor old, ReadVariableOn(context.resources(), handle, launcher));
  ASSIGN_OR_RETURN(Tensor table,
                   ViewCopy::Read(old.dtype(), StridedView::Of(old.shape())).Run(launcher, old));
  table.Reshape(old.shape());
  RETURN_IF_ERROR(Scatter(thunk, rows, updates, updates.rank() == 0, table, context));
  return AssignVariable(context.resources(), handle, std::move(table));
}

}  // namespace

void AddIndexingKernels(GpuKernels& kernels) {
  kernels.Add({"Gather", "GatherV2"},
              {.factory = MakeGather, .dtypes = kPlainTypes, .host_inputs = {"indices"}});
  kernels.Add(
      {"ResourceGather"},
      {.factory = MakeGatherFromVariable, .dtypes = kPlainTypes, .host_inputs = {"indices"}});
  kernels.Add({"UnsortedSegmentSum", "SegmentSumV2"},
              {.factory = MakeSegmentSum, .dtypes = kNumbers, .host_inputs = {"segment_ids"}});

  const auto add_scatter = [&](std::string_view op, std::string_view combine, DTypeSet dtypes) {
    const auto factory = [combine](const OpContext& bound) -> absl::StatusOr<Kernel> {
      return MakeKernel(ScatterIntoVariable, ScatterThunk(combine, bound.dtype(2)));
    };
    kernels.Add({op}, {.factory = factory,
                       .dtypes = dtypes,
                       .host_inputs = {"indices"},
                       .is_only_by_request = true});
  };
  add_scatter("ResourceScatterUpdate", "Latest", kPlainTypes);
  add_scatter("ResourceScatterAdd", "Sum", kNumbers);
  add_scatter("ResourceScatterSub", "Difference", kNumbers);
  add_scatter("ResourceScatterMul", "Product", kNumbers);
  add_scatter("ResourceScatterDiv", "Quotient", kFloats);
  add_scatter("ResourceScatterMin", "Smallest", kNumbers);
  add_scatter("ResourceScatterMax", "Largest", kNumbers);
}

}  // namespace partita::gpu
