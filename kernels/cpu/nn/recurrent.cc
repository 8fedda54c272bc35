#include "kernels/cpu/nn/recurrent.h"

#include <algorithm>

#include "kernels/cpu/common/interruptible_copy.h"

namespace partita {

absl::StatusOr<GateFunctions> GateFunctions::Find() {
  GateFunctions functions;
  ASSIGN_OR_RETURN(functions.sigmoid, UnaryLoop::Find("Sigmoid", DType::kFloat32));
  ASSIGN_OR_RETURN(functions.tanh, UnaryLoop::Find("Tanh", DType::kFloat32));
  return functions;
}

absl::StatusOr<GateGemms> GateGemms::Create(const RecurrentGeometry& cell, int gates,
                                            Direction direction) {
  const int64_t width = gates * cell.units;
  const auto gemm = [&](int64_t rows, int64_t sources) {
    const GemmShape forward{.rows = rows, .depth = sources, .columns = width};
    const GemmShape backward{.rows = rows, .depth = width, .columns = sources, .transpose_b = true};
    return Gemm::Create(DType::kFloat32, direction == Direction::kForward ? forward : backward);
  };
  GateGemms gemms;
  ASSIGN_OR_RETURN(gemms.with_features_, gemm(cell.steps * cell.batch, cell.features));
  ASSIGN_OR_RETURN(gemms.with_state_, gemm(cell.batch, cell.units));
  gemms.state_offset_ = cell.features * width;
  return gemms;
}

absl::Status ZeroAllOutputs(KernelContext& context) {
  for (int i = 0; i < context.num_outputs(); ++i) {
    InterruptibleClear(context.output(i).mutable_data(), context.output(i).byte_size());
  }
  return absl::OkStatus();
}

}  // namespace partita
