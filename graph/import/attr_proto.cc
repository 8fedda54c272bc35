#include "graph/import/attr_proto.h"

#include "compat/graph.pb.h"
#include "formats/tensor/tensor_proto.h"
#include "tensor/errors.h"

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

absl::Status EncodeAll(const Attrs& attrs, google::protobuf::Map<std::string, AttrProto>& protos);

// Strings go in `string_val`, since TensorFlow's Python code does not read them from
// `tensor_content`.
absl::Status Encode(const Tensor& tensor, tensorflow::TensorProto& proto) {
  if (tensor.dtype() == DType::kString) return EncodeTypedTensor(tensor, proto);
  const bool is_empty_variant = tensor.dtype() == DType::kVariant && tensor.size() <= 1 &&
                                (tensor.size() == 0 || tensor.scalar<Variant>() == nullptr);
  if (!is_empty_variant) return EncodeTensor(tensor, proto);
  proto.set_dtype(static_cast<tensorflow::DataType>(tensor.dtype()));
  EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
  return absl::OkStatus();
}

absl::Status Encode(const FunctionRef& function, tensorflow::NameAttrList& proto) {
  proto.set_name(function.name);
  return EncodeAll(function.attrs, *proto.mutable_attr());
}

// A visitor of AttrValue's storage.
class AttrEncoder {
 public:
  explicit AttrEncoder(AttrProto& proto) : proto_(proto) {}
  const absl::Status& status() const { return status_; }

  void operator()(int64_t value) { proto_.set_i(value); }
  void operator()(float value) { proto_.set_f(value); }
  void operator()(bool value) { proto_.set_b(value); }
  void operator()(const std::string& value) { proto_.set_s(value); }
  void operator()(DType value) { proto_.set_type(static_cast<tensorflow::DataType>(value)); }
  void operator()(const PartialShape& value) { EncodePartialShape(value, *proto_.mutable_shape()); }
  void operator()(const Tensor& value) { status_ = Encode(value, *proto_.mutable_tensor()); }
  void operator()(const FunctionRef& value) { status_ = Encode(value, *proto_.mutable_func()); }
  void operator()(const AttrPlaceholder& value) { proto_.set_placeholder(value.name); }
  template <typename T>
  void operator()(const std::vector<T>& values) {
    AttrProto::ListValue& list = *proto_.mutable_list();
    for (const T& value : values) Add(value, list);
  }

 private:
  using List = AttrProto::ListValue;

  static void Add(int64_t value, List& list) { list.add_i(value); }
  static void Add(float value, List& list) { list.add_f(value); }
  static void Add(bool value, List& list) { list.add_b(value); }
  static void Add(const std::string& value, List& list) { list.add_s(value); }
  static void Add(DType value, List& list) {
    list.add_type(static_cast<tensorflow::DataType>(value));
  }
  static void Add(const PartialShape& value, List& list) {
    EncodePartialShape(value, *list.add_shape());
  }
  void Add(const Tensor& value, List& list) { status_.Update(Encode(value, *list.add_tensor())); }
  void Add(const FunctionRef& value, List& list) {
    status_.Update(Encode(value, *list.add_func()));
  }

  AttrProto& proto_;
  absl::Status status_;
};

absl::Status EncodeAll(const Attrs& attrs, google::protobuf::Map<std::string, AttrProto>& protos) {
  for (const auto& [name, value] : attrs.entries()) {
    AttrEncoder encoder(protos[name]);
    std::visit(encoder, value->storage());
    RETURN_IF_ERROR(WithContext(encoder.status(), "attribute '", name, "'"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status EncodeAttrs(const Attrs& attrs, tensorflow::NodeDef& node) {
  return EncodeAll(attrs, *node.mutable_attr());
}

absl::Status EncodeAttrs(const Attrs& attrs, tensorflow::FunctionDef& function) {
  return EncodeAll(attrs, *function.mutable_attr());
}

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
