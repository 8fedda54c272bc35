// Converts attributes to and from TensorFlow's AttrValue messages.

#ifndef PARTITA_GRAPH_IMPORT_ATTR_PROTO_H_
#define PARTITA_GRAPH_IMPORT_ATTR_PROTO_H_

#include "kernels/framework/attr_value.h"

namespace tensorflow {
class AttrValue;
class FunctionDef;
class NodeDef;
}  // namespace tensorflow

namespace partita {

absl::StatusOr<AttrValue> DecodeAttr(const tensorflow::AttrValue& proto, Allocator& allocator);

// Leaves out TensorFlow's internal attributes, whose names start with an underscore, except for
// `_gradient_op_type`.
absl::StatusOr<Attrs> DecodeNodeAttrs(const tensorflow::NodeDef& node, Allocator& allocator);

absl::Status EncodeAttrs(const Attrs& attrs, tensorflow::NodeDef& node);
absl::Status EncodeAttrs(const Attrs& attrs, tensorflow::FunctionDef& function);

}  // namespace partita

#endif  // PARTITA_GRAPH_IMPORT_ATTR_PROTO_H_
