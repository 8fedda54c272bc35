#include "kernels/cpu/nn/ctc_beam.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/nn/ctc_frames.h"
#include "tensor/interrupt.h"

namespace partita {

CtcBeam::CtcBeam(int64_t width) : width_(width) {
  next_.push_back({.prefix = {kNone, kNone}, .on_blank = 0, .on_label = kLogOfZero, .total = 0});
  AdoptNext();
}

void CtcBeam::Step(std::span<const double> frame) {
  fates_.assign(beam_.size(), Fate::kKept);
  for (const Hypothesis& hypothesis : beam_) Admit(Carry(hypothesis, frame));
  for (const Hypothesis& hypothesis : beam_) {
    // No extension is likelier than what it extends.
    if (fates_[hypothesis.rank] != Fate::kAbandoned && HasRoomFor(hypothesis.total)) {
      Extend(hypothesis, frame);
    }
  }
  AdoptNext();
}

CtcPath CtcBeam::Path(int64_t rank) const {
  CtcPath path{.score = beam_[rank].total};
  for (Prefix at = beam_[rank].prefix; at.first != kNone; at = prefixes_[at.first]) {
    PollInterrupt();
    path.labels.push_back(at.second);
  }
  std::ranges::reverse(path.labels);
  return path;
}

// NaN comes last, so that this is a strict weak order.
bool CtcBeam::IsLikelier(const Hypothesis& a, const Hypothesis& b) {
  PollInterrupt();
  return a.total > b.total || (std::isnan(b.total) && !std::isnan(a.total));
}

double CtcBeam::Before(const Hypothesis& hypothesis, int64_t label) {
  return label == hypothesis.prefix.second ? hypothesis.on_blank : hypothesis.total;
}

int64_t CtcBeam::RankOf(const Prefix& prefix) const {
  PollInterrupt();
  const auto found = numbers_.find(prefix);
  return found == numbers_.end() ? kNone : ranks_[found->second];
}

// The hypothesis with the same labels, one frame later.
CtcBeam::Hypothesis CtcBeam::Carry(const Hypothesis& hypothesis,
                                   std::span<const double> frame) const {
  PollInterrupt();
  Hypothesis next = hypothesis;
  const auto [parent, label] = hypothesis.prefix;
  if (parent != kNone) {
    if (ranks_[parent] != kNone) {
      next.on_label = AddLogs(next.on_label, Before(beam_[ranks_[parent]], label));
    }
    next.on_label += frame[label];
  }
  next.on_blank = hypothesis.total + frame.back();
  next.total = AddLogs(next.on_blank, next.on_label);
  return next;
}

void CtcBeam::Extend(const Hypothesis& hypothesis, std::span<const double> frame) {
  for (int64_t label = 0; label + 1 < std::ssize(frame); ++label) {
    const Prefix longer{hypothesis.number, label};
    if (const int64_t rank = RankOf(longer); rank != kNone) {
      // Carry has already counted this extension. TensorFlow stops extending a hypothesis that it
      // finds pushed out at this point, and narrow beams match its results only if they do the
      // same.
      if (fates_[rank] == Fate::kPushedOut) fates_[rank] = Fate::kAbandoned;
      continue;
    }
    const double total = Before(hypothesis, label) + frame[label];
    if (HasRoomFor(total)) {
      Admit({.prefix = longer, .on_blank = kLogOfZero, .on_label = total, .total = total});
    }
  }
}

bool CtcBeam::HasRoomFor(double total) const {
  return total > (std::ssize(next_) < width_ ? kLogOfZero : next_.front().total);
}

void CtcBeam::Admit(const Hypothesis& hypothesis) {
  if (std::ssize(next_) == width_) {
    if (next_.front().rank != kNone) fates_[next_.front().rank] = Fate::kPushedOut;
    std::ranges::pop_heap(next_, IsLikelier);
    next_.pop_back();
  }
  next_.push_back(hypothesis);
  std::ranges::push_heap(next_, IsLikelier);
}

void CtcBeam::AdoptNext() {
  for (const Hypothesis& hypothesis : beam_) ranks_[hypothesis.number] = kNone;
  std::ranges::sort_heap(next_, IsLikelier);
  beam_.swap(next_);
  next_.clear();
  for (int64_t rank = 0; rank < size(); ++rank) {
    PollInterrupt();
    Hypothesis& hypothesis = beam_[rank];
    const auto [entry, is_new] = numbers_.try_emplace(hypothesis.prefix, prefixes_.size());
    if (is_new) {
      prefixes_.push_back(hypothesis.prefix);
      ranks_.push_back(kNone);
    }
    hypothesis.number = entry->second;
    hypothesis.rank = ranks_[hypothesis.number] = rank;
  }
}

}  // namespace partita
