// What the CTC loss and the decoders share. They compute in float64 whatever their
// dtype, since they add up logarithms over long sequences.

#ifndef PARTITA_KERNELS_CPU_NN_CTC_FRAMES_H_
#define PARTITA_KERNELS_CPU_NN_CTC_FRAMES_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "kernels/framework/kernel.h"

namespace partita {

inline constexpr double kLogOfZero = -std::numeric_limits<double>::infinity();

// log(exp(a) + exp(b))
inline double AddLogs(double a, double b) {
  if (a == kLogOfZero) return b;
  if (b == kLogOfZero) return a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// A score for each class, at each time of each sequence.
class CtcFrames {
 public:
  // Input 0 as it is, or after a log-softmax.
  static absl::StatusOr<CtcFrames> Logits(const KernelContext& context);
  static absl::StatusOr<CtcFrames> LogProbabilities(const KernelContext& context);

  int64_t times() const { return scores_.dim(0); }
  int64_t batch() const { return scores_.dim(1); }
  int64_t classes() const { return scores_.dim(2); }

  int64_t Offset(int64_t time, int64_t sequence) const {
    return (time * batch() + sequence) * classes();
  }
  std::span<const double> At(int64_t time, int64_t sequence) const {
    return scores_.values<double>().subspan(Offset(time, sequence), classes());
  }

 private:
  Tensor scores_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_NN_CTC_FRAMES_H_
