#include "kernels/framework/op_context.h"

#include <limits>

#include "absl/log/absl_check.h"
#include "kernels/framework/random_stream.h"

namespace partita {

absl::StatusOr<Operation> Operation::Create(const OpDef& def, const Attrs& attrs) {
  Operation operation;
  operation.def = &def;
  ASSIGN_OR_RETURN(operation.attrs, def.CompleteAttrs(attrs));
  ASSIGN_OR_RETURN(operation.inputs, ExpandArgs(def.inputs, operation.attrs));
  ASSIGN_OR_RETURN(operation.outputs, ExpandArgs(def.outputs, operation.attrs));
  if (def.Is(kHasRandomStream)) operation.random_stream = std::make_shared<RandomStream>();
  return operation;
}

const Tensor& OpContext::value(int input) const {
  ABSL_CHECK(operation_.inputs[input].arg->is_host)
      << name() << " must declare input " << input << " as host";
  return *inputs_[input];
}

absl::Status OpContext::RequireRank(int input, int rank) const {
  if (shape(input).rank() == rank) return absl::OkStatus();
  if (rank == 0)
    return InvalidArgument("input '", input_name(input), "' must be a scalar, but has shape ",
                           shape(input));
  return InvalidArgument("input '", input_name(input), "' must have rank ", rank,
                         ", but has shape ", shape(input));
}

absl::Status OpContext::RequireMinRank(int input, int rank) const {
  if (shape(input).rank() >= rank) return absl::OkStatus();
  return InvalidArgument("input '", input_name(input), "' must have rank ", rank,
                         " or more, but has shape ", shape(input));
}

absl::Status OpContext::RequireShape(int input, const Shape& shape) const {
  if (this->shape(input) == shape) return absl::OkStatus();
  return InvalidArgument("input '", input_name(input), "' must have shape ", shape,
                         ", but has shape ", this->shape(input));
}

absl::Status OpContext::RequireScalars(std::initializer_list<int> inputs) const {
  for (const int input : inputs) RETURN_IF_ERROR(RequireRank(input, 0));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> OpContext::IntInput(int input) const {
  // Old graphs give a vector of one element where a scalar is meant.
  if (rank(input) != 1 || shape(input)[0] != 1) RETURN_IF_ERROR(RequireRank(input, 0));
  return IntegerAt(value(input), 0);
}

absl::StatusOr<Dims> OpContext::IntsInput(int input) const {
  if (rank(input) != 0) RETURN_IF_ERROR(RequireRank(input, 1));
  return Integers(value(input));
}

absl::StatusOr<Shape> OpContext::ShapeInput(int input) const {
  ASSIGN_OR_RETURN(const Dims dims, IntsInput(input));
  return Shape::Create(dims);
}

absl::StatusOr<int> OpContext::AxisInput(int input, int rank) const {
  ASSIGN_OR_RETURN(const int64_t axis, IntInput(input));
  return NormalizeAxis(axis, rank);
}

const Shape& OpContext::output_shape(int output) const {
  const std::optional<Shape>& shape = output_shapes_[output];
  ABSL_CHECK(shape.has_value()) << name() << " has no shape for output " << output;
  return *shape;
}

absl::Status OpContext::SetOutput(int output, const Shape& shape) {
  output_shapes_[output] = shape;
  return absl::OkStatus();
}

absl::Status OpContext::SetOutputDims(int output, const Dims& dims) {
  ASSIGN_OR_RETURN(output_shapes_[output], Shape::Create(dims));
  return absl::OkStatus();
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    return InvalidArgument("axis ", axis, " is not in [", -rank, ", ", rank, ")");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::Status ShapeOfFirstInput(OpContext& op) {
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(op.SetOutput(i, op.shape(0)));
  return absl::OkStatus();
}

absl::Status ShapeOfAllInputs(OpContext& op) {
  for (int i = 1; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireShape(i, op.shape(0)));
  return ShapeOfFirstInput(op);
}

absl::Status ScalarOutputs(OpContext& op) {
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(op.SetOutput(i, {}));
  return absl::OkStatus();
}

absl::Status ScalarInputs(OpContext& op) {
  for (int i = 0; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireRank(i, 0));
  return absl::OkStatus();
}

absl::Status ScalarInputsAndOutputs(OpContext& op) {
  RETURN_IF_ERROR(ScalarInputs(op));
  return ScalarOutputs(op);
}

absl::Status DependsOnData(OpContext& /*op*/) { return absl::OkStatus(); }

int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<int64_t>::max() : sum;
}

int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

}  // namespace partita
