// One step of a gated recurrent unit, and its gradient.

#include "kernels/cpu/nn/recurrent.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Direction = GateGemms::Direction;

enum GruInput : uint8_t {
  kGruX,
  kOldState,
  kGateWeights,
  kCandidateWeights,
  kGateBias,
  kCandidateBias,
  // Only the gradient op has the inputs from here on.
  kReset,
  kUpdate,
  kCandidateState,
  kOutputGradient,
};

struct Gru {
  RecurrentGeometry cell;
  GateFunctions functions;
  // The reset gate's columns come before the update gate's.
  GateGemms gates;
  GateGemms candidate;
};

const float* In(const KernelContext& context, GruInput input) {
  return context.input(input).data<float>();
}

// [x, state] * weights + bias
absl::StatusOr<Tensor> Project(const GateGemms& gemms, const KernelContext& context,
                               const float* state, GruInput weights, GruInput bias) {
  const int64_t width = context.input(bias).size();
  const Shape shape{context.input(kGruX).dim(0), width};
  ASSIGN_OR_RETURN(Tensor sums, context.Allocate(DType::kFloat32, shape));
  ASSIGN_OR_RETURN(Tensor from_state, context.Allocate(DType::kFloat32, shape));
  auto* sum = sums.mutable_data<float>();
  auto* addend = from_state.mutable_data<float>();
  RETURN_IF_ERROR(gemms.WithFeatures(context.env(), In(context, kGruX), In(context, weights), sum));
  RETURN_IF_ERROR(gemms.WithState(context.env(), state, In(context, weights), addend));
  const float* offset = In(context, bias);
  for (int64_t row = 0; row < sums.size(); row += width) {
    PollInterrupt(width);
    for (int64_t i = 0; i < width; ++i) sum[row + i] += addend[row + i] + offset[i];
  }
  return sums;
}

absl::Status GruForward(const Gru& gru, KernelContext& context) {
  const int64_t units = gru.cell.units;
  const int64_t size = gru.cell.state_size();
  const float* state = In(context, kOldState);
  auto* reset = context.output(0).mutable_data<float>();
  auto* update = context.output(1).mutable_data<float>();
  auto* candidate = context.output(2).mutable_data<float>();
  auto* output = context.output(3).mutable_data<float>();

  ASSIGN_OR_RETURN(const Tensor gates, Project(gru.gates, context, state, kGateWeights, kGateBias));
  for (int64_t row = 0; row < size; row += units) {
    PollInterrupt(16 * units);
    gru.functions.sigmoid.Run(gates.data<float>() + 2 * row, reset + row, units);
    gru.functions.sigmoid.Run(gates.data<float>() + 2 * row + units, update + row, units);
  }
  // The output is free until the end, so it holds the state after the reset.
  for (int64_t i = 0; i < size; ++i) output[i] = state[i] * reset[i];
  ASSIGN_OR_RETURN(const Tensor sums,
                   Project(gru.candidate, context, output, kCandidateWeights, kCandidateBias));
  gru.functions.tanh.Run(sums.data(), candidate, size);
  for (int64_t i = 0; i < size; ++i)
    output[i] = update[i] * (state[i] - candidate[i]) + candidate[i];
  return absl::OkStatus();
}

absl::Status GruBackward(const Gru& gru, KernelContext& context) {
  const KernelEnv& env = context.env();
  const int64_t units = gru.cell.units;
  const int64_t size = gru.cell.state_size();
  const float* state = In(context, kOldState);
  const float* reset = In(context, kReset);
  const float* update = In(context, kUpdate);
  const float* candidate = In(context, kCandidateState);
  const float* d_output = In(context, kOutputGradient);
  auto* d_x = context.output(0).mutable_data<float>();
  auto* d_state = context.output(1).mutable_data<float>();
  auto* d_candidate = context.output(2).mutable_data<float>();
  auto* d_gates = context.output(3).mutable_data<float>();
  const int64_t x_size = context.input(kGruX).size();
  ASSIGN_OR_RETURN(Tensor scratch, context.Allocate(DType::kFloat32, {size + x_size}));
  auto* d_reset_state = scratch.mutable_data<float>();
  float* d_x_by_candidate = d_reset_state + size;

  for (int64_t i = 0; i < size; ++i) {
    d_candidate[i] = d_output[i] * (1 - update[i]) * TanhSlope(candidate[i]);
  }
  const float* weights = In(context, kCandidateWeights);
  RETURN_IF_ERROR(gru.candidate.WithState(env, d_candidate, weights, d_reset_state));
  RETURN_IF_ERROR(gru.candidate.WithFeatures(env, d_candidate, weights, d_x_by_candidate));
  for (int64_t row = 0; row < size; row += units) {
    PollInterrupt(16 * units);
    for (int64_t i = row; i < row + units; ++i) {
      d_gates[row + i] = d_reset_state[i] * state[i] * SigmoidSlope(reset[i]);
      d_gates[row + units + i] = d_output[i] * (state[i] - candidate[i]) * SigmoidSlope(update[i]);
    }
  }
  RETURN_IF_ERROR(gru.gates.WithState(env, d_gates, In(context, kGateWeights), d_state));
  RETURN_IF_ERROR(gru.gates.WithFeatures(env, d_gates, In(context, kGateWeights), d_x));
  for (int64_t i = 0; i < size; ++i)
    d_state[i] += d_reset_state[i] * reset[i] + d_output[i] * update[i];
  for (int64_t i = 0; i < x_size; ++i) d_x[i] += d_x_by_candidate[i];
  return absl::OkStatus();
}

template <Direction kDirection>
absl::StatusOr<Kernel> MakeGru(const OpContext& op) {
  Gru gru;
  ASSIGN_OR_RETURN(gru.cell, RecurrentGeometryOf(op));
  if (gru.cell.state_size() == 0) return Kernel(ZeroAllOutputs);
  ASSIGN_OR_RETURN(gru.functions, GateFunctions::Find());
  ASSIGN_OR_RETURN(gru.gates, GateGemms::Create(gru.cell, 2, kDirection));
  ASSIGN_OR_RETURN(gru.candidate, GateGemms::Create(gru.cell, 1, kDirection));
  return MakeKernel(kDirection == Direction::kForward ? GruForward : GruBackward, std::move(gru));
}

}  // namespace

void AddGruKernels(KernelRegistry& kernels) {
  kernels.Add("GRUBlockCell", MakeGru<Direction::kForward>);
  kernels.Add("GRUBlockCellGrad", MakeGru<Direction::kBackward>);
}

}  // namespace partita
