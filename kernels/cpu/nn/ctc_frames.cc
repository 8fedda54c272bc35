#include "kernels/cpu/nn/ctc_frames.h"

#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/cpu/simd/softmax_rows.h"

namespace partita {

absl::StatusOr<CtcFrames> CtcFrames::Logits(const KernelContext& context) {
  CtcFrames frames;
  ASSIGN_OR_RETURN(frames.scores_, Convert(context.env(), context.input(0), DType::kFloat64));
  return frames;
}

absl::StatusOr<CtcFrames> CtcFrames::LogProbabilities(const KernelContext& context) {
  ASSIGN_OR_RETURN(CtcFrames frames, Logits(context));
  ASSIGN_OR_RETURN(frames.scores_, EnsureUnique(std::move(frames.scores_), context.allocator()));
  const auto log_softmax = SoftmaxRows<double>::Find().log_softmax;
  const int64_t classes = frames.classes();
  auto* scores = frames.scores_.mutable_data<double>();
  context.ParallelFor(frames.times() * frames.batch(), classes * SoftmaxRows<double>::kCost,
                      [&](int64_t begin, int64_t end) {
                        double* rows = scores + begin * classes;
                        log_softmax(rows, rows, end - begin, classes);
                      });
  return frames;
}

}  // namespace partita
