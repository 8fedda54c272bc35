// Tensors, dtypes and shapes in TensorFlow's messages.

#ifndef PARTITA_FORMATS_TENSOR_TENSOR_PROTO_H_
#define PARTITA_FORMATS_TENSOR_TENSOR_PROTO_H_

#include "tensor/tensor.h"

namespace tensorflow {
class TensorProto;
class TensorShapeProto;
}  // namespace tensorflow

namespace partita {

// Takes a value of TensorFlow's DataType. A reference type, such as DT_FLOAT_REF, gives its base
// type.
absl::StatusOr<DType> DecodeDType(int number);

absl::StatusOr<Shape> DecodeShape(const tensorflow::TensorShapeProto& proto);
absl::StatusOr<PartialShape> DecodePartialShape(const tensorflow::TensorShapeProto& proto);
void EncodeShape(const Shape& shape, tensorflow::TensorShapeProto& proto);
void EncodePartialShape(const PartialShape& shape, tensorflow::TensorShapeProto& proto);

// Decoded resource handles have only their names, and no target yet.
absl::StatusOr<Tensor> DecodeTensor(const tensorflow::TensorProto& proto, Allocator& allocator);
// Fills tensor_content, which may share the tensor's elements. Fails for variants, which exist
// only inside the server.
absl::Status EncodeTensor(const Tensor& tensor, tensorflow::TensorProto& proto);
// Fills the field of the tensor's type, such as float_val, if it has one.
absl::Status EncodeTypedTensor(const Tensor& tensor, tensorflow::TensorProto& proto);

}  // namespace partita

#endif  // PARTITA_FORMATS_TENSOR_TENSOR_PROTO_H_
