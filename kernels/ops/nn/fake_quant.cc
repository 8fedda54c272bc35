// The FakeQuantWithMinMax and QuantizeAndDequantize ops. They round floats to the levels of a
// narrow integer, for models that train or run as if they were quantised.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status RequireBits(int64_t bits, int64_t least, int64_t most) {
  if (bits >= least && bits <= most) return absl::OkStatus();
  return InvalidArgument("num_bits is ", bits, ", but must be from ", least, " to ", most);
}

// Inputs `first` and `first + 1` are the ends of the range.
absl::Status RequireRange(const OpContext& op, int first, const Shape& shape) {
  RETURN_IF_ERROR(op.RequireShape(first, shape));
  return op.RequireShape(first + 1, shape);
}

// A gradient op takes the gradient first, and gives one for each other input.
absl::Status SetOutputs(OpContext& op, bool is_gradient) {
  if (is_gradient) RETURN_IF_ERROR(op.RequireShape(0, op.shape(1)));
  for (int i = 0; i < op.num_outputs(); ++i)
    RETURN_IF_ERROR(op.SetOutput(i, op.shape(is_gradient ? i + 1 : i)));
  return absl::OkStatus();
}

absl::Status FakeQuantShape(OpContext& op) {
  RETURN_IF_ERROR(RequireBits(op.attrs().Int("num_bits"), 2, 16));
  const bool is_gradient = op.name().ends_with("Gradient");
  if (op.attrs().Has("min")) {
    if (!(op.attrs().Float("min") < op.attrs().Float("max")))
      return InvalidArgument("min must be less than max");
  } else if (op.name().starts_with("FakeQuantWithMinMaxVarsPerChannel")) {
    RETURN_IF_ERROR(op.RequireMinRank(0, 1));
    RETURN_IF_ERROR(RequireRange(op, op.num_inputs() - 2, {op.shape(0)[-1]}));
  } else {
    RETURN_IF_ERROR(RequireRange(op, op.num_inputs() - 2, {}));
  }
  return SetOutputs(op, is_gradient);
}

// The shape of the range inputs: one range for each position along `axis`, or a single one if the
// axis is -1.
absl::StatusOr<Shape> RangeShape(const OpContext& op) {
  const int64_t axis = op.attrs().Int("axis");
  if (axis == -1) return Shape();
  if (axis >= 0 && axis < op.rank(0)) return Shape{op.shape(0)[static_cast<int>(axis)]};
  return InvalidArgument("axis ", axis, " is neither -1 nor an axis of shape ", op.shape(0));
}

absl::Status QuantizeShape(OpContext& op) {
  if (op.num_inputs() > 3) RETURN_IF_ERROR(op.RequireRank(3, 0));
  const int64_t bits = op.num_inputs() > 3 ? IntegerAt(op.value(3), 0) : op.attrs().Int("num_bits");
  RETURN_IF_ERROR(RequireBits(bits, 1, op.attrs().Bool("signed_input") ? 61 : 62));
  ASSIGN_OR_RETURN(const Shape range, RangeShape(op));
  if (op.attrs().Bool("range_given")) RETURN_IF_ERROR(RequireRange(op, 1, range));
  return ShapeOfFirstInput(op);
}

absl::Status QuantizeGradientShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape range, RangeShape(op));
  RETURN_IF_ERROR(RequireRange(op, 2, range));
  return SetOutputs(op, /*is_gradient=*/true);
}

}  // namespace

void AddFakeQuantOps(OpRegistry& ops) {
  constexpr std::string_view kLevels = "num_bits: int = 8; narrow_range: bool = false";
  const std::string with_range = absl::StrCat("min: float = -6; max: float = 6; ", kLevels);
  ops.Add("FakeQuantWithMinMaxArgs", "inputs: float32 -> outputs: float32", with_range,
          FakeQuantShape);
  ops.Add("FakeQuantWithMinMaxArgsGradient",
          "gradients: float32, inputs: float32 -> backprops: float32", with_range, FakeQuantShape);
  for (const char* name : {"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"}) {
    ops.Add(name, "inputs: float32, min: float32, max: float32 -> outputs: float32", kLevels,
            FakeQuantShape);
    ops.Add(absl::StrCat(name, "Gradient"),
            "gradients: float32, inputs: float32, min: float32, max: float32 -> "
            "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32",
            kLevels, FakeQuantShape);
  }

  constexpr std::string_view kShared =
      "signed_input: bool = true; narrow_range: bool = false; axis: int = -1; T: floating; ";
  for (const char* name : {"QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"}) {
    ops.Add(name, "input: T, input_min: T, input_max: T -> output: T",
            absl::StrCat(kShared,
                         "num_bits: int = 8; range_given: bool = false; "
                         "round_mode: 'HALF_TO_EVEN'|'HALF_UP' = 'HALF_TO_EVEN'"),
            QuantizeShape);
  }
  ops.Add("QuantizeAndDequantizeV3",
          "input: T, input_min: T, input_max: T, num_bits: host int32 -> output: T",
          absl::StrCat(kShared, "range_given: bool = true"), QuantizeShape);
  ops.Add("QuantizeAndDequantizeV4Grad",
          "gradients: T, input: T, input_min: T, input_max: T -> "
          "input_backprop: T, input_min_backprop: T, input_max_backprop: T",
          "T: floating; axis: int = -1", QuantizeGradientShape);
}

}  // namespace partita
