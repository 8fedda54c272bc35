// LSTMBlockCell, BlockLSTM, GRUBlockCell and their gradients.

#include "kernels/ops/nn/recurrent.h"

#include <string>

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

constexpr int kLstmGates = 4;

absl::Status RequireWeights(const OpContext& op, const RecurrentGeometry& cell, int gates,
                            int weights, int bias) {
  ASSIGN_OR_RETURN(const Shape matrix,
                   Shape::Create(Dims{cell.features + cell.units, gates * cell.units}));
  RETURN_IF_ERROR(op.RequireShape(weights, matrix));
  return op.RequireShape(bias, matrix.From(1));
}

// The shape of `x`, with units in the place of its features. All inputs from
// `first_saved` on must have it.
absl::StatusOr<Shape> CheckActivations(const OpContext& op, const RecurrentGeometry& cell,
                                       int first_saved) {
  Dims dims = op.shape(cell.x_input).dims();
  dims.back() = cell.units;
  ASSIGN_OR_RETURN(Shape shape, Shape::Create(dims));
  for (int i = first_saved; i < op.num_inputs(); ++i) RETURN_IF_ERROR(op.RequireShape(i, shape));
  return shape;
}

absl::StatusOr<Shape> CheckLstm(const OpContext& op) {
  ASSIGN_OR_RETURN(const RecurrentGeometry cell, RecurrentGeometryOf(op));
  const int x = cell.x_input;
  RETURN_IF_ERROR(op.RequireShape(x + 2, op.shape(x + 1)));
  RETURN_IF_ERROR(RequireWeights(op, cell, kLstmGates, x + 3, x + 7));
  for (const int peephole : {4, 5, 6}) RETURN_IF_ERROR(op.RequireShape(x + peephole, {cell.units}));
  return CheckActivations(op, cell, x + 8);
}

absl::StatusOr<Shape> CheckGru(const OpContext& op) {
  ASSIGN_OR_RETURN(const RecurrentGeometry cell, RecurrentGeometryOf(op));
  RETURN_IF_ERROR(RequireWeights(op, cell, /*gates=*/2, /*weights=*/2, /*bias=*/4));
  RETURN_IF_ERROR(RequireWeights(op, cell, /*gates=*/1, /*weights=*/3, /*bias=*/5));
  return CheckActivations(op, cell, 6);
}

template <absl::StatusOr<Shape> (*kCheck)(const OpContext&)>
absl::Status ForwardShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape shape, kCheck(op));
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(op.SetOutput(i, shape));
  return absl::OkStatus();
}

absl::Status LstmCellGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape state, CheckLstm(op));
  RETURN_IF_ERROR(op.SetOutput(0, state));
  for (const int i : {2, 3, 4}) RETURN_IF_ERROR(op.SetOutput(i, state.From(1)));
  return op.SetOutputDims(1, {state[0], kLstmGates * state[1]});
}

absl::Status LstmSequenceGradShape(OpContext& op) {
  RETURN_IF_ERROR(CheckLstm(op).status());
  for (int i = 0; i < op.num_outputs(); ++i) RETURN_IF_ERROR(op.SetOutput(i, op.shape(i + 1)));
  return absl::OkStatus();
}

absl::Status GruGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Shape state, CheckGru(op));
  RETURN_IF_ERROR(op.SetOutput(0, op.shape(0)));
  for (const int i : {1, 2}) RETURN_IF_ERROR(op.SetOutput(i, state));
  return op.SetOutputDims(3, {state[0], 2 * state[1]});
}

void AddLstmOps(OpRegistry& ops) {
  const std::string cell = "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T";
  const std::string sequence = "seq_len_max: host int64, " + cell;
  const char* const saved = "i: T, cs: T, f: T, o: T, ci: T, co: T";
  const std::string results = absl::StrCat(" -> ", saved, ", h: T");
  const std::string attrs = "T: float16|float32; use_peephole: bool";
  const std::string v1 = attrs + " = false; forget_bias: float = 1; cell_clip: float = 3";
  const std::string v2 = attrs + " = false; cell_clip: float = 0";
  ops.Add("LSTMBlockCell", cell + results, v1, ForwardShape<CheckLstm>);
  ops.Add("BlockLSTM", sequence + results, v1, ForwardShape<CheckLstm>);
  ops.Add("BlockLSTMV2", sequence + results, v2, ForwardShape<CheckLstm>);

  const char* const peepholes = "wci_grad: T, wcf_grad: T, wco_grad: T";
  ops.Add("LSTMBlockCellGrad",
          absl::StrCat(cell, ", ", saved, ", cs_grad: T, h_grad: T -> cs_prev_grad: T, dicfo: T, ",
                       peepholes),
          attrs, LstmCellGradShape);
  for (const char* name : {"BlockLSTMGrad", "BlockLSTMGradV2"}) {
    ops.Add(name,
            absl::StrCat(sequence, ", ", saved, ", h: T, cs_grad: T, h_grad: T -> ",
                         "x_grad: T, cs_prev_grad: T, h_prev_grad: T, w_grad: T, ", peepholes,
                         ", b_grad: T"),
            attrs, LstmSequenceGradShape);
  }
}

void AddGruOps(OpRegistry& ops) {
  const std::string inputs = "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T";
  ops.Add("GRUBlockCell", inputs + " -> r: T, u: T, c: T, h: T", "T: float32",
          ForwardShape<CheckGru>);
  ops.Add(
      "GRUBlockCellGrad",
      inputs + ", r: T, u: T, c: T, d_h: T -> d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T",
      "T: float32", GruGradShape);
}

}  // namespace

absl::StatusOr<RecurrentGeometry> RecurrentGeometryOf(const OpContext& op) {
  const bool is_sequence = op.input_name(0) == "seq_len_max";
  const int x = is_sequence ? 1 : 0;
  RETURN_IF_ERROR(op.RequireRank(x, is_sequence ? 3 : 2));
  RETURN_IF_ERROR(op.RequireRank(x + 1, 2));
  RecurrentGeometry cell{.x_input = x,
                         .batch = op.shape(x)[-2],
                         .features = op.shape(x)[-1],
                         .units = op.shape(x + 1)[1]};
  ASSIGN_OR_RETURN(const Shape state, Shape::Create(Dims{cell.batch, cell.units}));
  RETURN_IF_ERROR(op.RequireShape(x + 1, state));
  if (!is_sequence) return cell;
  RETURN_IF_ERROR(op.RequireRank(0, 0));
  ASSIGN_OR_RETURN(cell.steps, op.IntInput(0));
  if (cell.steps < 0 || cell.steps > op.shape(x)[0]) {
    return InvalidArgument("seq_len_max is ", cell.steps, ", but 'x' has shape ", op.shape(x));
  }
  return cell;
}

void AddRecurrentOps(OpRegistry& ops) {
  AddLstmOps(ops);
  AddGruOps(ops);
}

}  // namespace partita
