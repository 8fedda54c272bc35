// Kernels for the gamma, Poisson and binomial ops. Each sample is drawn as a double, by rejection,
// from its own position in the stream.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/cpu/common/clamped_cast.h"
#include "kernels/cpu/random/random_source.h"
#include "kernels/cpu/simd/loops_special.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/random/random.h"

namespace partita {
namespace {

// A source of uniform and normal doubles. A block gives two of one kind, and TensorFlow uses the
// second of them first.
class RandomDoubles {
 public:
  explicit RandomDoubles(Philox generator) : generator_(generator) {}

  double Uniform() {
    if (uniforms_left_ == 0) {
      const Philox::Block words = generator_.NextBlock();
      uniforms_ = {UniformSample<double>(&words[0]), UniformSample<double>(&words[2])};
      uniforms_left_ = 2;
    }
    return uniforms_[--uniforms_left_];
  }

  double Normal() {
    if (normals_left_ == 0) {
      normals_ = NormalPair<double>(generator_.NextBlock().data());
      normals_left_ = 2;
    }
    return normals_[--normals_left_];
  }

 private:
  Philox generator_;
  std::array<double, 2> uniforms_{};
  std::array<double, 2> normals_{};
  int uniforms_left_ = 0;
  int normals_left_ = 0;
};

// Marsaglia and Tsang (2000). The quick test does not depend on alpha, so the loop always ends.
double Gamma(double alpha, RandomDoubles random) {
  if (alpha == 1) return -std::log1p(-random.Uniform());
  const bool is_boosted = alpha < 1;
  const double d = alpha + (is_boosted ? 2.0 / 3 : -1.0 / 3);
  const double c = 1.0 / 3 / std::sqrt(d);
  while (true) {
    const double x = random.Normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = random.Uniform();
    if (u < 1 - 0.0331 * (x * x) * (x * x) || std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v)))
      return d * v * (is_boosted ? std::pow(random.Uniform(), 1 / alpha) : 1);
  }
}

// Below this mean, counting events is quicker than rejection.
constexpr double kLeastMeanForRejection = 10;

double LogFactorial(double k) { return LogGamma(k + 1); }

// Knuth's product for small rates, else Hörmann's transformed rejection (1993). Samples above
// `most` are drawn again, unless there seem to be no others.
double Poisson(double rate, double most, RandomDoubles random) {
  if (rate < kLeastMeanForRejection) {
    const double threshold = std::exp(-rate);
    int events = 0;
    double product = random.Uniform();
    for (; product > threshold; ++events) product *= random.Uniform();
    return events;
  }
  if (!std::isfinite(rate)) return rate;
  constexpr int kMostAttempts = 100;
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const double u = random.Uniform() - 0.5;
    const double v = random.Uniform();
    const double margin = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (k > most) continue;
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (std::log(height) <= -rate + k * std::log(rate) - LogFactorial(k)) return k;
  }
  return std::round(rate);
}

// Counts the successes by the geometric gaps between them.
double BinomialByGaps(double trials, double chance, RandomDoubles random) {
  const double log_failure = std::log1p(-chance);
  double position = 0;
  for (int successes = 0;; ++successes) {
    position += std::ceil(std::log(random.Uniform()) / log_failure);
    if (position > trials) return successes;
  }
}

// The error of Stirling's approximation to log(k!).
double StirlingError(double k) {
  const double next = k + 1;
  if (k > 9) return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / (next * next)) / (next * next)) / next;
  return LogFactorial(k) - (k + 0.5) * std::log(next) + next - std::log(2 * std::numbers::pi) / 2;
}

// Hörmann's BTRS (1993), for a chance of at most a half. Most attempts pass the quick test,
// even with infinitely many trials.
double BinomialByRejection(double trials, double chance, RandomDoubles random) {
  const double deviation = std::sqrt(trials * chance * (1 - chance));
  const double b = 1.15 + 2.53 * deviation;
  const double a = -0.0873 + 0.0248 * b + 0.01 * chance;
  const double odds = chance / (1 - chance);
  const double mode = std::floor((trials + 1) * chance);
  while (true) {
    const double u = random.Uniform() - 0.5;
    const double v = random.Uniform();
    const double margin = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / margin + b) * u + (trials * chance + 0.5));
    if (margin >= 0.07 && v <= 0.92 - 4.2 / b) return k;
    if (k < 0 || k > trials) continue;
    const double height = v * ((2.83 + 5.1 / b) * deviation) / (a / (margin * margin) + b);
    const double log_ratio_to_mode =
        (mode + 0.5) * std::log((mode + 1) / (odds * (trials - mode + 1))) +
        (trials + 1) * std::log((trials - mode + 1) / (trials - k + 1)) +
        (k + 0.5) * std::log(odds * (trials - k + 1) / (k + 1)) + StirlingError(mode) +
        StirlingError(trials - mode) - StirlingError(k) - StirlingError(trials - k);
    if (std::log(height) <= log_ratio_to_mode) return k;
  }
}

double RoundedTo(DType dtype, double value) {
  if (dtype == DType::kFloat16) return ConvertElement<double>(ConvertElement<Half>(value));
  return dtype == DType::kFloat32 ? static_cast<float>(value) : value;
}

// The method is chosen in the precision of the parameters, as TensorFlow chooses it.
double Binomial(double trials, double chance, DType precision, Philox generator, int64_t place) {
  constexpr uint64_t kBlocksForGaps = 42;
  if (trials <= 0 || chance <= 0) return 0;
  if (chance >= 1) return trials;
  if (std::isnan(trials) || std::isnan(chance)) return std::numeric_limits<double>::quiet_NaN();
  const double rarer = std::min(chance, 1 - chance);
  const bool rejects = RoundedTo(precision, trials * rarer) >= kLeastMeanForRejection;
  const RandomDoubles random(
      generator.After(place * (rejects ? StatefulGenerator::kBlocksPerSample : kBlocksForGaps)));
  const double count =
      rejects ? BinomialByRejection(trials, rarer, random) : BinomialByGaps(trials, rarer, random);
  return chance > 0.5 ? trials - count : count;
}

// Sets each element of the output to draw(parameter, place). The parameters run along the last
// axes, while in the stream the samples of one parameter lie together.
absl::Status DrawAll(KernelContext& context, int64_t parameters,
                     absl::FunctionRef<double(int64_t, int64_t)> draw) {
  constexpr int64_t kSampleCost = 400;
  ASSIGN_OR_RETURN(Tensor samples, context.Allocate(DType::kFloat64, context.output(0).shape()));
  context.ParallelFor(samples.size(), kSampleCost, [&](int64_t begin, int64_t end) {
    const int64_t samples_each = samples.size() / parameters;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t parameter = i % parameters;
      samples.mutable_data<double>()[i] =
          draw(parameter, parameter * samples_each + i / parameters);
    }
  });
  ASSIGN_OR_RETURN(context.output(0),
                   ConvertClamped(context.env(), samples, context.output_dtype(0)));
  return absl::OkStatus();
}

// For a distribution whose one parameter is the last input.
absl::Status DrawWithParameter(const RandomSource& source, KernelContext& context,
                               absl::FunctionRef<double(double, RandomDoubles)> draw) {
  const Tensor& input = context.input(context.num_inputs() - 1);
  ASSIGN_OR_RETURN(const Tensor values,
                   ExpandParameter(context, input, DType::kFloat64, input.shape()));
  ASSIGN_OR_RETURN(const Philox generator, source.ForSamples(context, context.output(0).size()));
  return DrawAll(context, values.size(), [&](int64_t parameter, int64_t place) {
    return draw(values.data<double>()[parameter],
                RandomDoubles(generator.After(place * StatefulGenerator::kBlocksPerSample)));
  });
}

absl::Status DrawGammas(const RandomSource& source, KernelContext& context) {
  return DrawWithParameter(source, context, Gamma);
}

double LargestValue(DType dtype) {
  constexpr double kLargestHalf = 65504;
  if (dtype == DType::kFloat16) return kLargestHalf;
  if (dtype == DType::kInt32) return std::numeric_limits<int32_t>::max();
  return std::numeric_limits<double>::max();
}

absl::Status DrawPoissons(const RandomSource& source, KernelContext& context) {
  const double most = LargestValue(context.output_dtype(0));
  return DrawWithParameter(source, context, [most](double rate, RandomDoubles random) {
    return Poisson(rate, most, random);
  });
}

absl::Status DrawBinomials(const RandomSource& source, const Shape& shape, KernelContext& context) {
  const Tensor& counts = context.input(context.num_inputs() - 2);
  const Tensor& probs = context.input(context.num_inputs() - 1);
  const int64_t parameters = shape.num_elements();
  // The factor makes a stateful generator advance as far as TensorFlow's does.
  ASSIGN_OR_RETURN(const Philox generator,
                   source.ForSamples(context, 50 * (context.output(0).size() + 3 * parameters)));
  ASSIGN_OR_RETURN(const Tensor trials, ExpandParameter(context, counts, DType::kFloat64, shape));
  ASSIGN_OR_RETURN(const Tensor chances, ExpandParameter(context, probs, DType::kFloat64, shape));
  return DrawAll(context, parameters, [&](int64_t parameter, int64_t place) {
    return Binomial(trials.data<double>()[parameter], chances.data<double>()[parameter],
                    counts.dtype(), generator, place);
  });
}

absl::StatusOr<Kernel> MakeBinomial(const OpContext& op) {
  ASSIGN_OR_RETURN(const RandomSource source, RandomSource::Of(op));
  ASSIGN_OR_RETURN(const Shape shape, ShapeOfParameters(op, op.num_inputs() - 2));
  return [source, shape](KernelContext& context) { return DrawBinomials(source, shape, context); };
}

}  // namespace

void AddRandomParametricKernels(KernelRegistry& kernels) {
  for (const char* name : {"RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3"})
    kernels.Add(name, WithRandomSource(DrawGammas));
  for (const char* name : {"RandomPoissonV2", "StatelessRandomPoisson"})
    kernels.Add(name, WithRandomSource(DrawPoissons));
  for (const char* name : {"StatelessRandomBinomial", "StatefulRandomBinomial"})
    kernels.Add(name, MakeBinomial);
}

}  // namespace partita
