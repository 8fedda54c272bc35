// CTCLoss, CTCGreedyDecoder and CTCBeamSearchDecoder, for connectionist temporal classification
// (Graves et al., 2006). The logits have shape [time, batch, classes].

#include <limits>

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status CheckLogits(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireRank(0, 3));
  const Shape& logits = op.shape(0);
  if (logits.num_elements() == 0 || logits[2] >= std::numeric_limits<int32_t>::max()) {
    return InvalidArgument(
        "'inputs' must not be empty, and its classes must fit in int32, but it "
        "has shape ",
        logits);
  }
  return absl::OkStatus();
}

absl::Status LossShape(OpContext& op) {
  RETURN_IF_ERROR(CheckLogits(op));
  const Shape batch{op.shape(0)[1]};
  RETURN_IF_ERROR(op.RequireRank(2, 1));
  RETURN_IF_ERROR(op.RequireShape(1, {op.shape(2)[0], 2}));
  RETURN_IF_ERROR(op.RequireShape(3, batch));
  RETURN_IF_ERROR(op.SetOutput(0, batch));
  return op.SetOutput(1, op.shape(0));
}

// Each path is a sparse tensor of three outputs, and the scores come last.
absl::Status DecodedShape(OpContext& op) {
  RETURN_IF_ERROR(CheckLogits(op));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  const int64_t batch = op.shape(0)[1];
  if (op.shape(1)[0] != batch) {
    return FailedPrecondition("there are ", op.shape(1)[0], " sequence lengths for a batch of ",
                              batch);
  }
  const int paths = op.num_outputs() / 3;
  for (int i = 2 * paths; i < 3 * paths; ++i) RETURN_IF_ERROR(op.SetOutput(i, {2}));
  return op.SetOutputDims(3 * paths, {batch, paths});
}

absl::Status GreedyShape(OpContext& op) {
  RETURN_IF_ERROR(DecodedShape(op));
  const int64_t classes = op.shape(0)[2];
  const int64_t blank = op.attrs().Int("blank_index");
  if (blank >= -classes && blank < classes) return absl::OkStatus();
  return InvalidArgument("blank_index ", blank, " names none of the ", classes, " classes");
}

absl::Status BeamSearchShape(OpContext& op) {
  RETURN_IF_ERROR(DecodedShape(op));
  const int64_t width = op.attrs().Int("beam_width");
  const int64_t paths = op.attrs().Int("top_paths");
  if (paths <= width) return absl::OkStatus();
  return InvalidArgument("a beam of width ", width, " cannot give ", paths, " paths");
}

}  // namespace

void AddCtcOps(OpRegistry& ops) {
  ops.Add("CTCLoss",
          "inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32 -> "
          "loss: T, gradient: T",
          "preprocess_collapse_repeated: bool = false; ctc_merge_repeated: bool = true; "
          "ignore_longer_outputs_than_inputs: bool = false; T: float32|float64 = float32",
          LossShape);
  ops.Add("CTCGreedyDecoder",
          "inputs: T, sequence_length: int32 -> "
          "decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T",
          "merge_repeated: bool = false; blank_index: int = -1; T: float32|float64 = float32",
          GreedyShape);
  ops.Add("CTCBeamSearchDecoder",
          "inputs: T, sequence_length: int32 -> decoded_indices: top_paths * int64, "
          "decoded_values: top_paths * int64, decoded_shape: top_paths * int64, log_probability: T",
          "beam_width: int >= 1; top_paths: int >= 1; merge_repeated: bool = true; "
          "T: float32|float64 = float32",
          BeamSearchShape);
}

}  // namespace partita
