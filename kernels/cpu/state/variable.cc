// Resource variables: reads, assignments, gathers, scatters, and the state of random generators.

#include "kernels/cpu/state/variable.h"

#include "absl/container/flat_hash_map.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/sub_op.h"
#include "kernels/cpu/random/random_bits.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/random/philox.h"
#include "kernels/ops/random/random.h"
#include "kernels/resources/variable.h"
#include "tensor/interrupt.h"

namespace partita {

absl::Status CheckVariableType(const ResourceHandle& handle, const Tensor& variable, DType dtype) {
  if (variable.dtype() == dtype) return absl::OkStatus();
  return InvalidArgument("variable '", handle.name, "' holds ", variable.dtype(), ", not ", dtype);
}

absl::StatusOr<std::vector<int64_t>> RowsOf(const KernelContext& context, const Tensor& indices,
                                            const Shape& shape) {
  if (shape.rank() == 0) return InvalidArgument("the variable is a scalar, so it has no rows");
  // This also covers the maps that callers build from the rows.
  RETURN_IF_ERROR(context.RequireMemory(indices.size(), 8 * sizeof(int64_t)));
  std::vector<int64_t> rows(indices.size());
  for (int64_t i = 0; i < indices.size(); ++i) {
    PollInterrupt();
    rows[i] =
        indices.dtype() == DType::kInt32 ? indices.data<int32_t>()[i] : indices.data<int64_t>()[i];
  }
  RETURN_IF_ERROR(CheckIndices("index", rows, shape[0]));
  return rows;
}

absl::Status InterruptibleReadRows(const KernelContext& context, const ResourceHandle& handle,
                                   std::span<const int64_t> rows, Tensor& values) {
  constexpr int64_t kRowCost = 32;
  if (values.size() + kRowCost * std::ssize(rows) <= Interrupt::kInterval)
    return ReadVariableRows(context.resources(), handle, rows, values);
  const int64_t row_size = values.size() / std::ssize(rows);
  absl::Status status;
  InterruptibleFor(std::ssize(rows), kRowCost + row_size, [&](int64_t begin, int64_t end) {
    Tensor part = values.View(begin * row_size, {end - begin, row_size});
    if (status.ok())
      status =
          ReadVariableRows(context.resources(), handle, rows.subspan(begin, end - begin), part);
  });
  return status;
}

DistinctRows::DistinctRows(const std::vector<int64_t>& all) {
  absl::flat_hash_map<int64_t, int64_t> place_of;
  place_of.reserve(all.size());
  places.reserve(all.size());
  for (const int64_t row : all) {
    PollInterrupt();
    const auto [entry, is_new] = place_of.emplace(row, rows.size());
    if (is_new) rows.push_back(row);
    places.push_back(entry->second);
  }
}

namespace {

absl::Status CheckSameShape(const ResourceHandle& handle, const Tensor& variable,
                            const Tensor& value) {
  if (variable.shape() == value.shape()) return absl::OkStatus();
  return InvalidArgument("variable '", handle.name, "' has shape ", variable.shape(),
                         ", but the value has shape ", value.shape());
}

// Only anonymous handles are made here, since the compiler turns named ones into constants.
absl::Status NewAnonymous(const std::string& name, KernelContext& context) {
  *context.output(0).mutable_data<ResourceHandle>() = context.resources().NewAnonymous(name);
  return absl::OkStatus();
}

absl::Status Read(KernelContext& context) {
  ASSIGN_OR_RETURN(context.output(0), ReadVariable(context.resources(), HandleOf(context, 0)));
  return CheckVariableType(HandleOf(context, 0), context.output(0), context.output_dtype(0));
}

absl::Status IsInitialized(KernelContext& context) {
  ASSIGN_OR_RETURN(*context.output(0).mutable_data<bool>(),
                   context.resources().Exists(HandleOf(context, 0)));
  return absl::OkStatus();
}

absl::Status VariableShape(KernelContext& context) {
  ASSIGN_OR_RETURN(const Tensor variable,
                   DescribeVariable(context.resources(), HandleOf(context, 0)));
  RETURN_IF_ERROR(context.AllocateOutput(0, {variable.rank()}));
  for (int axis = 0; axis < variable.rank(); ++axis) {
    if (!SetIntegerAt(context.output(0), axis, variable.dim(axis))) {
      return InvalidArgument("shape ", variable.shape(), " does not fit in ",
                             context.output_dtype(0));
    }
  }
  return absl::OkStatus();
}

absl::Status Assign(const bool& validates_shape, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  if (validates_shape) {
    ASSIGN_OR_RETURN(const bool exists, context.resources().Exists(handle));
    if (exists) {
      ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
      RETURN_IF_ERROR(CheckSameShape(handle, variable, context.input(1)));
    }
  }
  return AssignVariable(context.resources(), handle, context.TakeInput(1));
}

// The new value reuses the operand's buffer if the operand is donated, so most updates allocate
// nothing.
absl::Status Update(const SubOp& combine, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  ASSIGN_OR_RETURN(Tensor value, TakeVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, value, context.input(1).dtype()));
  RETURN_IF_ERROR(CheckSameShape(handle, value, context.input(1)));
  ASSIGN_OR_RETURN(value, combine.Run(context.env(), std::move(value), context.TakeInput(1)));
  return AssignVariable(context.resources(), handle, std::move(value));
}

KernelFactory UpdateWith(std::string_view combine_op) {
  return [combine_op](const OpContext& op) -> absl::StatusOr<Kernel> {
    const Tensor operand = Tensor::MetadataOnly(op.dtype(1), op.shape(1));
    ASSIGN_OR_RETURN(SubOp combine, SubOp::Bind(combine_op, {operand, operand}));
    return MakeKernel(Update, std::move(combine));
  };
}

// The variable of a tf.random.Generator holds a counter of two words, then a key.
// Gives that state, and moves the counter past what `delta` samples may use.
absl::Status ReadAndSkip(KernelContext& context) {
  RETURN_IF_ERROR(CheckRandomAlgorithm(context.input(1).scalar<int32_t>()));
  const ResourceHandle& handle = HandleOf(context, 0);
  ASSIGN_OR_RETURN(const Tensor state, ReadVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, state, DType::kInt64));
  if (state.rank() != 1 || state.size() < 3) {
    return InvalidArgument("a generator's state must be a vector of 3 or more, but has shape ",
                           state.shape());
  }
  context.output(0) = state.View(0, {3});
  ASSIGN_OR_RETURN(Tensor next, state.Clone(context.allocator()));
  auto* words = next.mutable_data<uint64_t>();
  const Philox moved = Philox{.counter_low = words[0], .counter_high = words[1]}.After(
      context.input(2).scalar<uint64_t>() * StatefulGenerator::kBlocksPerSample);
  words[0] = moved.counter_low;
  words[1] = moved.counter_high;
  return AssignVariable(context.resources(), handle, std::move(next));
}

absl::Status CountUpTo(const int64_t& limit, KernelContext& context) {
  RETURN_IF_ERROR(Read(context));
  const Tensor& count = context.output(0);
  if (count.rank() != 0)
    return InvalidArgument("a counter must be a scalar, but has shape ", count.shape());
  ASSIGN_OR_RETURN(Tensor next, context.Allocate(count.dtype(), {}));
  if (IntegerAt(count, 0) >= limit || !SetIntegerAt(next, 0, IntegerAt(count, 0) + 1))
    return OutOfRange("the counter has reached its limit of ", limit);
  return AssignVariable(context.resources(), HandleOf(context, 0), std::move(next));
}

// A mutex's lock is an empty variant, since calls are serializable without it.
absl::Status Lock(KernelContext& /*context*/) { return absl::OkStatus(); }

absl::Status Destroy(const bool& may_be_absent, KernelContext& context) {
  const absl::Status status = context.resources().Destroy(HandleOf(context, 0));
  return may_be_absent && absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::Status GatherRows(KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  const Tensor& indices = context.input(1);
  ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, variable, context.output_dtype(0)));
  ASSIGN_OR_RETURN(const std::vector<int64_t> rows, RowsOf(context, indices, variable.shape()));
  RETURN_IF_ERROR(
      context.AllocateOutput(0, Join(indices.shape().dims(), variable.shape().From(1).dims())));
  return InterruptibleReadRows(context, handle, rows, context.output(0));
}

absl::Status GatherInBatches(const int64_t& batch_dims, KernelContext& context) {
  RETURN_IF_ERROR(Read(context));
  const Tensor& indices = context.input(1);
  ASSIGN_OR_RETURN(Tensor axis, context.Allocate(DType::kInt64, {}));
  *axis.mutable_data<int64_t>() = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
  Attrs attrs;
  attrs.Set("batch_dims", batch_dims);
  ASSIGN_OR_RETURN(const SubOp gather,
                   SubOp::Bind("GatherV2", {context.output(0), indices, axis}, attrs));
  ASSIGN_OR_RETURN(context.output(0), gather.Run(context.env(), context.output(0), indices, axis));
  return absl::OkStatus();
}

absl::Status GatherNd(KernelContext& context) {
  RETURN_IF_ERROR(Read(context));
  const Tensor& indices = context.input(1);
  ASSIGN_OR_RETURN(const SubOp gather, SubOp::Bind("GatherNd", {context.output(0), indices}));
  ASSIGN_OR_RETURN(context.output(0), gather.Run(context.env(), context.output(0), indices));
  return absl::OkStatus();
}

// Updates to one row are applied in order. Without a `loop` to combine them, they replace the row.
absl::Status Scatter(const std::optional<BinaryLoop>& loop, KernelContext& context) {
  const ResourceHandle& handle = HandleOf(context, 0);
  const Tensor& indices = context.input(1);
  const Tensor& updates = context.input(2);
  ASSIGN_OR_RETURN(const Tensor variable, DescribeVariable(context.resources(), handle));
  RETURN_IF_ERROR(CheckVariableType(handle, variable, updates.dtype()));
  ASSIGN_OR_RETURN(const std::vector<int64_t> rows, RowsOf(context, indices, variable.shape()));
  const Shape row_shape = variable.shape().From(1);
  const Dims wanted = Join(indices.shape().dims(), row_shape.dims());
  const bool is_scalar = updates.rank() == 0;
  if (!is_scalar && updates.shape().dims() != wanted) {
    return InvalidArgument("the updates must be a scalar or have shape ", DimsToString(wanted),
                           ", but have shape ", updates.shape());
  }

  const DistinctRows distinct(rows);
  const int64_t row_size = row_shape.num_elements();
  const size_t width = DTypeSize(updates.dtype());
  ASSIGN_OR_RETURN(Tensor values,
                   context.Allocate(updates.dtype(), {std::ssize(distinct.rows), row_size}));
  if (loop) {
    if (!rows.empty()) RETURN_IF_ERROR(loop->Check(updates.data(), updates.size()));
    RETURN_IF_ERROR(InterruptibleReadRows(context, handle, distinct.rows, values));
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    PollInterrupt(row_size);
    std::byte* row = values.mutable_data() + distinct.places[i] * row_size * width;
    const std::byte* update = updates.data() + (is_scalar ? 0 : i * row_size * width);
    if (loop) {
      loop->Run({.a = {.data = row},
                 .b = {.data = update, .repeats = is_scalar},
                 .out = row,
                 .cols = row_size});
    } else if (is_scalar) {
      for (int64_t k = 0; k < row_size; ++k)
        InterruptibleCopy(updates.dtype(), update, row + k * width, 1);
    } else {
      InterruptibleCopy(updates.dtype(), update, row, row_size);
    }
  }
  return WriteVariableRows(context.resources(), handle, distinct.rows, values);
}

KernelFactory ScatterWith(std::string_view combine_op) {
  return [combine_op](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const BinaryLoop loop, BinaryLoop::Find(combine_op, op.dtype(2)));
    return MakeKernel(Scatter, loop);
  };
}

absl::StatusOr<Kernel> MakeHandle(const OpContext& op) {
  return MakeKernel(NewAnonymous, op.attrs().String("debug_name"));
}

absl::StatusOr<Kernel> MakeMutex(const OpContext& /*op*/) {
  return MakeKernel(NewAnonymous, "mutex");
}

absl::StatusOr<Kernel> MakeCountUpTo(const OpContext& op) {
  return MakeKernel(CountUpTo, op.attrs().Int("limit"));
}

absl::StatusOr<Kernel> MakeAssign(const OpContext& op) {
  return MakeKernel(Assign, op.attrs().Bool("validate_shape"));
}

absl::StatusOr<Kernel> MakeDestroy(const OpContext& op) {
  return MakeKernel(Destroy, op.attrs().Bool("ignore_lookup_error"));
}

absl::StatusOr<Kernel> MakeGather(const OpContext& op) {
  const int64_t batch_dims = op.attrs().Int("batch_dims");
  return batch_dims == 0 ? Kernel(GatherRows) : MakeKernel(GatherInBatches, batch_dims);
}

absl::StatusOr<Kernel> MakeScatterUpdate(const OpContext& /*op*/) {
  return MakeKernel(Scatter, std::nullopt);
}

}  // namespace

void AddVariableKernels(KernelRegistry& kernels) {
  kernels.Add("VarHandleOp", MakeHandle);
  kernels.Add("ReadVariableOp", Read);
  kernels.Add("VarIsInitializedOp", IsInitialized);
  kernels.Add("VariableShape", VariableShape);
  kernels.Add("AssignVariableOp", MakeAssign);
  kernels.Add("AssignAddVariableOp", UpdateWith("AddV2"));
  kernels.Add("AssignSubVariableOp", UpdateWith("Sub"));
  kernels.Add("DestroyResourceOp", MakeDestroy);
  kernels.Add("RngReadAndSkip", ReadAndSkip);
  kernels.Add("ResourceCountUpTo", MakeCountUpTo);
  kernels.Add("MutexV2", MakeMutex);
  kernels.Add("MutexLock", Lock);
  kernels.Add("ResourceGather", MakeGather);
  kernels.Add("ResourceGatherNd", GatherNd);
  kernels.Add("ResourceScatterUpdate", MakeScatterUpdate);
  kernels.Add("ResourceScatterAdd", ScatterWith("AddV2"));
  kernels.Add("ResourceScatterSub", ScatterWith("Sub"));
  kernels.Add("ResourceScatterMul", ScatterWith("Mul"));
  kernels.Add("ResourceScatterDiv", ScatterWith("Div"));
  kernels.Add("ResourceScatterMin", ScatterWith("Minimum"));
  kernels.Add("ResourceScatterMax", ScatterWith("Maximum"));
}

}  // namespace partita
