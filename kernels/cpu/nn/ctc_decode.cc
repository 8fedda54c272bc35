// Kernels for CTCGreedyDecoder and CTCBeamSearchDecoder.

#include <algorithm>
#include <vector>

#include "kernels/cpu/nn/ctc_beam.h"
#include "kernels/cpu/nn/ctc_frames.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// For each sequence, its paths from best to worst.
using Decoded = std::vector<std::vector<CtcPath>>;

int PathCount(const KernelContext& context) { return context.num_outputs() / 3; }

// Checks the lengths, and that the paths will fit in memory.
absl::StatusOr<Decoded> StartDecoding(const KernelContext& context, const CtcFrames& frames) {
  for (const int32_t length : context.input(1).values<int32_t>()) {
    if (length > frames.times()) {
      return FailedPrecondition("a sequence of length ", length, " does not fit in ",
                                frames.times(), " frames");
    }
  }
  RETURN_IF_ERROR(context.RequireMemory(SaturatingMultiply(frames.batch(), PathCount(context)),
                                        2 * (sizeof(CtcPath) + frames.times() * sizeof(int64_t))));
  return Decoded(frames.batch());
}

// Writes each sequence's path of that rank as a row of a sparse tensor.
absl::Status WriteLabels(const Decoded& decoded, int rank, KernelContext& context) {
  const int paths = PathCount(context);
  Dims splits = {0};
  for (const std::vector<CtcPath>& ranked : decoded)
    splits.push_back(splits.back() + std::ssize(ranked[rank].labels));
  RETURN_IF_ERROR(context.AllocateOutput(paths + rank, {splits.back()}));
  auto* values = context.output(paths + rank).mutable_data<int64_t>();
  for (const std::vector<CtcPath>& ranked : decoded) {
    PollInterrupt(std::ssize(ranked[rank].labels));
    values = std::ranges::copy(ranked[rank].labels, values).out;
  }
  return OutputSparseRows(context, /*indices_output=*/rank, /*shape_output=*/2 * paths + rank,
                          splits);
}

absl::Status WritePaths(const Decoded& decoded, KernelContext& context) {
  const int paths = PathCount(context);
  for (int rank = 0; rank < paths; ++rank) RETURN_IF_ERROR(WriteLabels(decoded, rank, context));
  Tensor& output = context.output(3 * paths);
  ASSIGN_OR_RETURN(Tensor scores, context.Allocate(DType::kFloat64, output.shape()));
  auto* score = scores.mutable_data<double>();
  for (const std::vector<CtcPath>& ranked : decoded) {
    for (const CtcPath& path : ranked) *score++ = path.score;
  }
  ASSIGN_OR_RETURN(output, Convert(context.env(), scores, output.dtype()));
  return absl::OkStatus();
}

void MergeRepeats(std::vector<int64_t>& labels) {
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
}

struct Greedy {
  int64_t blank;
  bool merges_repeats;
};

// The score is minus the sum of the chosen logits.
absl::Status DecodeGreedily(const Greedy& greedy, KernelContext& context) {
  ASSIGN_OR_RETURN(const CtcFrames frames, CtcFrames::Logits(context));
  ASSIGN_OR_RETURN(Decoded decoded, StartDecoding(context, frames));
  const auto* lengths = context.input(1).data<int32_t>();
  const int64_t cost = 4 * frames.times() * frames.classes();
  context.ParallelFor(frames.batch(), cost, [&](int64_t begin, int64_t end) {
    for (int64_t sequence = begin; sequence < end; ++sequence) {
      CtcPath& path = decoded[sequence].emplace_back();
      for (int64_t time = 0; time < lengths[sequence]; ++time) {
        PollInterrupt(4 * frames.classes());
        const std::span<const double> frame = frames.At(time, sequence);
        const auto best = std::ranges::max_element(frame);
        path.labels.push_back(best - frame.begin());
        path.score -= *best;
      }
      if (greedy.merges_repeats) MergeRepeats(path.labels);
      std::erase(path.labels, greedy.blank);
    }
  });
  return WritePaths(decoded, context);
}

struct BeamSearch {
  int64_t width;
  bool merges_repeats;
};

absl::StatusOr<std::vector<CtcPath>> SearchSequence(const BeamSearch& search,
                                                    const KernelContext& context,
                                                    const CtcFrames& frames, int64_t sequence) {
  CtcBeam beam(search.width);
  int64_t prefixes = 0;
  for (int64_t time = 0; time < context.input(1).data<int32_t>()[sequence]; ++time) {
    PollInterrupt();
    prefixes += std::min(search.width, SaturatingMultiply(beam.size(), frames.classes()));
    RETURN_IF_ERROR(context.RequireMemory(prefixes, CtcBeam::kBytesPerPrefix));
    beam.Step(frames.At(time, sequence));
  }
  if (beam.size() < PathCount(context)) {
    return InvalidArgument("sequence ", sequence, " has only ", beam.size(), " of the ",
                           PathCount(context), " paths that are asked for");
  }
  std::vector<CtcPath> paths(PathCount(context));
  for (int64_t rank = 0; rank < std::ssize(paths); ++rank) {
    paths[rank] = beam.Path(rank);
    if (search.merges_repeats) MergeRepeats(paths[rank].labels);
  }
  return paths;
}

absl::Status DecodeWithBeam(const BeamSearch& search, KernelContext& context) {
  ASSIGN_OR_RETURN(const CtcFrames frames, CtcFrames::LogProbabilities(context));
  ASSIGN_OR_RETURN(Decoded decoded, StartDecoding(context, frames));
  for (int64_t sequence = 0; sequence < frames.batch(); ++sequence) {
    ASSIGN_OR_RETURN(decoded[sequence], SearchSequence(search, context, frames, sequence));
  }
  return WritePaths(decoded, context);
}

absl::StatusOr<Kernel> MakeGreedy(const OpContext& op) {
  const int64_t blank = op.attrs().Int("blank_index");
  return MakeKernel(DecodeGreedily, {.blank = blank < 0 ? blank + op.shape(0)[2] : blank,
                                     .merges_repeats = op.attrs().Bool("merge_repeated")});
}

absl::StatusOr<Kernel> MakeBeamSearch(const OpContext& op) {
  return MakeKernel(DecodeWithBeam, {.width = op.attrs().Int("beam_width"),
                                     .merges_repeats = op.attrs().Bool("merge_repeated")});
}

}  // namespace

void AddCtcDecodeKernels(KernelRegistry& kernels) {
  kernels.Add("CTCGreedyDecoder", MakeGreedy);
  kernels.Add("CTCBeamSearchDecoder", MakeBeamSearch);
}

}  // namespace partita
