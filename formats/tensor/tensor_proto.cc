#include "formats/tensor/tensor_proto.h"

#include "compat/tensor.pb.h"
#include "formats/tensor/tensor_bytes.h"
#include "formats/tensor/tensor_cord.h"
#include "tensor/errors.h"
#include "tensor/quantized.h"

namespace partita {
namespace {

using tensorflow::ResourceHandleProto;
using tensorflow::TensorProto;

constexpr int kReferenceTypeOffset = 100;

Dims Sizes(const tensorflow::TensorShapeProto& proto) {
  Dims dims;
  for (const auto& dim : proto.dim()) dims.push_back(dim.size());
  return dims;
}

// Copies as many whole elements as both sides have, and returns how many.
template <typename Stored, typename Field>
int64_t CopyValues(const Field& field, Tensor& tensor) {
  const auto per_element = static_cast<int64_t>(DTypeSize(tensor.dtype()) / sizeof(Stored));
  const int64_t count = std::min(static_cast<int64_t>(field.size()) / per_element, tensor.size());
  std::copy_n(field.begin(), count * per_element, tensor.mutable_data<Stored>());
  return count;
}

int64_t CopyTypedValues(const TensorProto& proto, Tensor& tensor) {
  switch (Unquantized(tensor.dtype())) {
    case DType::kFloat16:
    case DType::kBFloat16:
      return CopyValues<uint16_t>(proto.half_val(), tensor);
    case DType::kFloat32:
      return CopyValues<float>(proto.float_val(), tensor);
    case DType::kFloat64:
      return CopyValues<double>(proto.double_val(), tensor);
    case DType::kInt8:
    case DType::kUInt8:
    case DType::kInt4:
    case DType::kUInt4:
      return CopyValues<uint8_t>(proto.int_val(), tensor);
    case DType::kFloat8E5M2:
    case DType::kFloat8E4M3:
      return CopyValues<char>(proto.float8_val(), tensor);
    case DType::kInt16:
    case DType::kUInt16:
      return CopyValues<uint16_t>(proto.int_val(), tensor);
    case DType::kInt32:
      return CopyValues<int32_t>(proto.int_val(), tensor);
    case DType::kInt64:
      return CopyValues<int64_t>(proto.int64_val(), tensor);
    case DType::kUInt32:
      return CopyValues<uint32_t>(proto.uint32_val(), tensor);
    case DType::kUInt64:
      return CopyValues<uint64_t>(proto.uint64_val(), tensor);
    case DType::kComplex64:
      return CopyValues<float>(proto.scomplex_val(), tensor);
    case DType::kComplex128:
      return CopyValues<double>(proto.dcomplex_val(), tensor);
    case DType::kBool:
      return CopyValues<bool>(proto.bool_val(), tensor);
    case DType::kString:
      return CopyValues<std::string>(proto.string_val(), tensor);
    default:
      return 0;
  }
}

template <typename Stored, typename Field>
bool AddValues(const Tensor& tensor, Field* field) {
  const auto* first = tensor.data<Stored>();
  const size_t count = tensor.byte_size() / sizeof(Stored);
  field->Add(first, first + count);
  return true;
}

bool AddTypedValues(const Tensor& tensor, TensorProto& proto) {
  switch (tensor.dtype()) {
    case DType::kFloat16:
    case DType::kBFloat16:
      return AddValues<uint16_t>(tensor, proto.mutable_half_val());
    case DType::kFloat32:
      return AddValues<float>(tensor, proto.mutable_float_val());
    case DType::kFloat64:
      return AddValues<double>(tensor, proto.mutable_double_val());
    case DType::kInt8:
      return AddValues<int8_t>(tensor, proto.mutable_int_val());
    case DType::kUInt8:
      return AddValues<uint8_t>(tensor, proto.mutable_int_val());
    case DType::kInt16:
      return AddValues<int16_t>(tensor, proto.mutable_int_val());
    case DType::kUInt16:
      return AddValues<uint16_t>(tensor, proto.mutable_int_val());
    case DType::kInt32:
      return AddValues<int32_t>(tensor, proto.mutable_int_val());
    case DType::kInt64:
      return AddValues<int64_t>(tensor, proto.mutable_int64_val());
    case DType::kUInt32:
      return AddValues<uint32_t>(tensor, proto.mutable_uint32_val());
    case DType::kUInt64:
      return AddValues<uint64_t>(tensor, proto.mutable_uint64_val());
    case DType::kComplex64:
      return AddValues<float>(tensor, proto.mutable_scomplex_val());
    case DType::kComplex128:
      return AddValues<double>(tensor, proto.mutable_dcomplex_val());
    case DType::kBool:
      return AddValues<bool>(tensor, proto.mutable_bool_val());
    case DType::kString:
      return AddValues<std::string>(tensor, proto.mutable_string_val());
    default:
      return false;
  }
}

absl::StatusOr<Tensor> DecodeHandles(const TensorProto& proto, const Shape& shape,
                                     Allocator& allocator) {
  google::protobuf::RepeatedPtrField<ResourceHandleProto> handles = proto.resource_handle_val();
  if (!proto.tensor_content().empty()) {
    ASSIGN_OR_RETURN(const Tensor encoded,
                     TensorFromCord(allocator, DType::kString, shape, proto.tensor_content()));
    handles.Clear();
    for (const std::string& bytes : encoded.values<std::string>()) {
      if (!handles.Add()->ParseFromString(bytes))
        return InvalidArgument("a resource handle is malformed");
    }
  }
  if (handles.size() > shape.num_elements()) {
    return InvalidArgument(handles.size(), " resource handles do not fit in shape ", shape);
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, DType::kResource, shape));
  for (int i = 0; i < handles.size(); ++i) {
    tensor.mutable_data<ResourceHandle>()[i] = {.container = handles[i].container(),
                                                .name = handles[i].name()};
  }
  return tensor;
}

absl::StatusOr<absl::Cord> EncodeHandles(const Tensor& tensor) {
  ASSIGN_OR_RETURN(Tensor encoded,
                   Tensor::Allocate(HostAllocator::Default(), DType::kString, tensor.shape()));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    ResourceHandleProto handle;
    handle.set_container(tensor.data<ResourceHandle>()[i].container);
    handle.set_name(tensor.data<ResourceHandle>()[i].name);
    encoded.mutable_data<std::string>()[i] = handle.SerializeAsString();
  }
  return TensorToCord(encoded);
}

}  // namespace

absl::StatusOr<DType> DecodeDType(int number) {
  if (number > kReferenceTypeOffset) number -= kReferenceTypeOffset;
  if (const std::optional<DType> dtype = DTypeFromNumber(number)) return *dtype;
  if (number == tensorflow::DT_INVALID || !tensorflow::DataType_IsValid(number)) {
    return InvalidArgument(number, " is not the number of a dtype");
  }
  return Unimplemented("dtype ", tensorflow::DataType_Name(number), " is not supported");
}

absl::StatusOr<Shape> DecodeShape(const tensorflow::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return InvalidArgument("a tensor's shape must have a known rank");
  return Shape::Create(Sizes(proto));
}

absl::StatusOr<PartialShape> DecodePartialShape(const tensorflow::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return PartialShape();
  return PartialShape::Create(Sizes(proto));
}

void EncodeShape(const Shape& shape, tensorflow::TensorShapeProto& proto) {
  for (const int64_t size : shape.dims()) proto.add_dim()->set_size(size);
}

void EncodePartialShape(const PartialShape& shape, tensorflow::TensorShapeProto& proto) {
  proto.set_unknown_rank(!shape.has_rank());
  for (const int64_t size : shape.dims()) proto.add_dim()->set_size(size);
}

absl::StatusOr<Tensor> DecodeTensor(const TensorProto& proto, Allocator& allocator) {
  ASSIGN_OR_RETURN(const DType dtype, DecodeDType(proto.dtype()));
  ASSIGN_OR_RETURN(const Shape shape, DecodeShape(proto.tensor_shape()));
  if (dtype == DType::kResource) return DecodeHandles(proto, shape, allocator);
  if (dtype == DType::kVariant &&
      (proto.variant_val_size() > 0 || !proto.tensor_content().empty())) {
    return Unimplemented("variant values cannot be sent to the server");
  }
  if (!proto.tensor_content().empty())
    return TensorFromCord(allocator, dtype, shape, proto.tensor_content());
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(allocator, dtype, shape));
  RETURN_IF_ERROR(RepeatLastElement(tensor, CopyTypedValues(proto, tensor), allocator));
  return tensor;
}

absl::Status EncodeTypedTensor(const Tensor& tensor, TensorProto& proto) {
  if (!AddTypedValues(tensor, proto)) return EncodeTensor(tensor, proto);
  proto.set_dtype(static_cast<tensorflow::DataType>(tensor.dtype()));
  EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
  return absl::OkStatus();
}

absl::Status EncodeTensor(const Tensor& tensor, TensorProto& proto) {
  if (tensor.dtype() == DType::kVariant)
    return Unimplemented("variant values, such as tensor lists, cannot be fetched");
  proto.set_dtype(static_cast<tensorflow::DataType>(tensor.dtype()));
  EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
  const bool is_handle = tensor.dtype() == DType::kResource;
  ASSIGN_OR_RETURN(const absl::Cord content,
                   is_handle ? EncodeHandles(tensor) : TensorToCord(tensor));
  proto.set_tensor_content(content);
  return absl::OkStatus();
}

}  // namespace partita
