// What shape rules and kernel factories are given, and the shape rules that many ops share.

#ifndef PARTITA_KERNELS_FRAMEWORK_OP_CONTEXT_H_
#define PARTITA_KERNELS_FRAMEWORK_OP_CONTEXT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/framework/op_def.h"
#include "tensor/errors.h"

namespace partita {

struct FusedProgram;
class KernelFunction;
class RandomStream;

// An op together with one node's attributes, which fix the number and dtypes of its inputs and
// outputs. It says nothing about shapes.
struct Operation {
  static absl::StatusOr<Operation> Create(const OpDef& def, const Attrs& attrs);

  const OpDef* def = nullptr;
  Attrs attrs;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // The state of an op with kHasRandomStream. All plans that are compiled from one stored node
  // share it.
  std::shared_ptr<RandomStream> random_stream;
  // The function that an attribute names, for an op whose kernel calls one, such as MapDataset.
  std::shared_ptr<const KernelFunction> function;
  // The program of a Fused op, which the compiler makes from several elementwise ops and
  // reductions.
  std::shared_ptr<const FusedProgram> fused;
};

// An operation together with the shapes of its inputs. A shape rule reads it and sets the outputs'
// shapes, and then a kernel factory reads it. The inputs' elements are not available, except those
// of inputs that the signature marks `host`.
class OpContext {
 public:
  using OutputShapes = absl::InlinedVector<std::optional<Shape>, 1>;

  OpContext(const Operation& operation, std::span<const Tensor* const> inputs)
      : operation_(operation), inputs_(inputs), output_shapes_(operation.outputs.size()) {}

  const Operation& operation() const { return operation_; }
  const std::string& name() const { return operation_.def->name; }
  const Attrs& attrs() const { return operation_.attrs; }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const std::string& input_name(int input) const { return operation_.inputs[input].arg->name; }
  DType dtype(int input) const { return operation_.inputs[input].dtype; }
  const Shape& shape(int input) const { return inputs_[input]->shape(); }
  int rank(int input) const { return shape(input).rank(); }
  // The elements of a `host` input. Asking for those of any other input aborts.
  const Tensor& value(int input) const;

  // These checks fail with a message that names the input.
  absl::Status RequireRank(int input, int rank) const;
  absl::Status RequireMinRank(int input, int rank) const;
  absl::Status RequireShape(int input, const Shape& shape) const;
  absl::Status RequireScalars(std::initializer_list<int> inputs) const;
  // These read a `host` input as one integer, as a vector of integers, or as a shape.
  absl::StatusOr<int64_t> IntInput(int input) const;
  absl::StatusOr<Dims> IntsInput(int input) const;
  absl::StatusOr<Shape> ShapeInput(int input) const;
  // Reads a `host` input as an axis in [0, rank). A negative value counts from the end.
  absl::StatusOr<int> AxisInput(int input, int rank) const;

  int num_outputs() const { return static_cast<int>(output_shapes_.size()); }
  DType output_dtype(int output) const { return operation_.outputs[output].dtype; }
  // Aborts unless the shape rule has set this output's shape.
  const Shape& output_shape(int output) const;
  const OutputShapes& output_shapes() const { return output_shapes_; }

  absl::Status SetOutput(int output, const Shape& shape);
  // Fails if the sizes are negative or too large.
  absl::Status SetOutputDims(int output, const Dims& dims);

 private:
  const Operation& operation_;
  std::span<const Tensor* const> inputs_;
  OutputShapes output_shapes_;
};

// Turns an axis in [-rank, rank) into one in [0, rank).
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

// Shape rules that many ops share. DependsOnData checks nothing and sets no output.
absl::Status ShapeOfFirstInput(OpContext& op);  // for every output
absl::Status ShapeOfAllInputs(OpContext& op);   // which must agree
absl::Status ScalarOutputs(OpContext& op);
absl::Status ScalarInputs(OpContext& op);  // leaves the outputs to the kernel
absl::Status ScalarInputsAndOutputs(OpContext& op);
absl::Status DependsOnData(OpContext& op);

// a + b and a * b, or the largest int64_t if they overflow. That is more than any Shape allows, so
// a later Shape::Create reports the overflow.
int64_t SaturatingAdd(int64_t a, int64_t b);
int64_t SaturatingMultiply(int64_t a, int64_t b);

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_CONTEXT_H_
