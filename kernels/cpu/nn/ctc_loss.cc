// The kernel for CTCLoss, which computes the loss and its gradient by the forward-backward
// algorithm. The last class is the blank.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/nn/ctc_frames.h"
#include "kernels/cpu/simd/convert.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

constexpr int64_t kCostOfState = 200;
constexpr int64_t kCostOfClass = 20;

using Labels = std::span<const int32_t>;
// The class of each state that an alignment passes: the labels, with a blank before,
// between and after them.
using States = std::vector<int32_t>;

struct CtcLoss {
  bool collapses_labels;
  bool merges_repeats;
  bool skips_long_labels;
};

// The rows of the sparse tensor in inputs 1 and 2.
absl::StatusOr<std::vector<Labels>> ReadLabels(const KernelContext& context, int64_t batch) {
  const auto* indices = context.input(1).data<int64_t>();
  const Labels values = context.input(2).values<int32_t>();
  std::vector<Labels> rows(batch);
  std::pair<int64_t, int64_t> previous{-1, 0};
  for (size_t i = 0; i < values.size(); ++i) {
    PollInterrupt();
    const std::pair index{indices[2 * i], indices[2 * i + 1]};
    const auto [row, column] = index;
    if (row < 0 || row >= batch || column < 0 || index <= previous) {
      return InvalidArgument("label ", i, " has the index [", row, ",", column,
                             "], which is out of order or outside a batch of ", batch);
    }
    rows[row] = values.subspan(i - rows[row].size(), rows[row].size() + 1);
    previous = index;
  }
  return rows;
}

// Labels from the blank's number upwards are padding.
absl::StatusOr<States> StatesOf(const CtcLoss& ctc, Labels labels, int32_t blank) {
  if (labels.empty()) return InvalidArgument("it has no labels");
  States states = {blank};
  for (size_t i = 0; i < labels.size(); ++i) {
    PollInterrupt();
    if (labels[i] < 0) return InvalidArgument("label ", labels[i], " is negative");
    if (labels[i] >= blank) continue;
    if (i > 0 && labels[i - 1] >= blank) {
      return InvalidArgument("label ", labels[i], " follows padding, which is any label from ",
                             blank, " up");
    }
    if (i > 0 && ctc.collapses_labels && labels[i] == labels[i - 1]) continue;
    states.insert(states.end(), {labels[i], blank});
  }
  return states;
}

// Gives no states for a sequence that is to be skipped.
absl::StatusOr<States> PrepareSequence(const CtcLoss& ctc, const CtcFrames& frames, Labels labels,
                                       int64_t length) {
  if (length < 0 || length > frames.times()) {
    return InvalidArgument("its length, ", length, ", is not in [0, ", frames.times(), "]");
  }
  ASSIGN_OR_RETURN(States states, StatesOf(ctc, labels, frames.classes() - 1));
  if (std::ssize(labels) <= length) return states;
  if (ctc.skips_long_labels) return States();
  return InvalidArgument("its ", labels.size(), " labels do not fit in ", length,
                         " frames; ignore_longer_outputs_than_inputs would skip it");
}

// All alignments of one sequence's frames with its states. Sums are of probabilities,
// and are kept as logarithms.
class Alignments {
 public:
  Alignments(const CtcLoss& ctc, const CtcFrames& frames, int64_t sequence, int64_t length,
             const States& states)
      : ctc_(ctc),
        frames_(frames),
        sequence_(sequence),
        length_(length),
        states_(states),
        count_(std::ssize(states)),
        beginnings_(InterruptibleVector(length * count_, kLogOfZero)) {}

  // The forward pass. Returns the log-probability of all alignments together.
  double SumForwards() {
    for (int64_t s = 0; s < std::min<int64_t>(2, count_); ++s)
      beginnings_[s] = Frame(0)[states_[s]];
    for (int64_t time = 1; time < length_; ++time) {
      PollInterrupt(kCostOfState * count_);
      const double* before = &beginnings_[(time - 1) * count_];
      const std::span<const double> frame = Frame(time);
      for (int64_t s = 0; s < count_; ++s) {
        double sum = CanStay(s) ? before[s] : kLogOfZero;
        if (s > 0) sum = AddLogs(sum, before[s - 1]);
        if (CanJumpTo(s)) sum = AddLogs(sum, before[s - 2]);
        beginnings_[time * count_ + s] = sum + frame[states_[s]];
      }
    }
    const double ending_on_label = count_ > 1 ? beginnings_.end()[-2] : kLogOfZero;
    return AddLogs(beginnings_.back(), ending_on_label);
  }

  // A logit's gradient is its class's probability, less the share of the alignments that
  // choose the class at that time. `total` is the result of SumForwards.
  void WriteGradient(double total, double* gradients) const {
    std::vector<double> endings(count_, kLogOfZero);
    std::fill_n(endings.rbegin(), std::min<int64_t>(2, count_), 0);
    for (int64_t time = length_ - 1; time >= 0; --time) {
      PollInterrupt(kCostOfState * count_ + kCostOfClass * frames_.classes());
      double* gradient = gradients + frames_.Offset(time, sequence_);
      std::ranges::transform(Frame(time), gradient, [](double x) { return std::exp(x); });
      if (total == kLogOfZero) continue;
      for (int64_t s = 0; s < count_; ++s) {
        gradient[states_[s]] -= std::exp(beginnings_[time * count_ + s] + endings[s] - total);
      }
      StepBack(Frame(time), endings);
    }
  }

 private:
  std::span<const double> Frame(int64_t time) const { return frames_.At(time, sequence_); }

  static bool IsLabel(int64_t state) { return state % 2 == 1; }
  bool CanStay(int64_t state) const { return ctc_.merges_repeats || !IsLabel(state); }
  // Whether the state can be reached from the previous label, skipping the blank in between.
  bool CanJumpTo(int64_t state) const {
    if (!IsLabel(state) || state < 2 || state >= count_) return false;
    return !ctc_.merges_repeats || states_[state] != states_[state - 2];
  }

  // One step of the backward pass: turns the backward variables after a frame into those after the
  // frame before.
  void StepBack(std::span<const double> frame, std::vector<double>& endings) const {
    for (int64_t s = 0; s < count_; ++s) endings[s] += frame[states_[s]];
    for (int64_t s = 0; s < count_; ++s) {
      double sum = CanStay(s) ? endings[s] : kLogOfZero;
      if (s + 1 < count_) sum = AddLogs(sum, endings[s + 1]);
      if (CanJumpTo(s + 2)) sum = AddLogs(sum, endings[s + 2]);
      endings[s] = sum;
    }
  }

  const CtcLoss& ctc_;
  const CtcFrames& frames_;
  int64_t sequence_;
  int64_t length_;
  const States& states_;
  int64_t count_;
  // The forward variables: for each time and state, the sum over the ways to get there.
  std::vector<double> beginnings_;
};

absl::Status Loss(const CtcLoss& ctc, KernelContext& context) {
  ASSIGN_OR_RETURN(const CtcFrames frames, CtcFrames::LogProbabilities(context));
  const int64_t batch = frames.batch();
  const auto* lengths = context.input(3).data<int32_t>();
  RETURN_IF_ERROR(
      context.RequireMemory(batch + context.input(2).size(), sizeof(Labels) + sizeof(States)));
  ASSIGN_OR_RETURN(const std::vector<Labels> labels, ReadLabels(context, batch));
  std::vector<States> states(batch);
  int64_t largest_table = 0;
  for (int64_t i = 0; i < batch; ++i) {
    absl::StatusOr<States> prepared = PrepareSequence(ctc, frames, labels[i], lengths[i]);
    if (!prepared.ok()) return WithContext(prepared.status(), "sequence ", i);
    states[i] = *std::move(prepared);
    largest_table = std::max(largest_table, SaturatingMultiply(lengths[i], std::ssize(states[i])));
  }
  const int64_t threads = std::min<int64_t>(batch, context.runner().num_threads());
  RETURN_IF_ERROR(context.RequireMemory(largest_table, threads * sizeof(double)));

  ASSIGN_OR_RETURN(Tensor losses,
                   InterruptibleZeros(context.allocator(), DType::kFloat64, {batch}));
  ASSIGN_OR_RETURN(Tensor gradients, InterruptibleZeros(context.allocator(), DType::kFloat64,
                                                        context.input(0).shape()));
  const int64_t cost =
      kCostOfState * largest_table + kCostOfClass * frames.times() * frames.classes();
  context.ParallelFor(batch, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (states[i].empty()) continue;
      Alignments alignments(ctc, frames, i, lengths[i], states[i]);
      const double total = alignments.SumForwards();
      losses.mutable_data<double>()[i] = -total;
      alignments.WriteGradient(total, gradients.mutable_data<double>());
    }
  });
  ASSIGN_OR_RETURN(context.output(0), Convert(context.env(), losses, context.output_dtype(0)));
  ASSIGN_OR_RETURN(context.output(1), Convert(context.env(), gradients, context.output_dtype(1)));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeLoss(const OpContext& op) {
  const Attrs& attrs = op.attrs();
  return MakeKernel(Loss, {.collapses_labels = attrs.Bool("preprocess_collapse_repeated"),
                           .merges_repeats = attrs.Bool("ctc_merge_repeated"),
                           .skips_long_labels = attrs.Bool("ignore_longer_outputs_than_inputs")});
}

}  // namespace

void AddCtcLossKernels(KernelRegistry& kernels) { kernels.Add("CTCLoss", MakeLoss); }

}  // namespace partita
