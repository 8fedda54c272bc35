// Kernels for ScatterNd, the TensorScatter and ResourceScatterNd ops, and
// ResourceStridedSliceAssign.

#include <optional>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/state/variable.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/array/gather.h"
#include "kernels/ops/array/slice.h"
#include "kernels/resources/variable.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

struct Scatter {
  // Combines an update with the old value. If it is unset, the update replaces that value.
  std::optional<BinaryLoop> combine;
  bool ignores_bad_indices = false;
};

// Where the updates go in a tensor.
struct ScatterOffsets {
  // The number of elements in each update.
  int64_t size = 0;
  // The offset of each update, in elements. It is negative for an update that is skipped.
  std::vector<int64_t> offsets;
};

absl::StatusOr<ScatterOffsets> FindPlaces(const Scatter& scatter, const KernelContext& context,
                                          const Shape& shape, const Tensor& indices,
                                          const Tensor& updates) {
  if (indices.size() == 0 && updates.size() == 0) return ScatterOffsets();
  if (indices.rank() == 0 || shape.rank() == 0)
    return InvalidArgument("neither the indices nor the target may be a scalar");
  // A vector of indices is one index for each update.
  const int64_t depth = indices.rank() > 1 ? indices.dim(-1) : 1;
  if (depth > shape.rank())
    return InvalidArgument("tuples of ", depth, " indices do not fit shape ", shape);
  const Shape batch = indices.shape().Sub(0, std::max(indices.rank() - 1, 1));
  const Shape part = shape.From(static_cast<int>(depth));
  if (const Dims wanted = Join(batch.dims(), part.dims()); updates.shape().dims() != wanted) {
    return InvalidArgument("the updates must have shape ", DimsToString(wanted),
                           ", but have shape ", updates.shape());
  }
  RETURN_IF_ERROR(context.RequireMemory(batch.num_elements(), 8 * sizeof(int64_t)));
  const Dims tuples = InterruptibleIntegers(indices);
  const Dims strides = shape.Strides();
  ScatterOffsets places{.size = part.num_elements(),
                        .offsets = InterruptibleVector<int64_t>(batch.num_elements())};
  for (size_t i = 0; i < places.offsets.size(); ++i) {
    PollInterrupt();
    const std::span<const int64_t> tuple = std::span(tuples).subspan(i * depth, depth);
    bool is_within = true;
    for (int axis = 0; axis < depth; ++axis) {
      is_within &= tuple[axis] >= 0 && tuple[axis] < shape[axis];
      places.offsets[i] += tuple[axis] * strides[axis];
    }
    if (!is_within && !scatter.ignores_bad_indices)
      return InvalidArgument("index ", DimsToString(tuple), " is not within shape ", shape);
    if (!is_within || places.size == 0) places.offsets[i] = -1;
  }
  return places;
}

void Apply(const Scatter& scatter, const ScatterOffsets& places, const Tensor& updates,
           Tensor& target) {
  const size_t width = DTypeSize(target.dtype());
  for (size_t i = 0; i < places.offsets.size(); ++i) {
    PollInterrupt(places.size);
    if (places.offsets[i] < 0) continue;
    std::byte* place = target.mutable_data() + places.offsets[i] * width;
    const std::byte* update = updates.data() + i * places.size * width;
    if (scatter.combine) {
      scatter.combine->Run(place, update, place, places.size);
    } else {
      InterruptibleCopy(target.dtype(), update, place, places.size);
    }
  }
}

absl::Status IntoZeros(const Scatter& scatter, KernelContext& context) {
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, Integers(context.input(2))));
  ASSIGN_OR_RETURN(
      const ScatterOffsets places,
      FindPlaces(scatter, context, context.output(0).shape(), context.input(0), context.input(1)));
  Apply(scatter, places, context.input(1), context.output(0));
  return absl::OkStatus();
}

absl::Status IntoTensor(const Scatter& scatter, KernelContext& context) {
  ASSIGN_OR_RETURN(
      const ScatterOffsets places,
      FindPlaces(scatter, context, context.input(0).shape(), context.input(1), context.input(2)));
  ASSIGN_OR_RETURN(context.output(0), EnsureUnique(context.TakeInput(0), context.allocator()));
  Apply(scatter, places, context.input(2), context.output(0));
  return absl::OkStatus();
}

// Reads and writes only the rows that the updates are in.
absl::Status IntoVariable(const Scatter& scatter, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, variable, context.input(2).dtype()));
  ASSIGN_OR_RETURN(ScatterOffsets places, FindPlaces(scatter, context, variable.shape(),
                                                     context.input(1), context.input(2)));
  if (places.size == 0) return absl::OkStatus();
  const RowLayout layout(variable, 1);
  if (places.size > layout.size())
    return Unimplemented("a variable cannot be updated by tuples of no indices");

  std::vector<int64_t> rows;
  for (const int64_t offset : places.offsets) {
    PollInterrupt();
    if (offset >= 0) rows.push_back(offset / layout.size());
  }
  const DistinctRows distinct(rows);
  auto place = distinct.places.begin();
  for (int64_t& offset : places.offsets) {
    PollInterrupt();
    if (offset >= 0) offset = *place++ * layout.size() + offset % layout.size();
  }
  ASSIGN_OR_RETURN(Tensor values,
                   context.Allocate(variable.dtype(), {std::ssize(distinct.rows), layout.size()}));
  RETURN_IF_ERROR(InterruptibleReadRows(context, handle, distinct.rows, values));
  Apply(scatter, places, context.input(2), values);
  return WriteVariableRows(context.resources(), handle, distinct.rows, values);
}

absl::Status AssignSlice(const SliceSpec& spec, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  const Tensor& part = context.input(4);
  ASSIGN_OR_RETURN(Tensor value, TakeVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, value, part.dtype()));
  ASSIGN_OR_RETURN(const StridedView slice, spec.Resolve(value.shape()));
  ASSIGN_OR_RETURN(const StridedView source, AssignedView(part.shape(), slice));
  ASSIGN_OR_RETURN(value, EnsureUnique(std::move(value), context.allocator()));
  RETURN_IF_ERROR(
      StridedCopy(part.dtype(), source, slice).Run(context, part.data(), value.mutable_data()));
  return AssignVariable(context.resources(), handle, std::move(value));
}

// If `combine_op` is empty, updates replace the old values.
KernelFactory Scattering(absl::Status (*run)(const Scatter&, KernelContext&),
                         std::string_view combine_op) {
  return [=](const OpContext& op) -> absl::StatusOr<Kernel> {
    Scatter scatter;
    ASSIGN_OR_RETURN(scatter.ignores_bad_indices, IgnoresBadIndices(op));
    const DType dtype = op.attrs().Type("T");
    if (!combine_op.empty()) {
      ASSIGN_OR_RETURN(
          scatter.combine,
          BinaryLoop::Find(dtype == DType::kBool && combine_op == "Add" ? "LogicalOr" : combine_op,
                           dtype));
    }
    return MakeKernel(run, scatter);
  };
}

absl::StatusOr<Kernel> MakeAssignSlice(const OpContext& op) {
  ASSIGN_OR_RETURN(SliceSpec spec, SliceSpec::Of(op));
  return MakeKernel(AssignSlice, std::move(spec));
}

}  // namespace

void AddScatterNdKernels(KernelRegistry& kernels) {
  kernels.Add("ScatterNd", Scattering(IntoZeros, "Add"));
  kernels.Add("ScatterNdNonAliasingAdd", Scattering(IntoTensor, "Add"));
  for (const auto& [kind, combine_op] :
       {std::pair("Update", ""), std::pair("Add", "Add"), std::pair("Sub", "Sub"),
        std::pair("Min", "Minimum"), std::pair("Max", "Maximum")}) {
    kernels.Add(absl::StrCat("TensorScatter", kind), Scattering(IntoTensor, combine_op));
    kernels.Add(absl::StrCat("ResourceScatterNd", kind), Scattering(IntoVariable, combine_op));
  }
  kernels.Add("ResourceStridedSliceAssign", MakeAssignSlice);
}

}  // namespace partita
