// Long short-term memory for one step or for a sequence, and its gradients.

#include <algorithm>
#include <utility>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/cpu/nn/recurrent.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Direction = GateGemms::Direction;

constexpr int kGates = 4;

// Inputs, counted from `x`. A gradient takes the forward results after these.
enum LstmInput : uint8_t {
  kLstmX,
  kFirstMemory,
  kFirstState,
  kWeights,
  kInputPeephole,
  kForgetPeephole,
  kOutputPeephole,
  kBias,
  kInputCount,
};

// The results of the forward pass. The squashed memory is its tanh.
enum Result : uint8_t {
  kInputGate,
  kMemory,
  kForgetGate,
  kOutputGate,
  kCandidate,
  kSquashed,
  kState
};

// Where each gate starts in a row of the weights.
struct GateColumns {
  int64_t input;
  int64_t candidate;
  int64_t forget;
  int64_t output;
};

struct Lstm {
  const float* In(const KernelContext& context, int input) const {
    return context.input(cell.x_input + input).data<float>();
  }
  // A result of the forward pass, which a gradient op takes as an input.
  const float* Saved(const KernelContext& context, Result result) const {
    return In(context, int{kInputCount} + result);
  }

  RecurrentGeometry cell;
  GateColumns columns;
  bool has_peepholes;
  float forget_bias = 0;
  // The memory is clipped to this if it is positive. The gradient ignores it, as TensorFlow's does.
  float clip = 0;
  GateFunctions functions;
  GateGemms gemms;
};

void AddProducts(const float* a, const float* b, int64_t count, float* sums) {
  for (int64_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

// Finishes one step of one batch entry. `sums` holds its gates before activation, and `at` is
// its position in the results.
void Activate(const Lstm& lstm, float* sums, const float* old_memory, int64_t at,
              KernelContext& context) {
  const int64_t units = lstm.cell.units;
  const auto out = [&](Result result) { return context.output(result).mutable_data<float>() + at; };
  const auto open_gate = [&](Result gate, int64_t column, LstmInput peephole, const float* seen) {
    if (lstm.has_peepholes) AddProducts(seen, lstm.In(context, peephole), units, sums + column);
    lstm.functions.sigmoid.Run(sums + column, out(gate), units);
  };
  for (int64_t i = 0; i < units; ++i) sums[lstm.columns.forget + i] += lstm.forget_bias;
  open_gate(kInputGate, lstm.columns.input, kInputPeephole, old_memory);
  open_gate(kForgetGate, lstm.columns.forget, kForgetPeephole, old_memory);
  lstm.functions.tanh.Run(sums + lstm.columns.candidate, out(kCandidate), units);

  // The results start as zeros.
  float* memory = out(kMemory);
  AddProducts(out(kInputGate), out(kCandidate), units, memory);
  AddProducts(out(kForgetGate), old_memory, units, memory);
  if (lstm.clip > 0) {
    for (int64_t i = 0; i < units; ++i) memory[i] = std::clamp(memory[i], -lstm.clip, lstm.clip);
  }
  lstm.functions.tanh.Run(memory, out(kSquashed), units);
  open_gate(kOutputGate, lstm.columns.output, kOutputPeephole, memory);
  AddProducts(out(kOutputGate), out(kSquashed), units, out(kState));
}

absl::Status LstmForward(const Lstm& lstm, KernelContext& context) {
  const RecurrentGeometry& cell = lstm.cell;
  const int64_t width = kGates * cell.units;
  const float* weights = lstm.In(context, kWeights);
  const float* bias = lstm.In(context, kBias);
  RETURN_IF_ERROR(ZeroAllOutputs(context));
  ASSIGN_OR_RETURN(Tensor from_x,
                   context.Allocate(DType::kFloat32, {cell.steps, cell.batch, width}));
  ASSIGN_OR_RETURN(Tensor from_state, context.Allocate(DType::kFloat32, {cell.batch, width}));
  RETURN_IF_ERROR(lstm.gemms.WithFeatures(context.env(), lstm.In(context, kLstmX), weights,
                                          from_x.mutable_data<float>()));
  const float* memory = lstm.In(context, kFirstMemory);
  const float* state = lstm.In(context, kFirstState);
  for (int64_t step = 0; step < cell.steps; ++step) {
    PollInterrupt(12 * cell.batch * width);
    const int64_t first = step * cell.state_size();
    RETURN_IF_ERROR(
        lstm.gemms.WithState(context.env(), state, weights, from_state.mutable_data<float>()));
    context.ParallelFor(cell.batch, 12 * width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin * cell.units; row < end * cell.units; row += cell.units) {
        float* sums = from_x.mutable_data<float>() + kGates * (first + row);
        const float* addends = from_state.data<float>() + kGates * row;
        for (int64_t i = 0; i < width; ++i) sums[i] += addends[i] + bias[i];
        Activate(lstm, sums, memory + row, first + row, context);
      }
    });
    memory = context.output(kMemory).data<float>() + first;
    state = context.output(kState).data<float>() + first;
  }
  return absl::OkStatus();
}

// The gradients that one step works on.
struct StepGradients {
  // The gradient of the step's state.
  const float* state;
  // On entry the gradient of the step's memory, and on return that of the previous memory.
  float* memory;
  // The gradient of the gates before activation.
  float* gates;
  // Sums over the batch and the steps.
  float* input_peephole;
  float* forget_peephole;
  float* output_peephole;
};

void StepBack(const Lstm& lstm, const KernelContext& context, int64_t step,
              const StepGradients& d) {
  const int64_t units = lstm.cell.units;
  const int64_t size = lstm.cell.state_size();
  const auto saved = [&](Result result) { return lstm.Saved(context, result) + step * size; };
  const float* input = saved(kInputGate);
  const float* forget = saved(kForgetGate);
  const float* output = saved(kOutputGate);
  const float* candidate = saved(kCandidate);
  const float* squashed = saved(kSquashed);
  const float* memory = saved(kMemory);
  const float* old_memory = step == 0 ? lstm.In(context, kFirstMemory) : memory - size;
  for (int64_t row = 0; row < size; row += units) {
    PollInterrupt(16 * units);
    float* d_input = d.gates + kGates * row + lstm.columns.input;
    float* d_candidate = d.gates + kGates * row + lstm.columns.candidate;
    float* d_forget = d.gates + kGates * row + lstm.columns.forget;
    float* d_output = d.gates + kGates * row + lstm.columns.output;
    const auto through_peephole = [&](const float* d_gate, LstmInput weights, const float* seen,
                                      float* d_weights) {
      if (!lstm.has_peepholes) return;
      AddProducts(d_gate, lstm.In(context, weights), units, d.memory + row);
      AddProducts(d_gate, seen + row, units, d_weights);
    };
    for (int64_t i = row; i < row + units; ++i) {
      d_output[i - row] = d.state[i] * squashed[i] * SigmoidSlope(output[i]);
      d.memory[i] += d.state[i] * output[i] * TanhSlope(squashed[i]);
    }
    through_peephole(d_output, kOutputPeephole, memory, d.output_peephole);
    for (int64_t i = row; i < row + units; ++i) {
      d_input[i - row] = d.memory[i] * candidate[i] * SigmoidSlope(input[i]);
      d_candidate[i - row] = d.memory[i] * input[i] * TanhSlope(candidate[i]);
      d_forget[i - row] = d.memory[i] * old_memory[i] * SigmoidSlope(forget[i]);
      d.memory[i] *= forget[i];
    }
    through_peephole(d_input, kInputPeephole, old_memory, d.input_peephole);
    through_peephole(d_forget, kForgetPeephole, old_memory, d.forget_peephole);
  }
}

// These are the last two inputs of both gradient ops.
const float* GivenMemoryGradient(const KernelContext& context) {
  return context.input(context.num_inputs() - 2).data<float>();
}
const float* GivenStateGradient(const KernelContext& context) {
  return context.input(context.num_inputs() - 1).data<float>();
}

absl::Status CellBackward(const Lstm& lstm, KernelContext& context) {
  const auto out = [&](int i) { return context.output(i).mutable_data<float>(); };
  RETURN_IF_ERROR(ZeroAllOutputs(context));
  std::copy_n(GivenMemoryGradient(context), lstm.cell.state_size(), out(0));
  StepBack(lstm, context, 0,
           {.state = GivenStateGradient(context),
            .memory = out(0),
            .gates = out(1),
            .input_peephole = out(2),
            .forget_peephole = out(3),
            .output_peephole = out(4)});
  return absl::OkStatus();
}

struct SequenceGradient {
  Lstm lstm;
  // These give the two parts of the weights' gradient, for all steps at once.
  Gemm of_feature_weights;
  Gemm of_state_weights;
};

void Add(const float* addends, int64_t count, float* sums) {
  PollInterrupt(count);
  for (int64_t i = 0; i < count; ++i) sums[i] += addends[i];
}

absl::Status WriteWeightGradients(const SequenceGradient& gradient, const float* d_gates,
                                  KernelContext& context) {
  const Lstm& lstm = gradient.lstm;
  const int64_t size = lstm.cell.state_size();
  const int64_t width = kGates * lstm.cell.units;
  ASSIGN_OR_RETURN(Tensor old_states, context.Allocate(DType::kFloat32, {lstm.cell.steps, size}));
  float* later = std::copy_n(lstm.In(context, kFirstState), size, old_states.mutable_data<float>());
  InterruptibleCopy(DType::kFloat32, lstm.Saved(context, kState), later, old_states.size() - size);
  auto* d_weights = context.output(kWeights).mutable_data<float>();
  RETURN_IF_ERROR(gradient.of_feature_weights.Run(context.env(),
                                                  {lstm.In(context, kLstmX), d_gates, d_weights}));
  RETURN_IF_ERROR(gradient.of_state_weights.Run(
      context.env(), {old_states.data(), d_gates, d_weights + lstm.cell.features * width}));
  for (int64_t row = 0; row < lstm.cell.steps * lstm.cell.batch; ++row) {
    Add(d_gates + row * width, width, context.output(kBias).mutable_data<float>());
  }
  return absl::OkStatus();
}

// Output i is the gradient of input i, counted from `x`.
absl::Status SequenceBackward(const SequenceGradient& gradient, KernelContext& context) {
  const Lstm& lstm = gradient.lstm;
  const int64_t size = lstm.cell.state_size();
  const float* weights = lstm.In(context, kWeights);
  const auto out = [&](LstmInput input) { return context.output(input).mutable_data<float>(); };
  RETURN_IF_ERROR(ZeroAllOutputs(context));
  ASSIGN_OR_RETURN(Tensor gates,
                   context.Allocate(DType::kFloat32, {lstm.cell.steps, kGates, size}));
  for (int64_t step = lstm.cell.steps - 1; step >= 0; --step) {
    float* d_gates = gates.mutable_data<float>() + step * kGates * size;
    Add(GivenMemoryGradient(context) + step * size, size, out(kFirstMemory));
    Add(GivenStateGradient(context) + step * size, size, out(kFirstState));
    StepBack(lstm, context, step,
             {.state = out(kFirstState),
              .memory = out(kFirstMemory),
              .gates = d_gates,
              .input_peephole = out(kInputPeephole),
              .forget_peephole = out(kForgetPeephole),
              .output_peephole = out(kOutputPeephole)});
    RETURN_IF_ERROR(lstm.gemms.WithState(context.env(), d_gates, weights, out(kFirstState)));
  }
  RETURN_IF_ERROR(
      lstm.gemms.WithFeatures(context.env(), gates.data<float>(), weights, out(kLstmX)));
  return WriteWeightGradients(gradient, gates.data<float>(), context);
}

absl::StatusOr<Kernel> MakeLstmForward(const OpContext& op, Lstm lstm) {
  if (op.attrs().Has("forget_bias")) lstm.forget_bias = op.attrs().Float("forget_bias");
  lstm.clip = op.attrs().Float("cell_clip");
  ASSIGN_OR_RETURN(lstm.functions, GateFunctions::Find());
  ASSIGN_OR_RETURN(lstm.gemms, GateGemms::Create(lstm.cell, kGates, Direction::kForward));
  return MakeKernel(LstmForward, std::move(lstm));
}

absl::StatusOr<Kernel> MakeCellBackward(const OpContext& /*op*/, Lstm lstm) {
  return MakeKernel(CellBackward, std::move(lstm));
}

absl::StatusOr<Kernel> MakeSequenceBackward(const OpContext& /*op*/, Lstm lstm) {
  const RecurrentGeometry cell = lstm.cell;
  const auto over_all_steps = [&](int64_t sources) {
    return Gemm::Create(DType::kFloat32, {.rows = sources,
                                          .depth = cell.steps * cell.batch,
                                          .columns = kGates * cell.units,
                                          .transpose_a = true});
  };
  ASSIGN_OR_RETURN(lstm.gemms, GateGemms::Create(cell, kGates, Direction::kBackward));
  SequenceGradient gradient{.lstm = std::move(lstm)};
  ASSIGN_OR_RETURN(gradient.of_feature_weights, over_all_steps(cell.features));
  ASSIGN_OR_RETURN(gradient.of_state_weights, over_all_steps(cell.units));
  return MakeKernel(SequenceBackward, std::move(gradient));
}

template <absl::StatusOr<Kernel> (*kFinish)(const OpContext&, Lstm)>
absl::StatusOr<Kernel> MakeLstm(const OpContext& op) {
  ASSIGN_OR_RETURN(const RecurrentGeometry cell, RecurrentGeometryOf(op));
  if (cell.state_size() == 0 || cell.steps == 0) return Kernel(ZeroAllOutputs);
  GateColumns columns{
      .input = 0, .candidate = cell.units, .forget = 2 * cell.units, .output = 3 * cell.units};
  if (op.name().ends_with("V2")) std::swap(columns.candidate, columns.forget);
  return kFinish(
      op, {.cell = cell, .columns = columns, .has_peepholes = op.attrs().Bool("use_peephole")});
}

}  // namespace

void AddLstmKernels(KernelRegistry& kernels) {
  for (const char* name : {"LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"}) {
    kernels.Add(name, ViaFloat(MakeLstm<MakeLstmForward>));
  }
  kernels.Add("LSTMBlockCellGrad", ViaFloat(MakeLstm<MakeCellBackward>));
  for (const char* name : {"BlockLSTMGrad", "BlockLSTMGradV2"}) {
    kernels.Add(name, ViaFloat(MakeLstm<MakeSequenceBackward>));
  }
}

}  // namespace partita
