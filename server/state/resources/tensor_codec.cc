#include "server/state/resources/tensor_codec.h"

#include "formats/tensor/tensor_bytes.h"
#include "kernels/ops/control/tensor_list.h"
#include "kernels/ops/sparse/ragged.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The values are part of the stored format.
enum class VariantTag : uint8_t { kEmpty = 0, kList = 1, kOptional = 2, kRagged = 3 };

absl::StatusOr<Dims> ReadDims(RecordReader& in) {
  ASSIGN_OR_RETURN(const uint64_t rank, in.Count());
  Dims dims;
  while (dims.size() < rank) {
    ASSIGN_OR_RETURN(dims.emplace_back(), in.Number());
  }
  return dims;
}

void WriteVariant(const Variant& value, RecordWriter& out) {
  const auto* bag = dynamic_cast<const CompositeVariant*>(value.get());
  if (const auto* list = dynamic_cast<const TensorList*>(bag)) {
    out.Number(static_cast<uint64_t>(VariantTag::kList));
    out.Number(static_cast<uint64_t>(list->element_dtype));
    out.Number(list->element_shape.has_rank() ? 1 : 0);
    WriteDims(list->element_shape.dims(), out);
    out.Number(list->max_size);
  } else if (const auto* ragged = dynamic_cast<const RaggedValue*>(bag)) {
    out.Number(static_cast<uint64_t>(VariantTag::kRagged));
    out.Number(ragged->splits.size());
    for (const Tensor& splits : ragged->splits) WriteTensor(splits, out);
  } else {
    // A dataset gets here only if it was assigned before its container became durable. It is stored
    // as an empty variant.
    bag = dynamic_cast<const Optional*>(bag);
    out.Number(static_cast<uint64_t>(bag == nullptr ? VariantTag::kEmpty : VariantTag::kOptional));
  }
  if (bag == nullptr) return;
  out.Number(bag->items.size());
  for (int64_t i = 0; i < bag->items.size(); ++i) WriteTensor(bag->items[i], out);
}

absl::StatusOr<std::shared_ptr<CompositeVariant>> ReadRaggedSplits(RecordReader& in,
                                                                   Allocator& allocator) {
  auto ragged = std::make_shared<RaggedValue>();
  ASSIGN_OR_RETURN(const uint64_t count, in.Count());
  while (ragged->splits.size() < count) {
    ASSIGN_OR_RETURN(ragged->splits.emplace_back(), ReadTensor(in, allocator));
  }
  return ragged;
}

// Reads all of a variant value that comes before its items.
absl::StatusOr<std::shared_ptr<CompositeVariant>> ReadEmptyBag(uint64_t tag, RecordReader& in,
                                                               Allocator& allocator) {
  if (tag == static_cast<uint64_t>(VariantTag::kRagged)) return ReadRaggedSplits(in, allocator);
  if (tag == static_cast<uint64_t>(VariantTag::kOptional)) return std::make_shared<Optional>();
  if (tag != static_cast<uint64_t>(VariantTag::kList))
    return DataLoss("a variant is of the unknown kind ", tag);
  auto list = std::make_shared<TensorList>();
  ASSIGN_OR_RETURN(list->element_dtype, ReadDType(in));
  ASSIGN_OR_RETURN(const uint64_t has_rank, in.Number());
  ASSIGN_OR_RETURN(const Dims dims, ReadDims(in));
  ASSIGN_OR_RETURN(list->element_shape,
                   has_rank != 0 ? PartialShape::Create(dims) : PartialShape());
  ASSIGN_OR_RETURN(list->max_size, in.Number());
  return list;
}

absl::StatusOr<Variant> ReadVariant(RecordReader& in, Allocator& allocator) {
  ASSIGN_OR_RETURN(const uint64_t tag, in.Number());
  if (tag == static_cast<uint64_t>(VariantTag::kEmpty)) return nullptr;
  ASSIGN_OR_RETURN(std::shared_ptr<CompositeVariant> bag, ReadEmptyBag(tag, in, allocator));
  ASSIGN_OR_RETURN(const uint64_t count, in.Count());
  for (uint64_t i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(Tensor item, ReadTensor(in, allocator));
    RETURN_IF_ERROR(bag->AccountForNesting(item));
    bag->items.Append(std::move(item));
  }
  return bag;
}

absl::Status ReadElement(RecordReader& in, Allocator& allocator, Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) {
    ASSIGN_OR_RETURN(tensor.mutable_data<std::string>()[index], in.String());
  } else if (tensor.dtype() == DType::kResource) {
    ResourceHandle& handle = tensor.mutable_data<ResourceHandle>()[index];
    ASSIGN_OR_RETURN(handle.container, in.String());
    ASSIGN_OR_RETURN(handle.name, in.String());
  } else {
    ASSIGN_OR_RETURN(tensor.mutable_data<Variant>()[index], ReadVariant(in, allocator));
  }
  return absl::OkStatus();
}

}  // namespace

void WriteDims(std::span<const int64_t> dims, RecordWriter& out) {
  out.Number(dims.size());
  for (const int64_t size : dims) out.Number(size);
}

absl::StatusOr<Shape> ReadShape(RecordReader& in) {
  ASSIGN_OR_RETURN(const Dims dims, ReadDims(in));
  return Shape::Create(dims);
}

absl::StatusOr<DType> ReadDType(RecordReader& in) {
  ASSIGN_OR_RETURN(const uint64_t number, in.Number());
  if (number == 0) return DType::kInvalid;
  const std::optional<DType> dtype = DTypeFromNumber(static_cast<int>(number));
  if (!dtype) return DataLoss(number, " is not the number of a dtype");
  return *dtype;
}

void WriteTensor(const Tensor& tensor, RecordWriter& out) {
  out.Number(static_cast<uint64_t>(tensor.dtype()));
  if (!tensor.valid()) return;
  WriteDims(tensor.shape().dims(), out);
  if (IsPlain(tensor.dtype())) {
    out.Bytes(tensor.bytes());
  } else if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.values<std::string>()) out.String(text);
  } else if (tensor.dtype() == DType::kResource) {
    for (const ResourceHandle& handle : tensor.values<ResourceHandle>()) {
      out.String(handle.container);
      out.String(handle.container.empty() && handle.target != nullptr ? "" : handle.name);
    }
  } else {
    for (const Variant& value : tensor.values<Variant>()) WriteVariant(value, out);
  }
}

absl::StatusOr<Tensor> ReadTensor(RecordReader& in, Allocator& allocator) {
  ASSIGN_OR_RETURN(const DType dtype, ReadDType(in));
  if (dtype == DType::kInvalid) return Tensor();
  ASSIGN_OR_RETURN(const Shape shape, ReadShape(in));
  if (std::cmp_greater(shape.num_elements(), in.remaining())) return DataLoss("it ends too early");
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, dtype, shape));
  if (IsPlain(dtype)) {
    RETURN_IF_ERROR(in.Bytes({tensor.mutable_data<char>(), tensor.byte_size()}));
    NormalizeBools(tensor);
    return tensor;
  }
  for (int64_t i = 0; i < tensor.size(); ++i)
    RETURN_IF_ERROR(ReadElement(in, allocator, tensor, i));
  return tensor;
}

}  // namespace partita
