#include "client/cpp/ops.h"

#include <algorithm>
#include <numeric>

#include "client/cpp/internal/remote.h"
#include "client/cpp/internal/trace.h"
#include "kernels/ops/all_ops.h"

namespace partita::client {
namespace {

using internal::Remote;
using internal::Trace;

// Gives each plain number the dtype that the op wants there, or that a neighbour has.
void InferLiteralDTypes(std::string_view op, std::vector<Array>& inputs) {
  const OpDef* def = AllOps().Find(op);
  if (def == nullptr || def->inputs.size() != inputs.size()) return;
  const std::vector<Array> given = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ArgDef& arg = def->inputs[i];
    DType dtype = arg.type;
    for (size_t other = 0; other < given.size() && !arg.type_attr.empty(); ++other) {
      if (def->inputs[other].type_attr != arg.type_attr) continue;
      const bool is_fraction = given[other].dtype() == DType::kFloat32;
      if (!given[other].state().number || (is_fraction && dtype == DType::kInvalid))
        dtype = given[other].dtype();
    }
    inputs[i] = internal::WithDType(inputs[i], dtype);
  }
}

absl::StatusOr<std::vector<Array>> RunAlone(std::string_view op, const std::vector<Array>& inputs,
                                            const Attrs& attrs) {
  RETURN_IF_ERROR(internal::FirstError(inputs));
  ASSIGN_OR_RETURN(const std::shared_ptr<Remote> remote, Remote::For(inputs));
  // The specs have no shapes, so that one registered function serves all shapes.
  std::vector<TensorSpec> specs;
  specs.reserve(inputs.size());
  for (const Array& input : inputs) specs.emplace_back(input.dtype());
  const std::shared_ptr<Trace> trace = Trace::Create(absl::StrCat("op_", op));
  ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                   trace->AddOp(op, trace->AddArguments(specs), attrs));
  ASSIGN_OR_RETURN(const internal::Closure closure, trace->Finish(outputs));
  return remote->Run(*closure.definition, Remote::Registration::kTemporary, inputs);
}

Array Reduce(std::string_view op, const Array& x, std::vector<int64_t> axes) {
  if (axes.empty() && !x.shape().has_rank()) return Op(op, {Reshape(x, {-1}), 0});
  if (axes.empty()) {
    axes.resize(x.shape().dims().size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  return Op(op, {x, Ints(axes)});
}

}  // namespace

absl::StatusOr<std::vector<Array>> OpOutputs(std::string_view op, std::vector<Array> inputs,
                                             const std::vector<Attr>& attrs) {
  Trace* trace = Trace::Current();
  const auto run = [&]() -> absl::StatusOr<std::vector<Array>> {
    const OpDef* def = AllOps().Find(op);
    if (def == nullptr) return NotFound("there is no op '", op, "'");
    Attrs given;
    for (const Attr& attr : attrs) {
      if (std::ranges::find(def->attrs, attr.name, &AttrDef::name) == def->attrs.end())
        return InvalidArgument(op, " has no attribute '", attr.name, "'");
      given.Set(attr.name, attr.value);
    }
    InferLiteralDTypes(op, inputs);
    return trace != nullptr ? trace->AddOp(op, inputs, given) : RunAlone(op, inputs, given);
  };
  absl::StatusOr<std::vector<Array>> outputs = run();
  internal::ErrorWatch::Report(outputs.status());
  return outputs;
}

Array Op(std::string_view op, std::vector<Array> inputs, const std::vector<Attr>& attrs) {
  const absl::StatusOr<std::vector<Array>> outputs = OpOutputs(op, std::move(inputs), attrs);
  if (!outputs.ok()) return Array::Error(outputs.status());
  return outputs->empty() ? Array(true) : outputs->front();
}

Array operator-(const Array& x) { return Op("Neg", {x}); }
Array operator!(const Array& x) { return Op("LogicalNot", {x}); }
Array operator+(const Array& x, const Array& y) {
  return Op(x.dtype() == DType::kString ? "Add" : "AddV2", {x, y});
}
Array operator-(const Array& x, const Array& y) { return Op("Sub", {x, y}); }
Array operator*(const Array& x, const Array& y) { return Op("Mul", {x, y}); }
Array operator/(const Array& x, const Array& y) {
  const bool is_whole = kIntegerTypes.contains(x.dtype()) && kIntegerTypes.contains(y.dtype());
  return Op(is_whole ? "FloorDiv" : "RealDiv", {x, y});
}
Array operator%(const Array& x, const Array& y) { return Op("FloorMod", {x, y}); }
Array operator==(const Array& x, const Array& y) { return Op("Equal", {x, y}); }
Array operator!=(const Array& x, const Array& y) { return Op("NotEqual", {x, y}); }
Array operator<(const Array& x, const Array& y) { return Op("Less", {x, y}); }
Array operator<=(const Array& x, const Array& y) { return Op("LessEqual", {x, y}); }
Array operator>(const Array& x, const Array& y) { return Op("Greater", {x, y}); }
Array operator>=(const Array& x, const Array& y) { return Op("GreaterEqual", {x, y}); }
Array operator&&(const Array& x, const Array& y) { return Op("LogicalAnd", {x, y}); }
Array operator||(const Array& x, const Array& y) { return Op("LogicalOr", {x, y}); }

Array Ints(const std::vector<int64_t>& values) {
  const Shape shape = {std::ssize(values)};
  if (!std::ranges::all_of(values, std::in_range<int32_t, int64_t>))
    return Tensor::Of<int64_t>(shape, values);
  return Tensor::Of<int32_t>(shape, std::vector<int32_t>(values.begin(), values.end()));
}

Array Zeros(const std::vector<int64_t>& shape, DType dtype) {
  const absl::StatusOr<Tensor> zero = Tensor::Zeros(HostAllocator::Default(), dtype, {});
  return zero.ok() ? Op("Fill", {Ints(shape), *zero}) : Array::Error(zero.status());
}

Array ZerosLike(const Array& x) { return Op("ZerosLike", {x}); }

Array RandomNormal(const std::vector<int64_t>& shape, int64_t seed, DType dtype) {
  return Op("RandomStandardNormal", {Ints(shape)}, {{"dtype", dtype}, {"seed", seed}});
}

Array Cast(const Array& x, DType dtype) { return Op("Cast", {x}, {{"DstT", dtype}}); }
Array Reshape(const Array& x, const std::vector<int64_t>& shape) {
  return Op("Reshape", {x, Ints(shape)});
}
Array MatMul(const Array& a, const Array& b) {
  const bool is_flat = a.shape().dims().size() == 2 && b.shape().dims().size() == 2;
  return Op(is_flat ? "MatMul" : "BatchMatMulV2", {a, b});
}
Array Relu(const Array& x) { return Op("Relu", {x}); }
Array Tanh(const Array& x) { return Op("Tanh", {x}); }
Array Softmax(const Array& x) { return Op("Softmax", {x}); }
Array ArgMax(const Array& x, int axis) { return Op("ArgMax", {x, axis}); }
Array Sum(const Array& x, const std::vector<int64_t>& axes) { return Reduce("Sum", x, axes); }
Array Mean(const Array& x, const std::vector<int64_t>& axes) { return Reduce("Mean", x, axes); }

}  // namespace partita::client
