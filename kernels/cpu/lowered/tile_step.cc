#include "kernels/cpu/lowered/tile_step.h"

#include <algorithm>

#include "kernels/cpu/simd/softmax_rows.h"
#include "kernels/framework/op_role.h"
#include "kernels/ops/math/elementwise.h"

namespace partita {
namespace {

using Granularity = FusedProgram::Granularity;

Reducer ReducerOf(OpRole role) {
  if (role == OpRole::kSum) return Reducer::kSum;
  return role == OpRole::kReduceMax ? Reducer::kMax : Reducer::kMin;
}

}  // namespace

TileStep::TileStep(std::span<const Argument> operands, Argument result)
    : result_(result.place), is_per_row_(result.granularity == Granularity::kPerRow) {
  std::ranges::copy(operands, operands_.begin());
  for (const Argument& operand : operands)
    is_flat_ &=
        operand.granularity == result.granularity || operand.granularity == Granularity::kOne;
}

absl::StatusOr<TileStep> TileStep::Of(const Operation& operation,
                                      std::span<const Argument> operands, Argument result) {
  TileStep step(operands, result);
  RETURN_IF_ERROR(step.ChooseLoop(operation));
  return step;
}

absl::StatusOr<TileStep> TileStep::Accumulating(DType dtype, Argument operand, Argument sums) {
  TileStep step(std::array{sums, operand}, sums);
  RETURN_IF_ERROR(step.ChooseBinary("Add", dtype, 0));
  return step;
}

absl::Status TileStep::ChooseBinary(std::string_view op, DType dtype, float parameter) {
  ASSIGN_OR_RETURN(binary_, BinaryLoop::Find(op, dtype, parameter));
  run_ = RunBinary;
  cost_ = binary_.cost();
  return absl::OkStatus();
}

absl::Status TileStep::ChooseLoop(const Operation& operation) {
  const OpDef& def = *operation.def;
  const DType dtype = operation.inputs[0].dtype;
  const DType result = operation.outputs[0].dtype;
  if (def.role == OpRole::kCast) {
    ASSIGN_OR_RETURN(convert_, FindConvertLoop(dtype, result));
    run_ = RunCast;
  } else if (def.role == OpRole::kSelect) {
    ASSIGN_OR_RETURN(select_, FindSelectLoop(result));
    width_ = static_cast<int64_t>(DTypeSize(result));
    run_ = RunSelect;
  } else if (def.role == OpRole::kSoftmax) {
    run_ = dtype == DType::kFloat32 ? RunSoftmax<float> : RunSoftmax<double>;
    cost_ = SoftmaxRows<float>::kCost;
  } else if (!def.Is(kElementwise)) {
    ASSIGN_OR_RETURN(const ReduceLoops loops, ReduceLoops::Find(ReducerOf(def.role), dtype));
    reduce_ = loops.each_row;
    run_ = RunReduce;
  } else if (operation.inputs.size() == 2) {
    return ChooseBinary(def.name, dtype, LoopParameter(operation.attrs));
  } else {
    ASSIGN_OR_RETURN(unary_, UnaryLoop::Find(def.name, dtype, LoopParameter(operation.attrs)));
    run_ = RunUnary;
    cost_ = unary_.cost();
  }
  return absl::OkStatus();
}

inline Operand TileStep::OperandAt(int index, std::byte* const* addresses, const Tile& tile) const {
  const auto [place, granularity] = operands_[index];
  if (is_flat_ || granularity == Granularity::kOne || granularity == Granularity::kPerColumn)
    return {.data = addresses[place], .repeats = granularity == Granularity::kOne};
  if (granularity == Granularity::kAll)
    return {.data = addresses[place], .row_stride = tile.columns};
  return {.data = addresses[place], .row_stride = 1, .repeats = true};
}

void TileStep::RunUnary(const TileStep& step, std::byte* const* addresses, const Tile& tile) {
  step.unary_.Run(addresses[step.operands_[0].place], addresses[step.result_], step.CountIn(tile));
}

void TileStep::RunCast(const TileStep& step, std::byte* const* addresses, const Tile& tile) {
  step.convert_(addresses[step.operands_[0].place], addresses[step.result_], step.CountIn(tile));
}

void TileStep::RunBinary(const TileStep& step, std::byte* const* addresses, const Tile& tile) {
  step.binary_.Run({.a = step.OperandAt(0, addresses, tile),
                    .b = step.OperandAt(1, addresses, tile),
                    .out = addresses[step.result_],
                    .rows = step.is_flat_ ? 1 : tile.rows,
                    .cols = step.is_flat_ ? step.CountIn(tile) : tile.columns});
}

void TileStep::RunSelect(const TileStep& step, std::byte* const* addresses, const Tile& tile) {
  const int64_t count = step.is_flat_ ? step.CountIn(tile) : tile.columns;
  for (int64_t row = 0; row < (step.is_flat_ ? 1 : tile.rows); ++row) {
    const auto in_row = [&](int index, int64_t width) {
      Operand operand = step.OperandAt(index, addresses, tile);
      operand.data = static_cast<const std::byte*>(operand.data) + row * operand.row_stride * width;
      return operand;
    };
    step.select_(in_row(0, 1), in_row(1, step.width_), in_row(2, step.width_),
                 addresses[step.result_] + row * count * step.width_, count);
  }
}

void TileStep::RunReduce(const TileStep& step, std::byte* const* addresses, const Tile& tile) {
  step.reduce_(addresses[step.operands_[0].place], tile.rows, tile.columns, tile.columns,
               addresses[step.result_]);
}

template <typename T>
void TileStep::RunSoftmax(const TileStep& step, std::byte* const* addresses, const Tile& tile) {
  static const auto kSoftmax = SoftmaxRows<T>::Find().softmax;
  kSoftmax(reinterpret_cast<const T*>(addresses[step.operands_[0].place]),
           reinterpret_cast<T*>(addresses[step.result_]), tile.rows, tile.columns);
}

}  // namespace partita
