// Inside a trace an op adds a node. Outside one it runs on the daemon at once.

#ifndef PARTITA_CLIENT_CPP_OPS_H_
#define PARTITA_CLIENT_CPP_OPS_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/cpp/array.h"
#include "kernels/framework/attr_value.h"

namespace partita::client {

// One attribute, as in {"transpose_a", true} or {"strides", {1, 2, 2, 1}}.
struct Attr {
  template <typename T>
    requires std::is_constructible_v<AttrValue, T>
  Attr(std::string name, T value)
      : name(std::move(name)), value(std::make_shared<const AttrValue>(std::move(value))) {}
  Attr(std::string name, double value) : Attr(std::move(name), static_cast<float>(value)) {}
  Attr(std::string name, std::initializer_list<int64_t> values)
      : Attr(std::move(name), std::vector(values)) {}

  std::string name;
  std::shared_ptr<const AttrValue> value;
};

// Applies any op that `partita ops` lists. Attributes that follow from the inputs may be left out.
absl::StatusOr<std::vector<Array>> OpOutputs(std::string_view op, std::vector<Array> inputs,
                                             const std::vector<Attr>& attrs = {});
// Returns the op's first output. If it has none, only the result's status means anything.
Array Op(std::string_view op, std::vector<Array> inputs, const std::vector<Attr>& attrs = {});

Array operator-(const Array& x);
Array operator!(const Array& x);
Array operator+(const Array& x, const Array& y);
Array operator-(const Array& x, const Array& y);
Array operator*(const Array& x, const Array& y);
// Integers are rounded down.
Array operator/(const Array& x, const Array& y);
Array operator%(const Array& x, const Array& y);
Array operator==(const Array& x, const Array& y);
Array operator!=(const Array& x, const Array& y);
Array operator<(const Array& x, const Array& y);
Array operator<=(const Array& x, const Array& y);
Array operator>(const Array& x, const Array& y);
Array operator>=(const Array& x, const Array& y);
Array operator&&(const Array& x, const Array& y);
Array operator||(const Array& x, const Array& y);

// A constant vector, for shapes and axes.
Array Ints(const std::vector<int64_t>& values);
Array Zeros(const std::vector<int64_t>& shape, DType dtype = DType::kFloat32);
Array ZerosLike(const Array& x);
// With a seed of zero, each process draws differently.
Array RandomNormal(const std::vector<int64_t>& shape, int64_t seed = 0,
                   DType dtype = DType::kFloat32);

Array Cast(const Array& x, DType dtype);
Array Reshape(const Array& x, const std::vector<int64_t>& shape);
Array MatMul(const Array& a, const Array& b);
Array Relu(const Array& x);
Array Tanh(const Array& x);
Array Softmax(const Array& x);
Array ArgMax(const Array& x, int axis);
// These two reduce over all axes if none is given.
Array Sum(const Array& x, const std::vector<int64_t>& axes = {});
Array Mean(const Array& x, const std::vector<int64_t>& axes = {});

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_OPS_H_
