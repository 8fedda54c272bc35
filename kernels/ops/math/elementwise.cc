// The elementwise ops: arithmetic, special functions, comparisons, activations and their gradients,
// and also Cast, Select, BiasAdd, ClipByValue and AddN.

#include "kernels/ops/math/elementwise.h"

#include "kernels/framework/broadcast.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "kernels/framework/window.h"

namespace partita {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr uint32_t kElementwiseInPlace = kElementwise | kInPlace;

absl::Status BroadcastInputs(OpContext& op) {
  ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(op.shape(0), op.shape(1)));
  for (int i = 2; i < op.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, op.shape(i)));
  }
  return op.SetOutput(0, shape);
}

absl::Status EqualityShape(OpContext& op) {
  if (op.attrs().Bool("incompatible_shape_error") || CanBroadcast(op.shape(0), op.shape(1))) {
    return BroadcastInputs(op);
  }
  return ScalarOutputs(op);
}

absl::Status RequireSamePrecision(DType complex, DType part) {
  if (DTypeSize(complex) == 2 * DTypeSize(part)) return absl::OkStatus();
  return InvalidArgument("the parts of a ", complex, " are not of dtype ", part);
}

absl::Status ComplexPartShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSamePrecision(op.dtype(0), op.output_dtype(0)));
  return ShapeOfFirstInput(op);
}

absl::Status ComplexShape(OpContext& op) {
  RETURN_IF_ERROR(RequireSamePrecision(op.output_dtype(0), op.dtype(0)));
  return BroadcastInputs(op);
}

// The condition is a scalar, has the values' shape, or picks along their first axis.
absl::Status SelectShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(2, op.shape(1)));
  if (op.rank(0) == 1 && op.rank(1) > 1) {
    RETURN_IF_ERROR(op.RequireShape(0, {op.shape(1)[0]}));
  } else if (op.rank(0) != 0) {
    RETURN_IF_ERROR(op.RequireShape(0, op.shape(1)));
  }
  return op.SetOutput(0, op.shape(1));
}

absl::Status ClipShape(OpContext& op) {
  for (const int bound : {1, 2}) {
    if (op.rank(bound) != 0) RETURN_IF_ERROR(op.RequireShape(bound, op.shape(0)));
  }
  return ShapeOfFirstInput(op);
}

// Each input is a scalar, or has the shape of the others that are not.
absl::Status BetaincShape(OpContext& op) {
  RETURN_IF_ERROR(BroadcastInputs(op));
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (op.rank(i) != 0) RETURN_IF_ERROR(op.RequireShape(i, op.output_shape(0)));
  }
  return absl::OkStatus();
}

absl::Status AccumulateShape(OpContext& op) {
  RETURN_IF_ERROR(ShapeOfAllInputs(op));
  const PartialShape& declared = op.attrs().ShapeAttr("shape");
  if (declared.Accepts(op.shape(0))) return absl::OkStatus();
  return InvalidArgument("the inputs must have shape ", declared, ", but have ", op.shape(0));
}

absl::Status CastShape(OpContext& op) {
  const DType from = op.dtype(0);
  const DType to = op.output_dtype(0);
  if (from != to && !(IsPlain(from) && IsPlain(to))) {
    return Unimplemented("there is no cast from ", from, " to ", to);
  }
  return ShapeOfFirstInput(op);
}

absl::Status BiasAddShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(0)[BiasAxis(op)]}));
  return ShapeOfFirstInput(op);
}

void AddUnaryOps(OpRegistry& ops) {
  const auto add = [&](Names names, std::string_view attrs) {
    for (const auto name : names)
      ops.Add(name, "x: T -> y: T", attrs, ShapeOfFirstInput, kElementwiseInPlace);
  };
  add({"Neg", "Sign"}, "T: floating|complex|signed");
  add({"Abs", "Round"}, "T: floating|signed");
  add({"Square"}, "T: number");
  add({"Invert"}, "T: integer");
  add({"Sqrt",  "Rsqrt", "Reciprocal", "Inv",   "Exp",   "Expm1", "Log",
       "Log1p", "Sin",   "Cos",        "Tan",   "Asin",  "Acos",  "Atan",
       "Sinh",  "Cosh",  "Tanh",       "Asinh", "Acosh", "Atanh", "Sigmoid"},
      "T: floating|complex");
  add({"Erf", "Erfc", "Lgamma", "Digamma", "Floor", "Ceil", "Rint"}, "T: floating");

  for (const char* name : {"IsNan", "IsInf", "IsFinite"}) {
    ops.Add(name, "x: T -> y: bool", "T: floating", ShapeOfFirstInput, kElementwise);
  }
  ops.Add("PopulationCount", "x: T -> y: uint8", "T: integer", ShapeOfFirstInput);
  ops.Add("LogicalNot", "x: bool -> y: bool", "", ShapeOfFirstInput, kElementwiseInPlace);
  for (const char* name : {"CheckNumerics", "CheckNumericsV2"}) {
    ops.Add(name, "tensor: T -> output: T", "T: floating; message: string", ShapeOfFirstInput,
            kStateful | kInPlace);
  }
  for (const char* name :
       {"SqrtGrad", "RsqrtGrad", "TanhGrad", "SigmoidGrad", "ReciprocalGrad", "InvGrad"}) {
    ops.Add(name, "y: T, dy: T -> z: T", "T: floating|complex", ShapeOfAllInputs,
            kElementwiseInPlace);
  }
  ops.Add("Cast", "x: SrcT -> y: DstT", "SrcT: type; DstT: type; Truncate: bool = false", CastShape,
          kInPlace);
}

void AddSpecialOps(OpRegistry& ops) {
  for (const char* name :
       {"Erfinv", "Ndtri", "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"})
    ops.Add(name, "x: T -> y: T", "T: floating", ShapeOfFirstInput, kElementwiseInPlace);
  for (const char* kind :
       {"I0", "I1", "I0e", "I1e", "J0", "J1", "K0", "K1", "K0e", "K1e", "Y0", "Y1"}) {
    ops.Add(absl::StrCat("Bessel", kind), "x: T -> y: T", "T: floating", ShapeOfFirstInput,
            kElementwiseInPlace);
  }
  for (const char* name : {"Igamma", "Igammac", "IgammaGradA", "Polygamma"})
    ops.Add(name, "a: T, x: T -> z: T", "T: floating", BroadcastInputs, kElementwiseInPlace);
  ops.Add("Zeta", "x: T, q: T -> z: T", "T: floating", BroadcastInputs, kElementwiseInPlace);
  ops.Add("Betainc", "a: T, b: T, x: T -> z: T", "T: float32|float64", BetaincShape);
}

void AddComplexOps(OpRegistry& ops) {
  constexpr std::string_view kPartAttrs = "T: complex = complex64; Tout: float32|float64 = float32";
  ops.Add("ComplexAbs", "x: T -> y: Tout", kPartAttrs, ComplexPartShape);
  for (const char* name : {"Real", "Imag", "Angle"}) {
    ops.Add(name, "input: T -> output: Tout", kPartAttrs, ComplexPartShape);
  }
  ops.Add("Conj", "input: T -> output: T", "T: complex = complex64", ShapeOfFirstInput,
          kElementwiseInPlace);
  ops.Add("Complex", "real: T, imag: T -> out: Tout",
          "T: float32|float64 = float32; Tout: complex = complex64", ComplexShape);
}

void AddBinaryOps(OpRegistry& ops) {
  const auto add = [&](Names names, std::string_view attrs) {
    for (const auto name : names) {
      ops.Add(name, "x: T, y: T -> z: T", attrs, BroadcastInputs, kElementwiseInPlace);
    }
  };
  add({"Add"}, "T: number|string");
  add({"AddV2", "Sub", "Mul", "Div", "RealDiv"}, "T: number");
  add({"FloorDiv", "TruncateDiv", "FloorMod", "Mod", "TruncateMod", "Maximum", "Minimum"},
      "T: real");
  add({"DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py"}, "T: floating|complex");
  add({"Pow"}, "T: floating|complex|signed");
  add({"SquaredDifference"}, "T: floating|complex|index");
  add({"BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"}, "T: integer");
  ops.Add("NextAfter", "x1: T, x2: T -> output: T", "T: float32|float64 = float32", BroadcastInputs,
          kElementwiseInPlace);
  ops.Add("Atan2", "y: T, x: T -> z: T", "T: floating", BroadcastInputs, kElementwiseInPlace);
}

void AddComparisonOps(OpRegistry& ops) {
  constexpr std::string_view kSignature = "x: T, y: T -> z: bool";
  for (const char* name : {"Less", "LessEqual", "Greater", "GreaterEqual"}) {
    ops.Add(name, kSignature, "T: real", BroadcastInputs, kElementwise);
  }
  for (const char* name : {"Equal", "NotEqual"}) {
    ops.Add(name, kSignature, "T: plain|string; incompatible_shape_error: bool = true",
            EqualityShape, kElementwiseInPlace);
  }
  ops.Add("ApproximateEqual", kSignature, "T: floating|complex; tolerance: float = 1e-05",
          ShapeOfAllInputs);
  for (const char* name : {"LogicalAnd", "LogicalOr"}) {
    ops.Add(name, "x: bool, y: bool -> z: bool", "", BroadcastInputs, kElementwiseInPlace);
  }
}

void AddActivationOps(OpRegistry& ops) {
  const auto add = [&](std::string_view name, std::string_view attrs, std::string_view grad_input) {
    ops.Add(name, "features: T -> activations: T", attrs, ShapeOfFirstInput, kElementwiseInPlace);
    ops.Add(absl::StrCat(name, "Grad"),
            absl::StrCat("gradients: T, ", grad_input, ": T -> backprops: T"), attrs,
            ShapeOfAllInputs, kElementwiseInPlace);
  };
  add("Relu", "T: real", "features");
  add("Relu6", "T: real", "features");
  add("LeakyRelu", "alpha: float = 0.2; T: floating = float32", "features");
  add("Elu", "T: floating", "outputs");
  add("Selu", "T: floating", "outputs");
  add("Softplus", "T: floating", "features");
  add("Softsign", "T: floating", "features");
}

void AssignRoles(OpRegistry& ops) {
  ops.Mark({"Div", "RealDiv", "FloorDiv", "TruncateDiv", "FloorMod", "Mod", "TruncateMod", "Pow"},
           kMayFailOnIntegers);
  ops.Mark({"Add", "AddV2"}, 0, OpRole::kAdd);
  ops.Mark({"Sub"}, 0, OpRole::kSubtract);
  ops.Mark({"Mul"}, 0, OpRole::kMultiply);
  ops.Mark({"Div", "RealDiv"}, 0, OpRole::kDivide);
  ops.Mark({"Pow"}, 0, OpRole::kPower);
  ops.Mark({"Maximum"}, 0, OpRole::kMaximum);
  ops.Mark({"Minimum"}, 0, OpRole::kMinimum);
  ops.Mark({"Relu"}, 0, OpRole::kRelu);
  ops.Mark({"Relu6"}, 0, OpRole::kRelu6);
  ops.Mark({"Cast"}, kElementwise, OpRole::kCast);
  ops.Mark({"SelectV2"}, kElementwise, OpRole::kSelect);
  ops.Mark({"Select"}, kNoAliasing, OpRole::kSelect);
  ops.Mark({"ClipByValue"}, kNoAliasing, OpRole::kClip);
  ops.Mark({"BiasAdd", "BiasAddV1"}, kNoAliasing, OpRole::kBiasAdd);
  ops.Mark({"AddN", "AccumulateNV2"}, kNoAliasing, OpRole::kAddN);
}

}  // namespace

int BiasAxis(const OpContext& op) { return IsChannelsFirst(op.attrs()) ? 1 : op.rank(0) - 1; }

float LoopParameter(const Attrs& attrs) {
  for (const char* name : {"alpha", "tolerance"}) {
    if (attrs.Has(name)) return attrs.Float(name);
  }
  return 0;
}

void AddElementwiseOps(OpRegistry& ops) {
  AddUnaryOps(ops);
  AddSpecialOps(ops);
  AddComplexOps(ops);
  AddBinaryOps(ops);
  AddComparisonOps(ops);
  AddActivationOps(ops);
  ops.Add("BiasAdd", "value: T, bias: T -> output: T",
          "T: number; data_format: 'NHWC'|'NCHW' = 'NHWC'", BiasAddShape, kInPlace);
  ops.Add("BiasAddV1", "value: T, bias: T -> output: T", "T: number", BiasAddShape, kInPlace);
  ops.Add("Select", "condition: bool, t: T, e: T -> output: T", "T: type", SelectShape, kInPlace);
  ops.Add("SelectV2", "condition: bool, t: T, e: T -> output: T", "T: type", BroadcastInputs,
          kInPlace);
  ops.Add("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T", "T: number",
          ClipShape, kInPlace);
  ops.Add("AddN", "inputs: N * T -> sum: T", "N: int >= 1; T: number|variant", ShapeOfAllInputs,
          kInPlace);
  ops.Add("AccumulateNV2", "inputs: N * T -> sum: T", "N: int >= 1; T: number; shape: shape",
          AccumulateShape, kInPlace);
  AssignRoles(ops);
}

}  // namespace partita
