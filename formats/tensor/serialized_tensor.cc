#include "formats/tensor/serialized_tensor.h"

#include <limits>

#include "compat/tensor.pb.h"
#include "formats/io/bounded_parse.h"
#include "formats/tensor/tensor_proto.h"
#include "tensor/errors.h"

namespace partita {

absl::StatusOr<Tensor> ParseSerializedTensor(std::string_view bytes, Allocator& allocator) {
  tensorflow::TensorProto proto;
  RETURN_IF_ERROR(ParseBounded(bytes, proto, "it is not a serialised tensor"));
  return DecodeTensor(proto, allocator);
}

absl::StatusOr<std::string> SerializeTensor(const Tensor& tensor, StringLayout layout) {
  tensorflow::TensorProto proto;
  const bool uses_fields = tensor.dtype() == DType::kString && layout == StringLayout::kFields;
  RETURN_IF_ERROR(uses_fields ? EncodeTypedTensor(tensor, proto) : EncodeTensor(tensor, proto));
  if (proto.ByteSizeLong() > std::numeric_limits<int>::max())
    return InvalidArgument("a serialised tensor must be smaller than 2 GiB");
  return proto.SerializeAsString();
}

}  // namespace partita
