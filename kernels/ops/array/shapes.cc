// Shape, ShapeN, Size, Rank, Reshape, ExpandDims, Squeeze, Bitcast, BroadcastArgs,
// BroadcastGradientArgs, ConcatOffset, UnravelIndex and InvertPermutation.

#include "kernels/ops/array/shapes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Reads the two inputs as shapes, and puts ones in front of the shorter.
absl::StatusOr<std::array<Dims, 2>> AlignForBroadcast(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  std::array<Dims, 2> sizes = {Integers(op.value(0)), Integers(op.value(1))};
  const size_t rank = std::max(sizes[0].size(), sizes[1].size());
  for (Dims& dims : sizes) dims = Join(Dims(rank - dims.size(), 1), dims);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (sizes[0][axis] != sizes[1][axis] && sizes[0][axis] != 1 && sizes[1][axis] != 1) {
      return InvalidArgument("shapes ", DimsToString(Integers(op.value(0))), " and ",
                             DimsToString(Integers(op.value(1))), " cannot be broadcast together");
    }
  }
  return sizes;
}

absl::Status SetIntegerOutputs(OpContext& op, const IntegerResults& results, bool are_scalars) {
  RETURN_IF_ERROR(results.status());
  for (int i = 0; i < op.num_outputs(); ++i) {
    const Dims& values = (*results)[i];
    for (const int64_t value : values) {
      if (op.output_dtype(i) == DType::kInt32 && !std::in_range<int32_t>(value)) {
        return InvalidArgument("the result ", value, " does not fit in int32");
      }
    }
    RETURN_IF_ERROR(op.SetOutput(i, are_scalars ? Shape() : Shape({std::ssize(values)})));
  }
  return absl::OkStatus();
}

template <IntegerResults (*Compute)(const OpContext&)>
absl::Status VectorsFrom(OpContext& op) {
  return SetIntegerOutputs(op, Compute(op), /*are_scalars=*/false);
}

template <IntegerResults (*Compute)(const OpContext&)>
absl::Status ScalarFrom(OpContext& op) {
  return SetIntegerOutputs(op, Compute(op), /*are_scalars=*/true);
}

int64_t ProductOfPositive(const Dims& dims) {
  int64_t product = 1;
  for (const int64_t size : dims) {
    if (size > 0) product = SaturatingMultiply(product, size);
  }
  return product;
}

absl::Status ReshapeShape(OpContext& op) {
  const Shape& input = op.shape(0);
  ASSIGN_OR_RETURN(Dims dims, op.IntsInput(1));
  if (std::ranges::count(dims, -1) > 1) {
    return InvalidArgument("shape ", DimsToString(dims), " has more than one size of -1");
  }
  if (const auto unknown = std::ranges::find(dims, -1); unknown != dims.end()) {
    // If the new shape has a zero, the zeros of both shapes are left out when inferring the size.
    const bool has_zero = std::ranges::count(dims, 0) > 0;
    const int64_t total = has_zero ? ProductOfPositive(input.dims()) : input.num_elements();
    *unknown = total / ProductOfPositive(dims);
  }
  RETURN_IF_ERROR(op.SetOutputDims(0, dims));
  if (op.output_shape(0).num_elements() != input.num_elements()) {
    return InvalidArgument("cannot reshape the ", input.num_elements(), " elements of shape ",
                           input, " to ", DimsToString(Integers(op.value(1))));
  }
  return absl::OkStatus();
}

absl::Status ExpandDimsShape(OpContext& op) {
  if (op.shape(1).num_elements() != 1) return op.RequireRank(1, 0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(IntegerAt(op.value(1), 0), op.rank(0) + 1));
  Dims dims = op.shape(0).dims();
  dims.insert(dims.begin() + axis, 1);
  return op.SetOutputDims(0, dims);
}

absl::Status SqueezeShape(OpContext& op) {
  constexpr int64_t kDropped = -1;
  const Shape& input = op.shape(0);
  const std::vector<int64_t>& named = op.attrs().Ints("squeeze_dims");
  Dims dims = input.dims();
  for (const int64_t given : named) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, input.rank()));
    if (input[axis] != 1) {
      return InvalidArgument("cannot squeeze axis ", given, " of shape ", input,
                             ": its size is not 1");
    }
    dims[axis] = kDropped;
  }
  dims.erase(std::remove(dims.begin(), dims.end(), named.empty() ? 1 : kDropped), dims.end());
  return op.SetOutputDims(0, dims);
}

absl::Status BitcastShape(OpContext& op) {
  const auto from = static_cast<int64_t>(DTypeSize(op.dtype(0)));
  const auto to = static_cast<int64_t>(DTypeSize(op.output_dtype(0)));
  Dims dims = op.shape(0).dims();
  if (from > to) {
    dims.push_back(from / to);
  } else if (from < to) {
    if (dims.empty() || dims.back() != to / from) {
      return InvalidArgument("a bitcast from ", op.dtype(0), " to ", op.output_dtype(0),
                             " needs a last axis of size ", to / from, ", but the shape is ",
                             op.shape(0));
    }
    dims.pop_back();
  }
  return op.SetOutputDims(0, dims);
}

absl::Status UnravelShape(OpContext& op) {
  if (op.rank(0) != 0) RETURN_IF_ERROR(op.RequireRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  const int64_t limit = op.dtype(0) == DType::kInt32 ? std::numeric_limits<int32_t>::max()
                                                     : std::numeric_limits<int64_t>::max();
  const Dims dims = Integers(op.value(1));
  int64_t product = 1;
  for (const int64_t size : dims) {
    if (size <= 0) return InvalidArgument("the sizes ", DimsToString(dims), " must be positive");
    if (product > limit / size)
      return InvalidArgument("the product of ", DimsToString(dims), " overflows ", op.dtype(0));
    product *= size;
  }
  return op.SetOutputDims(0, Join(op.shape(1).dims(), op.shape(0).dims()));
}

absl::Status InvertPermutationShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 1));
  if (!std::in_range<int32_t>(op.shape(0)[0])) {
    return InvalidArgument("a permutation of ", op.shape(0)[0], " elements is too long");
  }
  return ShapeOfFirstInput(op);
}

}  // namespace

IntegerResults InputShapes(const OpContext& op) {
  std::vector<Dims> shapes(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i) shapes[i] = op.shape(i).dims();
  return shapes;
}

IntegerResults InputSize(const OpContext& op) {
  return std::vector<Dims>{Dims{op.shape(0).num_elements()}};
}

IntegerResults InputRank(const OpContext& op) { return std::vector<Dims>{Dims{op.rank(0)}}; }

IntegerResults BroadcastSizes(const OpContext& op) {
  ASSIGN_OR_RETURN(auto sizes, AlignForBroadcast(op));
  for (size_t axis = 0; axis < sizes[0].size(); ++axis) {
    if (sizes[0][axis] == 1) sizes[0][axis] = sizes[1][axis];
  }
  return std::vector<Dims>{sizes[0]};
}

IntegerResults BroadcastGradientAxes(const OpContext& op) {
  ASSIGN_OR_RETURN(const auto sizes, AlignForBroadcast(op));
  std::vector<Dims> axes(2);
  // As in TensorFlow, an axis of size 1 on both sides is listed unless the shapes are equal.
  if (Identical(op.value(0), op.value(1))) return axes;
  for (int side = 0; side < 2; ++side) {
    for (int64_t axis = 0; axis < std::ssize(sizes[side]); ++axis) {
      if (sizes[side][axis] == 1) axes[side].push_back(axis);
    }
  }
  return axes;
}

IntegerResults ConcatOffsets(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  ASSIGN_OR_RETURN(const Shape first, op.ShapeInput(1));
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(0, first.rank()));
  std::vector<Dims> offsets;
  Dims offset(first.rank(), 0);
  for (int i = 1; i < op.num_inputs(); ++i) {
    RETURN_IF_ERROR(op.RequireShape(i, op.shape(1)));
    ASSIGN_OR_RETURN(const Shape shape, op.ShapeInput(i));
    Dims expected = first.dims();
    expected[axis] = shape[axis];
    if (shape.dims() != expected) {
      return InvalidArgument("shapes ", first, " and ", shape, " may differ only on axis ", axis);
    }
    offsets.push_back(offset);
    offset[axis] = SaturatingAdd(offset[axis], shape[axis]);
  }
  return offsets;
}

void AddShapesOps(OpRegistry& ops) {
  ops.Add("Shape", "input: T -> output: out_type", "T: type; out_type: index = int32",
          VectorsFrom<InputShapes>, kReadsOnlyShapes);
  ops.Add("ShapeN", "input: N * T -> output: N * out_type",
          "N: int >= 1; T: type; out_type: index = int32", VectorsFrom<InputShapes>,
          kReadsOnlyShapes);
  ops.Add("Size", "input: T -> output: out_type", "T: type; out_type: index = int32",
          ScalarFrom<InputSize>, kReadsOnlyShapes);
  ops.Add("Rank", "input: T -> output: int32", "T: type", ScalarFrom<InputRank>, kReadsOnlyShapes);

  ops.Add("Reshape", "tensor: T, shape: host Tshape -> output: T", "T: type; Tshape: index = int32",
          ReshapeShape, kReshapesInput);
  ops.Add("ExpandDims", "input: T, dim: host Tdim -> output: T", "T: type; Tdim: index = int32",
          ExpandDimsShape, kReshapesInput);
  ops.Add("Squeeze", "input: T -> output: T", "T: type; squeeze_dims: list(int) >= 0 = []",
          SqueezeShape, kReshapesInput);
  ops.Add("Bitcast", "input: T -> output: type", "T: number; type: number", BitcastShape);

  ops.Add("BroadcastArgs", "s0: host T, s1: host T -> r0: T", "T: index = int32",
          VectorsFrom<BroadcastSizes>);
  ops.Add("BroadcastGradientArgs", "s0: host T, s1: host T -> r0: T, r1: T", "T: index = int32",
          VectorsFrom<BroadcastGradientAxes>);
  ops.Add("ConcatOffset",
          "concat_dim: host int32, shape: host N * shape_type -> offset: N * shape_type",
          "N: int >= 2; shape_type: index = int32", VectorsFrom<ConcatOffsets>);
  ops.Add("UnravelIndex", "indices: Tidx, dims: host Tidx -> output: Tidx", "Tidx: index = int32",
          UnravelShape);
  ops.Add("InvertPermutation", "x: T -> y: T", "T: index = int32", InvertPermutationShape);
}

}  // namespace partita
