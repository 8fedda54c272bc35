#include "graph/ir/formula.h"

#include "kernels/framework/attr_value.h"
#include "tensor/dispatch.h"

namespace partita::formula {
namespace {

std::shared_ptr<const AttrValue> Share(AttrValue value) {
  return std::make_shared<const AttrValue>(std::move(value));
}

Expr ScalarOf(GraphBuilder& builder, DType dtype, double value) {
  const absl::StatusOr<Tensor> tensor = Dispatch<PlainTypes>(
      dtype, [&]<typename T>() { return Tensor::Scalar(ConvertElement<T>(value)); });
  builder.Fail(tensor.status());
  return builder.AddConstant(tensor.value_or(Tensor()));
}

}  // namespace

Attr::Attr(std::string_view name, bool value) : name(name), value(Share(value)) {}
Attr::Attr(std::string_view name, int64_t value) : name(name), value(Share(value)) {}
Attr::Attr(std::string_view name, DType value) : name(name), value(Share(value)) {}
Attr::Attr(std::string_view name, std::string value) : name(name), value(Share(std::move(value))) {}
Attr::Attr(std::string_view name, PartialShape value)
    : name(name), value(Share(std::move(value))) {}

Attrs MakeAttrs(std::initializer_list<Attr> attrs) {
  Attrs result;
  for (const Attr& attr : attrs) result.Set(attr.name, attr.value);
  return result;
}

Expr Op(std::string_view op, std::initializer_list<Expr> inputs,
        std::initializer_list<Attr> attrs) {
  return OpWith(MakeAttrs(attrs), op, inputs);
}

Expr OpWith(const Attrs& attrs, std::string_view op, std::initializer_list<Expr> inputs) {
  return inputs.begin()->builder().Add(op, {inputs.begin(), inputs.size()}, attrs)[0];
}

Expr Scalar(Expr beside, double value) { return ScalarOf(beside.builder(), beside.dtype(), value); }

Expr Int(Expr beside, int32_t value) { return beside.builder().AddConstant(Tensor::Scalar(value)); }

Expr Ints(Expr beside, std::initializer_list<int32_t> values) {
  return beside.builder().AddConstant(Tensor::Of<int32_t>({std::ssize(values)}, values));
}

Expr operator-(Expr x) { return Op("Neg", {x}); }
Expr operator+(Expr x, Expr y) { return Op("AddV2", {x, y}); }
Expr operator-(Expr x, Expr y) { return Op("Sub", {x, y}); }
Expr operator*(Expr x, Expr y) { return Op("Mul", {x, y}); }
Expr operator/(Expr x, Expr y) { return Op("RealDiv", {x, y}); }
Expr operator+(Expr x, double y) { return x + Scalar(x, y); }
Expr operator-(double x, Expr y) { return Scalar(y, x) - y; }
Expr operator*(double x, Expr y) { return Scalar(y, x) * y; }

Expr Cast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x : Op("Cast", {x}, {{"DstT", dtype}});
}

Expr Conj(Expr x) { return kComplexTypes.contains(x.dtype()) ? Op("Conj", {x}) : x; }

Expr Select(Expr condition, Expr then, Expr otherwise) {
  return Op("SelectV2", {condition, then, otherwise});
}

Expr Reshape(Expr x, Expr shape) { return Op("Reshape", {x, shape}); }

Expr Sum(Expr x, Expr axes, bool keep_dims) {
  return Op("Sum", {x, axes}, {{"keep_dims", keep_dims}});
}

Expr Pack(const Exprs& values, int64_t axis) {
  return values[0].builder().Add("Pack", values, MakeAttrs({{"axis", axis}}))[0];
}

Expr Zeros(Expr like, DType dtype) {
  if (!IsPlain(dtype)) return Op("ZerosLike", {like});
  return Op("Fill", {ShapeOf(like), ScalarOf(like.builder(), dtype, 0)});
}

Expr ShapeOf(Expr x) { return Op(x.dtype() == DType::kResource ? "VariableShape" : "Shape", {x}); }

Expr RankOf(Expr x) { return Op("Rank", {x}); }

Expr Range(Expr begin, Expr end) { return Op("Range", {begin, end, Scalar(begin, 1)}); }

Expr NormalAxes(Expr axes, Expr of) {
  return Op("FloorMod", {Cast(axes, DType::kInt32), Op("Maximum", {RankOf(of), Int(of, 1)})});
}

Expr DimOf(Expr x, Expr axis) { return Op("Gather", {ShapeOf(x), NormalAxes(axis, x)}); }

Expr Join(const Exprs& vectors) {
  Exprs inputs = vectors;
  inputs.push_back(Int(vectors[0], 0));
  return vectors[0].builder().Add("ConcatV2", inputs)[0];
}

Expr SliceFrom(Expr vector, Expr begin) {
  return Op("Slice", {vector, Reshape(begin, Ints(begin, {1})), Ints(begin, {-1})});
}

}  // namespace partita::formula
