// Prefix beam search over one sequence of CTC frames.

#ifndef PARTITA_KERNELS_CPU_NN_CTC_BEAM_H_
#define PARTITA_KERNELS_CPU_NN_CTC_BEAM_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace partita {

struct CtcPath {
  std::vector<int64_t> labels;
  double score = 0;
};

// The likeliest label sequences for the frames so far.
class CtcBeam {
 public:
  // An upper bound on the memory that a step takes for each sequence that it keeps.
  static constexpr int64_t kBytesPerPrefix = 256;

  explicit CtcBeam(int64_t width);

  // Advances by one frame of log-probabilities, of which the last is the blank's.
  void Step(std::span<const double> frame);

  int64_t size() const { return std::ssize(beam_); }
  // Rank 0 is the likeliest. The score is the log-probability.
  CtcPath Path(int64_t rank) const;

 private:
  static constexpr int64_t kNone = -1;

  // A label sequence, as the number of the prefix before its last label, and that label.
  using Prefix = std::pair<int64_t, int64_t>;

  struct Hypothesis {
    Prefix prefix;
    // Log-probabilities of the alignments that end in a blank, in a label, and in either.
    double on_blank;
    double on_label;
    double total;
    // The hypothesis's rank in the beam, and its prefix's number. One that is new in this step has
    // neither yet.
    int64_t rank = kNone;
    int64_t number = kNone;
  };

  static bool IsLikelier(const Hypothesis& a, const Hypothesis& b);
  // The log-probability of the alignments after which `label` starts a new label.
  static double Before(const Hypothesis& hypothesis, int64_t label);

  int64_t RankOf(const Prefix& prefix) const;
  Hypothesis Carry(const Hypothesis& hypothesis, std::span<const double> frame) const;
  void Extend(const Hypothesis& hypothesis, std::span<const double> frame);
  bool HasRoomFor(double total) const;
  void Admit(const Hypothesis& hypothesis);
  void AdoptNext();

  int64_t width_;
  // Every prefix that has ever been in the beam, by number, and the other way round.
  std::vector<Prefix> prefixes_;
  absl::flat_hash_map<Prefix, int64_t> numbers_;
  // The rank of each prefix, by its number. It is kNone for those that have left the beam.
  std::vector<int64_t> ranks_;
  std::vector<Hypothesis> beam_;

  // During a step, `next_` is a heap with the least likely hypothesis on top, and `fates_` says
  // what has become of each hypothesis of the beam.
  enum class Fate : uint8_t { kKept, kPushedOut, kAbandoned };
  std::vector<Hypothesis> next_;
  std::vector<Fate> fates_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CTC_BEAM_H_
