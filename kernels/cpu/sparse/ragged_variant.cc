// Kernels for RaggedTensorToVariant, RaggedTensorFromVariant and the gradient. Loops and tensor
// lists carry ragged tensors as variants.

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/sparse/ragged_tensor.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/sparse/ragged.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

absl::StatusOr<Variant> Encode(const KernelContext& context, const RaggedTensor& ragged,
                               DType splits_dtype) {
  auto value = std::make_shared<RaggedValue>();
  value->items.Append(ragged.values);
  for (const Dims& splits : ragged.splits) {
    ASSIGN_OR_RETURN(value->splits.emplace_back(), IntegerVector(context, splits_dtype, splits));
  }
  return value;
}

absl::StatusOr<const RaggedValue*> AsRagged(const Variant& element, DType dtype) {
  PollInterrupt();
  const auto* value = dynamic_cast<const RaggedValue*>(element.get());
  if (value == nullptr || value->items.size() != 1)
    return InvalidArgument("a variant element does not hold a ragged tensor");
  if (value->items[0].dtype() == dtype) return value;
  return InvalidArgument("a ragged tensor of ", dtype,
                         " is expected, but the variant holds one of ", value->items[0].dtype());
}

absl::StatusOr<RaggedTensor> RaggedRowOf(const KernelContext& context, const RaggedTensor& batch,
                                         int64_t row) {
  const RowLayout layout(batch.values, 1);
  if (batch.ragged_rank() == 0) {
    // A copy, since a view would keep the whole batch alive.
    ASSIGN_OR_RETURN(Tensor values, RowOf(batch.values, row).Clone(context.allocator()));
    return RaggedTensor{.values = std::move(values)};
  }
  RaggedJoiner joiner(context, batch.ragged_rank() - 1, layout.dtype, layout.shape);
  RETURN_IF_ERROR(joiner.Append(batch, batch.splits[0][row], batch.splits[0][row + 1]));
  return std::move(joiner).Finish();
}

absl::Status ToVariant(const bool& is_batched, KernelContext& context) {
  const int ragged_rank = context.num_inputs() - 1;
  ASSIGN_OR_RETURN(
      const RaggedTensor ragged,
      RaggedTensor::Read(context.inputs().first(ragged_rank), context.input(ragged_rank)));
  const DType splits_dtype = context.input(0).dtype();
  RETURN_IF_ERROR(context.AllocateOutput(0, is_batched ? Dims{ragged.num_rows()} : Dims()));
  const std::span<Variant> elements = context.output(0).mutable_values<Variant>();
  RETURN_IF_ERROR(context.RequireMemory(std::ssize(elements),
                                        sizeof(RaggedValue) + (ragged_rank + 1) * sizeof(Tensor)));
  for (int64_t row = 0; row < std::ssize(elements); ++row) {
    PollInterrupt();
    ASSIGN_OR_RETURN(const RaggedTensor part,
                     is_batched ? RaggedRowOf(context, ragged, row) : ragged);
    ASSIGN_OR_RETURN(elements[row], Encode(context, part, splits_dtype));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeToVariant(const OpContext& op) {
  return MakeKernel(ToVariant, op.attrs().Bool("batched_input"));
}

// One element of the input of FromVariant, which must agree with the node's outputs.
absl::StatusOr<RaggedTensor> Decode(const KernelContext& context, const Variant& element,
                                    int ragged_rank) {
  const int result_rank = context.num_outputs() - 1;
  ASSIGN_OR_RETURN(const RaggedValue* value, AsRagged(element, context.output_dtype(result_rank)));
  if (std::ssize(value->splits) != ragged_rank) {
    return InvalidArgument("ragged rank ", ragged_rank, " is expected, but the variant holds ",
                           value->splits.size());
  }
  if (result_rank > 0 && value->items[0].rank() == 0)
    return InvalidArgument("a scalar cannot be a row of a ragged tensor");
  std::vector<const Tensor*> splits;
  for (const Tensor& level : value->splits) {
    if (level.dtype() != context.output_dtype(0)) {
      return InvalidArgument("splits of ", context.output_dtype(0),
                             " are expected, but the variant holds ", level.dtype());
    }
    splits.push_back(&level);
  }
  return RaggedTensor::Read(splits, value->items[0]);
}

absl::Status FromVariant(KernelContext& context) {
  const Tensor& encoded = context.input(0);
  const int result_rank = context.num_outputs() - 1;
  const int part_rank = result_rank == 0 ? 0 : result_rank - encoded.rank();
  if (encoded.rank() == 0) {
    ASSIGN_OR_RETURN(const RaggedTensor only,
                     Decode(context, encoded.scalar<Variant>(), part_rank));
    return OutputRagged(context, {}, only);
  }
  std::vector<RaggedTensor> parts;
  for (const Variant& element : encoded.values<Variant>()) {
    ASSIGN_OR_RETURN(parts.emplace_back(), Decode(context, element, part_rank));
    if (result_rank > 0) continue;
    // With no ragged axis in the result, the parts are stacked: each is one row.
    Tensor& values = parts.back().values;
    ASSIGN_OR_RETURN(const Shape one_row, Shape::Create(Join(Dims{1}, values.shape().dims())));
    values.Reshape(one_row);
  }
  RaggedJoiner joiner(context, part_rank, context.output_dtype(result_rank),
                      parts.empty() ? Shape() : parts[0].values.shape().From(1));
  Dims part_splits = {0};
  for (const RaggedTensor& part : parts) {
    RETURN_IF_ERROR(joiner.Append(part, 0, part.num_rows()));
    part_splits.push_back(part_splits.back() + part.num_rows());
  }
  ASSIGN_OR_RETURN(const RaggedTensor joined, std::move(joiner).Finish());
  if (result_rank == 0) return OutputRagged(context, {}, joined);
  ASSIGN_OR_RETURN(std::vector<Dims> outer, SplitsOfShape(context, encoded.shape()));
  outer.push_back(std::move(part_splits));
  return OutputRagged(context, outer, joined);
}

// Joins the flat values of the elements. An empty element stands for zeros.
absl::Status ToVariantGradient(KernelContext& context) {
  const std::span<const Variant> elements = context.input(0).values<Variant>();
  RETURN_IF_ERROR(AllocateZeroedOutput(context, 0, Integers(context.input(2))));
  Tensor& gradient = context.output(0);
  Dims splits;
  if (context.input(1).rank() > 0) {
    ASSIGN_OR_RETURN(splits, ReadRowSplits(context.input(1)));
  }
  const int64_t row_size = gradient.rank() == 0 ? 1 : gradient.shape().From(1).num_elements();
  const auto count_zeros = [&](size_t i) {
    if (elements.size() == 1) return gradient.size();
    if (splits.size() != elements.size() + 1) return row_size;
    return SaturatingMultiply(splits[i + 1] - splits[i], row_size);
  };
  const size_t width = DTypeSize(gradient.dtype());
  int64_t next = 0;
  int64_t heap_bytes = 0;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] == nullptr) {
      next = SaturatingAdd(next, count_zeros(i));
      continue;
    }
    ASSIGN_OR_RETURN(const RaggedValue* value, AsRagged(elements[i], gradient.dtype()));
    const Tensor& part = value->items[0];
    const int64_t first = std::exchange(next, SaturatingAdd(next, part.size()));
    if (next > gradient.size()) break;
    heap_bytes += HeapBytes(part.dtype(), part.data(), part.size());
    RETURN_IF_ERROR(context.RequireMemory(heap_bytes, 1));
    InterruptibleCopy(part.dtype(), part.data(), gradient.mutable_data() + first * width,
                      part.size());
  }
  if (next == gradient.size()) return absl::OkStatus();
  return InvalidArgument("the gradients do not make up values of shape ", gradient.shape());
}

}  // namespace

void AddRaggedVariantKernels(KernelRegistry& kernels) {
  kernels.Add("RaggedTensorToVariant", MakeToVariant);
  kernels.Add("RaggedTensorFromVariant", FromVariant);
  kernels.Add("RaggedTensorToVariantGradient", ToVariantGradient);
}

}  // namespace partita
