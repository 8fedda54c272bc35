// Sum, Mean, Prod, Max, Min, All, Any, EuclideanNorm, ArgMax, ArgMin, L2Loss and BiasAddGrad.

#include "kernels/ops/math/reduction.h"

#include <limits>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/math/elementwise.h"

namespace partita {
namespace {

absl::Status ReductionShape(OpContext& op) {
  ASSIGN_OR_RETURN(const AxisSet reduced, ReducedAxes(op));
  return SetReducedOutput(op, reduced);
}

int64_t LargestIndex(DType dtype) {
  switch (dtype) {
    case DType::kInt16:
      return std::numeric_limits<int16_t>::max();
    case DType::kUInt16:
      return std::numeric_limits<uint16_t>::max();
    case DType::kInt32:
      return std::numeric_limits<int32_t>::max();
    default:
      return std::numeric_limits<int64_t>::max();
  }
}

absl::Status PositionShape(OpContext& op) {
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(1, op.rank(0)));
  const Shape& shape = op.shape(0);
  if (shape[axis] == 0) {
    return InvalidArgument("axis ", axis, " of shape ", shape, " is empty, so it has no extreme");
  }
  if (shape[axis] - 1 > LargestIndex(op.output_dtype(0))) {
    return InvalidArgument("positions along axis ", axis, " of shape ", shape, " do not fit in ",
                           op.output_dtype(0));
  }
  Dims dims = shape.dims();
  dims.erase(dims.begin() + axis);
  return op.SetOutputDims(0, dims);
}

absl::Status BiasAddGradShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 2));
  return op.SetOutput(0, {op.shape(0)[BiasAxis(op)]});
}

}  // namespace

absl::StatusOr<AxisSet> ReducedAxes(const OpContext& op) {
  const Tensor& axes = op.value(1);
  AxisSet reduced;
  for (int64_t i = 0; i < axes.size(); ++i) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(IntegerAt(axes, i), op.rank(0)));
    if (reduced[axis]) return InvalidArgument("the axes to reduce hold a duplicate of ", axis);
    reduced[axis] = true;
  }
  return reduced;
}

absl::Status SetReducedOutput(OpContext& op, const AxisSet& reduced) {
  const bool keep_dims = op.attrs().Bool("keep_dims");
  Dims dims;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    if (!reduced[axis]) {
      dims.push_back(op.shape(0)[axis]);
    } else if (keep_dims) {
      dims.push_back(1);
    }
  }
  return op.SetOutputDims(0, dims);
}

void AddReductionOps(OpRegistry& ops) {
  constexpr std::string_view kSignature = "input: T, reduction_indices: host Tidx -> output: T";
  for (const char* name : {"Sum", "Mean", "Prod", "EuclideanNorm"}) {
    ops.Add(name, kSignature, "keep_dims: bool = false; T: number; Tidx: index = int32",
            ReductionShape);
  }
  for (const char* name : {"Max", "Min"}) {
    ops.Add(name, kSignature, "keep_dims: bool = false; T: real; Tidx: index = int32",
            ReductionShape);
  }
  for (const char* name : {"All", "Any"}) {
    ops.Add(name, "input: bool, reduction_indices: host Tidx -> output: bool",
            "keep_dims: bool = false; Tidx: index = int32", ReductionShape);
  }
  ops.Add("ArgMax", "input: T, dimension: host Tidx -> output: output_type",
          "T: real|bool; Tidx: int16|index = int32; output_type: int16|uint16|index = int64",
          PositionShape);
  ops.Add("ArgMin", "input: T, dimension: host Tidx -> output: output_type",
          "T: real|bool; Tidx: index = int32; output_type: index = int64", PositionShape);
  ops.Add("L2Loss", "t: T -> output: T", "T: floating", ScalarOutputs);
  ops.Add("BiasAddGrad", "out_backprop: T -> output: T",
          "T: number; data_format: 'NHWC'|'NCHW' = 'NHWC'", BiasAddGradShape);

  ops.Mark({"Sum"}, kNoAliasing, OpRole::kSum);
  ops.Mark({"Mean"}, kNoAliasing, OpRole::kMean);
  ops.Mark({"Max"}, kNoAliasing, OpRole::kReduceMax);
  ops.Mark({"Min"}, kNoAliasing, OpRole::kReduceMin);
  ops.Mark({"BiasAddGrad"}, kNoAliasing, OpRole::kBiasAddGrad);
  ops.Mark({"L2Loss"}, kNoAliasing, OpRole::kL2Loss);
  ops.Mark({"Prod", "EuclideanNorm", "All", "Any", "ArgMax", "ArgMin"}, kNoAliasing);
}

}  // namespace partita
