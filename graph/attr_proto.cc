#include "graph/attr_proto.h"

#include "compat/graph.pb.h"
#include "formats/tensor_proto.h"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

using AttrProto = tensorflow::AttrValue;

absl::StatusOr<Attrs> DecodeAttrs(const google::protobuf::Map<std::string, AttrProto>& protos,
                                  Allocator& allocator) {
  Attrs attrs;
  for (const auto& [name, proto] : protos) {
    if (name.starts_with('_') && name != "_gradient_op_type") continue;
    absl::StatusOr<AttrValue> value = DecodeAttr(proto, allocator);
    RETURN_IF_ERROR(WithContext(value.status(), "attribute '", name, "'"));
    attrs.Set(name, *std::move(value));
  }
  return attrs;
}

absl::StatusOr<FunctionRef> DecodeFunction(const tensorflow::NameAttrList& proto,
                                           Allocator& allocator) {
  ASSIGN_OR_RETURN(Attrs attrs, DecodeAttrs(proto.attr(), allocator));
  return FunctionRef{.name = proto.name(), .attrs = std::move(attrs)};
}

template <typename T, typename Field, typename Decoder>
absl::StatusOr<AttrValue> DecodeEach(const Field& field, Decoder decode) {
  std::vector<T> items;
  for (const auto& proto : field) {
    ASSIGN_OR_RETURN(items.emplace_back(), decode(proto));
  }
  return AttrValue(std::move(items));
}

template <typename T, typename Field>
AttrValue CopyEach(const Field& field) {
  return std::vector<T>(field.begin(), field.end());
}

absl::StatusOr<AttrValue> DecodeList(const AttrProto::ListValue& list, Allocator& allocator) {
  if (!list.s().empty()) return CopyEach<std::string>(list.s());
  if (!list.f().empty()) return CopyEach<float>(list.f());
  if (!list.b().empty()) return CopyEach<bool>(list.b());
  if (!list.type().empty()) return DecodeEach<DType>(list.type(), DecodeDType);
  if (!list.shape().empty()) return DecodeEach<PartialShape>(list.shape(), DecodePartialShape);
  if (!list.tensor().empty()) {
    return DecodeEach<Tensor>(list.tensor(),
                              [&](const auto& proto) { return DecodeTensor(proto, allocator); });
  }
  if (!list.func().empty()) {
    return DecodeEach<FunctionRef>(
        list.func(), [&](const auto& proto) { return DecodeFunction(proto, allocator); });
  }
  return CopyEach<int64_t>(list.i());
}

template <typename T>
absl::StatusOr<AttrValue> Wrap(absl::StatusOr<T> value) {
  if (!value.ok()) return value.status();
  return AttrValue(*std::move(value));
}

}  // namespace

absl::StatusOr<AttrValue> DecodeAttr(const AttrProto& proto, Allocator& allocator) {
  switch (proto.value_case()) {
    case AttrProto::kList:
      return DecodeList(proto.list(), allocator);
    case AttrProto::kS:
      return AttrValue(proto.s());
    case AttrProto::kI:
      return AttrValue(proto.i());
    case AttrProto::kF:
      return AttrValue(proto.f());
    case AttrProto::kB:
      return AttrValue(proto.b());
    case AttrProto::kType:
      return Wrap(DecodeDType(proto.type()));
    case AttrProto::kShape:
      return Wrap(DecodePartialShape(proto.shape()));
    case AttrProto::kTensor:
      return Wrap(DecodeTensor(proto.tensor(), allocator));
    case AttrProto::kPlaceholder:
      return AttrValue(AttrPlaceholder{proto.placeholder()});
    case AttrProto::kFunc:
      return Wrap(DecodeFunction(proto.func(), allocator));
    // Old graphs write an empty list this way.
    case AttrProto::VALUE_NOT_SET:
      break;
  }
  return AttrValue::EmptyList(AttrKind::kInts);
}

absl::StatusOr<Attrs> DecodeNodeAttrs(const tensorflow::NodeDef& node, Allocator& allocator) {
  return DecodeAttrs(node.attr(), allocator);
}

}  // namespace partita
