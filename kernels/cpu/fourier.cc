#include "kernels/cpu/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <vector>

#include "unsupported/Eigen/FFT"

namespace partita {
namespace {

// Takes time in proportion to the sum of the length's prime factors. The length
// is at least two.
class MixedRadix final : public Fourier {
 public:
  explicit MixedRadix(int64_t length) : length_(length) {
    fft_.SetFlag(Eigen::FFT<double>::Unscaled);
    fft_.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  }

  void Forward(const Complex128* signal, Complex128* spectrum) override {
    fft_.fwd(spectrum, signal, length_);
  }
  void Inverse(const Complex128* spectrum, Complex128* signal) override {
    fft_.inv(signal, spectrum, length_);
  }
  void Forward(const double* signal, Complex128* spectrum) override {
    fft_.fwd(spectrum, signal, length_);
  }
  void Inverse(const Complex128* spectrum, double* signal) override {
    fft_.inv(signal, spectrum, length_);
  }

 private:
  int64_t length_;
  Eigen::FFT<double> fft_;
};

// Since 2jk = j² + k² - (k - j)², a transform of any length is a convolution
// with a chirp, which transforms of a power of two compute.
class Bluestein final : public Fourier {
 public:
  explicit Bluestein(int64_t length)
      : length_(length),
        padded_(static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length))),
        radix_(padded_),
        chirp_(length),
        filter_(padded_),
        line_(padded_),
        product_(padded_) {
    for (int64_t k = 0; k < length; ++k) {
      // Reducing the square first keeps the angle exact.
      const auto turns = static_cast<double>(k * k % (2 * length)) / static_cast<double>(length);
      chirp_[k] = std::polar(1.0, -std::numbers::pi * turns);
      line_[k] = line_[(padded_ - k) % padded_] =
          std::conj(chirp_[k]) / static_cast<double>(padded_);
    }
    radix_.Forward(line_.data(), filter_.data());
  }

  void Forward(const Complex128* signal, Complex128* spectrum) override {
    std::copy_n(signal, length_, line_.begin());
    TransformLine();
    std::copy_n(line_.begin(), length_, spectrum);
  }
  // The inverse is the conjugate of the transform of the conjugate.
  void Inverse(const Complex128* spectrum, Complex128* signal) override {
    for (int64_t k = 0; k < length_; ++k) line_[k] = std::conj(spectrum[k]);
    TransformLine();
    for (int64_t k = 0; k < length_; ++k) signal[k] = std::conj(line_[k]);
  }
  void Forward(const double* signal, Complex128* spectrum) override {
    std::copy_n(signal, length_, line_.begin());
    TransformLine();
    std::copy_n(line_.begin(), length_ / 2 + 1, spectrum);
  }
  void Inverse(const Complex128* spectrum, double* signal) override {
    for (int64_t k = 0; k < length_; ++k)
      line_[k] = 2 * k <= length_ ? std::conj(spectrum[k]) : spectrum[length_ - k];
    TransformLine();
    for (int64_t k = 0; k < length_; ++k) signal[k] = line_[k].real();
  }

 private:
  void TransformLine() {
    // A single element is its own transform, infinite or not.
    if (length_ == 1) return;
    for (int64_t k = 0; k < length_; ++k) line_[k] *= chirp_[k];
    std::fill(line_.begin() + length_, line_.end(), 0);
    radix_.Forward(line_.data(), product_.data());
    for (int64_t k = 0; k < padded_; ++k) product_[k] *= filter_[k];
    radix_.Inverse(product_.data(), line_.data());
    for (int64_t k = 0; k < length_; ++k) line_[k] *= chirp_[k];
  }

  int64_t length_;
  int64_t padded_;
  MixedRadix radix_;
  std::vector<Complex128> chirp_;
  std::vector<Complex128> filter_;
  std::vector<Complex128> line_;
  std::vector<Complex128> product_;
};

bool HasOnlySmallFactors(int64_t length) {
  constexpr int64_t kLargestRadix = 31;
  for (int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

}  // namespace

std::unique_ptr<Fourier> Fourier::Create(int64_t length) {
  if (length > 1 && HasOnlySmallFactors(length)) return std::make_unique<MixedRadix>(length);
  return std::make_unique<Bluestein>(length);
}

}  // namespace partita
