// Shorthand for writing formulas with a GraphBuilder.

#ifndef PARTITA_GRAPH_IR_FORMULA_H_
#define PARTITA_GRAPH_IR_FORMULA_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "graph/ir/builder.h"

namespace partita::formula {

// One attribute, as in {"transpose_a", true}.
struct Attr {
  Attr(std::string_view name, bool value);
  Attr(std::string_view name, int64_t value);
  Attr(std::string_view name, DType value);
  Attr(std::string_view name, std::string value);
  Attr(std::string_view name, PartialShape value);

  std::string_view name;
  std::shared_ptr<const AttrValue> value;
};
Attrs MakeAttrs(std::initializer_list<Attr> attrs);

// These two add a node and return its first output. There must be at least one input, since the
// inputs supply the builder.
Expr Op(std::string_view op, std::initializer_list<Expr> inputs,
        std::initializer_list<Attr> attrs = {});
Expr OpWith(const Attrs& attrs, std::string_view op, std::initializer_list<Expr> inputs);

// These three add a constant to the graph of `beside`. Scalar gives it the dtype of `beside`, and
// the other two make it int32.
Expr Scalar(Expr beside, double value);
Expr Int(Expr beside, int32_t value);
Expr Ints(Expr beside, std::initializer_list<int32_t> values);

Expr operator-(Expr x);
Expr operator+(Expr x, Expr y);
Expr operator-(Expr x, Expr y);
Expr operator*(Expr x, Expr y);
Expr operator/(Expr x, Expr y);
Expr operator+(Expr x, double y);
Expr operator-(double x, Expr y);
Expr operator*(double x, Expr y);

// These two add no node where it would change nothing.
Expr Cast(Expr x, DType dtype);
Expr Conj(Expr x);

Expr Select(Expr condition, Expr then, Expr otherwise);
Expr Reshape(Expr x, Expr shape);
Expr Sum(Expr x, Expr axes, bool keep_dims = false);
Expr Pack(const Exprs& values, int64_t axis = 0);
// Returns zeros in the shape of a tensor, a list or a variable's value.
Expr Zeros(Expr like, DType dtype);

// The rest is arithmetic on shapes and other vectors. Sizes and axes are int32.
Expr ShapeOf(Expr x);
Expr RankOf(Expr x);
Expr Range(Expr begin, Expr end);
// Turns negative axes of the tensor `of` into non-negative ones.
Expr NormalAxes(Expr axes, Expr of);
Expr DimOf(Expr x, Expr axis);
// Concatenates vectors.
Expr Join(const Exprs& vectors);
// Returns the elements from position `begin` to the end.
Expr SliceFrom(Expr vector, Expr begin);

}  // namespace partita::formula

#endif  // PARTITA_GRAPH_IR_FORMULA_H_
