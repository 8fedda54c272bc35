// Kernels for SerializeSparse, DeserializeSparse and their Many forms.

#include <algorithm>
#include <memory>
#include <vector>

#include "formats/tensor/serialized_tensor.h"
#include "kernels/cpu/common/indices.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/control/tensor_list.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// A sparse tensor has three parts: the indices, the values and the dense shape.
constexpr int kNumParts = 3;

// Stores one part, as a serialised TensorProto in a string or as an Optional in a variant.
absl::Status Pack(const Tensor& part, Tensor& packed, int64_t place) {
  PollInterrupt(part.size());
  if (packed.dtype() == DType::kString) {
    ASSIGN_OR_RETURN(packed.mutable_data<std::string>()[place],
                     SerializeTensor(part, StringLayout::kPacked));
  } else {
    auto holder = std::make_shared<Optional>();
    holder->items.Append(part);
    packed.mutable_data<Variant>()[place] = std::move(holder);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Unpack(const KernelContext& context, int64_t place) {
  const Tensor& packed = context.input(0);
  if (packed.dtype() == DType::kString)
    return ParseSerializedTensor(packed.data<std::string>()[place], context.allocator());
  const auto* holder = dynamic_cast<const Optional*>(packed.data<Variant>()[place].get());
  if (holder != nullptr && holder->items.size() == 1) return holder->items[0];
  return InvalidArgument("a variant element does not hold a part of a sparse tensor");
}

absl::Status Serialize(KernelContext& context) {
  for (int part = 0; part < kNumParts; ++part)
    RETURN_IF_ERROR(Pack(context.input(part), context.output(0), part));
  return absl::OkStatus();
}

absl::Status SerializeRows(KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseTensor whole, SparseTensor::Read(context, 0));
  RETURN_IF_ERROR(whole.indices.RequireAscending());
  const int64_t num_rows = whole.dims[0];
  const int64_t row_rank = whole.indices.rank() - 1;
  RETURN_IF_ERROR(context.AllocateOutput(0, {num_rows, kNumParts}));
  // Even an empty row takes about this much outside the output.
  constexpr int64_t kBytesOfPart = 256;
  RETURN_IF_ERROR(context.RequireMemory(num_rows, kNumParts * kBytesOfPart + 8 * row_rank));
  ASSIGN_OR_RETURN(const Tensor dims, IntegerVector(context, DType::kInt64, whole.dims.subspan(1)));
  for (int64_t row = 0, next = 0; row < num_rows; ++row) {
    Dims entries;
    Dims numbers;
    for (; next < whole.indices.size() && whole.indices[next][0] == row; ++next) {
      entries.push_back(next);
      numbers.insert(numbers.end(), whole.indices[next].begin() + 1, whole.indices[next].end());
    }
    ASSIGN_OR_RETURN(Tensor indices, IntegerVector(context, DType::kInt64, numbers));
    indices.Reshape({std::ssize(entries), row_rank});
    ASSIGN_OR_RETURN(const Tensor values, PickRows(context, whole.values, entries));
    RETURN_IF_ERROR(Pack(indices, context.output(0), row * kNumParts));
    RETURN_IF_ERROR(Pack(values, context.output(0), row * kNumParts + 1));
    RETURN_IF_ERROR(Pack(dims, context.output(0), row * kNumParts + 2));
  }
  return absl::OkStatus();
}

struct Parts {
  Tensor indices;
  Tensor values;
  Tensor dims;
};

absl::StatusOr<Parts> UnpackRow(const KernelContext& context, int64_t row) {
  Parts parts;
  ASSIGN_OR_RETURN(parts.indices, Unpack(context, row * kNumParts));
  ASSIGN_OR_RETURN(parts.values, Unpack(context, row * kNumParts + 1));
  ASSIGN_OR_RETURN(parts.dims, Unpack(context, row * kNumParts + 2));
  if (parts.indices.dtype() != DType::kInt64 || parts.dims.dtype() != DType::kInt64 ||
      parts.values.rank() != 1 || parts.dims.rank() != 1 || parts.dims.size() > Shape::kMaxRank ||
      parts.indices.shape() != Shape{parts.values.size(), parts.dims.size()}) {
    return InvalidArgument("row ", row, " is not the indices, values and shape of a sparse tensor");
  }
  if (parts.values.dtype() == context.output_dtype(1)) return parts;
  return InvalidArgument("row ", row, " has values of ", parts.values.dtype(), ", and not of ",
                         context.output_dtype(1));
}

// The input's leading axes become the result's, and each other axis is as long as in any row.
absl::Status Deserialize(KernelContext& context) {
  const Shape outer = context.input(0).shape().Sub(0, context.input(0).rank() - 1);
  std::vector<Parts> rows;
  Dims inner;
  int64_t total = 0;
  int64_t heap_bytes = 0;
  for (int64_t row = 0; row < outer.num_elements(); ++row) {
    PollInterrupt();
    ASSIGN_OR_RETURN(rows.emplace_back(), UnpackRow(context, row));
    const Dims dims = Integers(rows.back().dims);
    RETURN_IF_ERROR(CheckDenseShape(dims));
    if (row == 0) inner = dims;
    if (dims.size() != inner.size())
      return InvalidArgument("row ", row, " has rank ", dims.size(), ", and not ", inner.size());
    for (size_t axis = 0; axis < dims.size(); ++axis)
      inner[axis] = std::max(inner[axis], dims[axis]);
    const Tensor& values = rows.back().values;
    total += values.size();
    heap_bytes += HeapBytes(values.dtype(), values.data(), values.size());
    RETURN_IF_ERROR(context.RequireMemory(heap_bytes, 1));
  }
  RETURN_IF_ERROR(context.AllocateOutput(0, {total, outer.rank() + std::ssize(inner)}));
  RETURN_IF_ERROR(context.AllocateOutput(1, {total}));
  auto* index = context.output(0).mutable_data<int64_t>();
  std::byte* value = context.output(1).mutable_data();
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const SparseIndices indices(rows[row].indices);
    for (int64_t entry = 0; entry < indices.size(); ++entry) {
      Unflatten(row, outer.dims(), index);
      index = std::ranges::copy(indices[entry], index + outer.rank()).out;
    }
    const Tensor& values = rows[row].values;
    InterruptibleCopy(values.dtype(), values.data(), value, values.size());
    value += values.byte_size();
  }
  return OutputIntegers(context, 2, Join(outer.dims(), inner));
}

}  // namespace

void AddSparseSerialKernels(KernelRegistry& kernels) {
  kernels.Add("SerializeSparse", Serialize);
  kernels.Add("SerializeManySparse", SerializeRows);
  kernels.Add("DeserializeSparse", Deserialize);
  kernels.Add("DeserializeManySparse", Deserialize);
}

}  // namespace partita
