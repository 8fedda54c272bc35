// Fill, ZerosLike, OnesLike, Empty, Range, LinSpace and OneHot.

#include "kernels/ops/array/fill.h"

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"
#include "tensor/dispatch.h"
#include "tensor/summary.h"

namespace partita {
namespace {

// Old graphs give a vector of one element where a scalar is meant.
absl::Status RequireOneValue(const OpContext& op, int input) {
  return op.shape(input) == Shape({1}) ? absl::OkStatus() : op.RequireRank(input, 0);
}

absl::Status ShapeFromFirstValue(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape shape, op.ShapeInput(0));
  return op.SetOutput(0, shape);
}

absl::Status FillShape(OpContext& op) {
  RETURN_IF_ERROR(RequireOneValue(op, 1));
  return ShapeFromFirstValue(op);
}

absl::Status BadRange(const OpContext& op, std::string_view problem) {
  return InvalidArgument("the range from ", ElementToString(op.value(0), 0), " to ",
                         ElementToString(op.value(1), 0), " in steps of ",
                         ElementToString(op.value(2), 0), " ", problem);
}

template <typename T>
absl::StatusOr<int64_t> CheckedRangeLength(const OpContext& op) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const auto given = [&](int input) { return op.value(input).scalar<T>(); };
  const auto start = ConvertElement<Wide>(given(0));
  const auto limit = ConvertElement<Wide>(given(1));
  const auto delta = ConvertElement<Wide>(given(2));
  if (delta == 0 || (delta > 0 ? start > limit : start < limit)) {
    return BadRange(op, "never reaches its limit");
  }
  const int64_t length = RangeLength(given(0), given(1), given(2));
  if (length > Shape::kMaxElements) return BadRange(op, "has too many elements");
  return length;
}

absl::Status RangeShape(OpContext& op) {
  for (int i = 0; i < 3; ++i) RETURN_IF_ERROR(RequireOneValue(op, i));
  const auto measure = [&]<typename T>() { return CheckedRangeLength<T>(op); };
  ASSIGN_OR_RETURN(const int64_t length, Dispatch<RangeTypes>(op.dtype(0), measure));
  return op.SetOutput(0, {length});
}

absl::Status LinSpaceShape(OpContext& op) {
  RETURN_IF_ERROR(ScalarInputs(op));
  const int64_t count = IntegerAt(op.value(2), 0);
  if (count <= 0) return InvalidArgument("num must be positive, but is ", count);
  return op.SetOutputDims(0, {count});
}

absl::Status OneHotShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireScalars({1, 2, 3}));
  const int64_t axis = op.attrs().Int("axis");
  if (axis < -1 || axis > op.rank(0)) {
    return InvalidArgument("axis ", axis, " is not in [-1, ", op.rank(0), "]");
  }
  const int64_t depth = IntegerAt(op.value(1), 0);
  if (depth < 0) return InvalidArgument("depth must not be negative, but is ", depth);
  Dims dims = op.shape(0).dims();
  dims.insert(axis == -1 ? dims.end() : dims.begin() + axis, depth);
  return op.SetOutputDims(0, dims);
}

}  // namespace

void AddFillOps(OpRegistry& ops) {
  ops.Add("Fill", "dims: host index_type, value: T -> output: T",
          "T: type; index_type: index = int32", FillShape);
  // ZerosLike lacks kReadsOnlyShapes, because the zeros of a variant depend on what it holds.
  ops.Add("ZerosLike", "x: T -> y: T", "T: type", ShapeOfFirstInput, kInPlace);
  ops.Add("OnesLike", "x: T -> y: T", "T: plain", ShapeOfFirstInput, kReadsOnlyShapes);
  ops.Add("Empty", "shape: host int32 -> output: dtype", "dtype: type; init: bool = false",
          ShapeFromFirstValue);
  ops.Add("Range", "start: host Tidx, limit: host Tidx, delta: host Tidx -> output: Tidx",
          "Tidx: floating|signed|uint16|uint32 = int32", RangeShape);
  ops.Add("LinSpace", "start: T, stop: T, num: host Tidx -> output: T",
          "T: floating; Tidx: index = int32", LinSpaceShape);
  ops.Add("OneHot", "indices: TI, depth: host int32, on_value: T, off_value: T -> output: T",
          "axis: int = -1; T: type; TI: uint8|int8|index = int64", OneHotShape);

  ops.Mark({"Fill"}, kNoAliasing, OpRole::kFill);
}

}  // namespace partita
