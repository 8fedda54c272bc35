#include "kernels/cpu/math/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <vector>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/linalg/eigen_core.h"
#include "tensor/interrupt.h"

// These must follow eigen_core.h.
#include "unsupported/Eigen/FFT"

namespace partita {
namespace {

using Line = std::vector<Complex128>;

constexpr int64_t kElementCost = 64;

template <typename Visitor>
void ForEach(int64_t count, const Visitor& visit) {
  InterruptibleFor(count, kElementCost, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) visit(k);
  });
}

Complex128 RootOfUnity(int64_t power, int64_t order) {
  const double turns = static_cast<double>(power) / static_cast<double>(order);
  return std::polar(1.0, -2 * std::numbers::pi * turns);
}

// Eigen's mixed-radix FFT. Its time for each element is proportional to the sum of the length's
// prime factors. The length must be at least two.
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

// The base of the transforms that work in place on a buffer of complex numbers.
class OnLine : public Fourier {
 public:
  void Forward(const Complex128* signal, Complex128* spectrum) override {
    ForEach(length_, [&](int64_t k) { line_[k] = signal[k]; });
    Transform(line_);
    ForEach(length_, [&](int64_t k) { spectrum[k] = line_[k]; });
  }
  // The inverse is the conjugate of the transform of the conjugate.
  void Inverse(const Complex128* spectrum, Complex128* signal) override {
    ForEach(length_, [&](int64_t k) { line_[k] = std::conj(spectrum[k]); });
    Transform(line_);
    ForEach(length_, [&](int64_t k) { signal[k] = std::conj(line_[k]); });
  }
  void Forward(const double* signal, Complex128* spectrum) override {
    ForEach(length_, [&](int64_t k) { line_[k] = signal[k]; });
    Transform(line_);
    ForEach(length_ / 2 + 1, [&](int64_t k) { spectrum[k] = line_[k]; });
  }
  void Inverse(const Complex128* spectrum, double* signal) override {
    ForEach(length_, [&](int64_t k) {
      line_[k] = 2 * k <= length_ ? std::conj(spectrum[k]) : spectrum[length_ - k];
    });
    Transform(line_);
    ForEach(length_, [&](int64_t k) { signal[k] = line_[k].real(); });
  }

 protected:
  // The buffer has `room` elements, and the sequence occupies the first `length`.
  OnLine(int64_t length, int64_t room)
      : length_(length), line_(InterruptibleVector<Complex128>(room)) {}

  int64_t length() const { return length_; }

 private:
  virtual void Transform(Line& line) = 0;

  int64_t length_;
  Line line_;
};

// The four-step FFT, for long sequences, since Eigen's transform cannot be interrupted. It views
// the sequence as a matrix, transforms the columns, multiplies by twiddle factors, and then
// transforms the rows.
class FourStep final : public OnLine {
 public:
  FourStep(int64_t rows, int64_t columns)
      : OnLine(rows * columns, rows * columns),
        rows_(rows),
        columns_(columns),
        of_column_(rows),
        of_row_(columns),
        coarse_twiddles_(rows),
        fine_twiddles_(columns),
        given_(std::max(rows, columns)),
        result_(given_.size()),
        spectrum_(InterruptibleVector<Complex128>(length())) {
    for (int64_t k = 0; k < rows; ++k) coarse_twiddles_[k] = RootOfUnity(k, rows);
    for (int64_t k = 0; k < columns; ++k) fine_twiddles_[k] = RootOfUnity(k, length());
  }

 private:
  void Transform(Line& line) override {
    for (int64_t column = 0; column < columns_; ++column) {
      PollInterrupt(kElementCost * rows_);
      for (int64_t k = 0; k < rows_; ++k) given_[k] = line[k * columns_ + column];
      of_column_.Forward(given_.data(), result_.data());
      for (int64_t k = 0; k < rows_; ++k) {
        const int64_t power = k * column;
        line[k * columns_ + column] =
            result_[k] * (coarse_twiddles_[power / columns_] * fine_twiddles_[power % columns_]);
      }
    }
    for (int64_t row = 0; row < rows_; ++row) {
      PollInterrupt(kElementCost * columns_);
      of_row_.Forward(&line[row * columns_], result_.data());
      for (int64_t k = 0; k < columns_; ++k) spectrum_[k * rows_ + row] = result_[k];
    }
    line.swap(spectrum_);
  }

  int64_t rows_;
  int64_t columns_;
  MixedRadix of_column_;
  MixedRadix of_row_;
  Line coarse_twiddles_;
  Line fine_twiddles_;
  Line given_;
  Line result_;
  Line spectrum_;
};

// Since 2jk = j² + k² - (k - j)², a transform of any length is a convolution
// with a chirp, which transforms of a power of two compute.
class Bluestein final : public OnLine {
 public:
  explicit Bluestein(int64_t length)
      : OnLine(length, Padded(length)),
        padded_(Padded(length)),
        radix_(Fourier::Create(padded_)),
        chirp_(InterruptibleVector<Complex128>(length)),
        filter_(InterruptibleVector<Complex128>(padded_)),
        product_(InterruptibleVector<Complex128>(padded_)) {
    ForEach(length, [&](int64_t k) {
      // Reducing the square first keeps the angle exact.
      chirp_[k] = RootOfUnity(k * k % (2 * length), 2 * length);
      product_[k] = product_[(padded_ - k) % padded_] =
          std::conj(chirp_[k]) / static_cast<double>(padded_);
    });
    radix_->Forward(product_.data(), filter_.data());
  }

 private:
  static int64_t Padded(int64_t length) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length));
  }

  void Transform(Line& line) override {
    // A single element is its own transform, infinite or not.
    if (length() == 1) return;
    ForEach(length(), [&](int64_t k) { line[k] *= chirp_[k]; });
    ForEach(padded_ - length(), [&](int64_t k) { line[length() + k] = 0; });
    radix_->Forward(line.data(), product_.data());
    ForEach(padded_, [&](int64_t k) { product_[k] *= filter_[k]; });
    radix_->Inverse(product_.data(), line.data());
    ForEach(length(), [&](int64_t k) { line[k] *= chirp_[k]; });
  }

  int64_t padded_;
  std::unique_ptr<Fourier> radix_;
  Line chirp_;
  Line filter_;
  Line product_;
};

}  // namespace

std::unique_ptr<Fourier> Fourier::Create(int64_t length) {
  constexpr int64_t kLargestRadix = 31;
  // This is the work for 2^20 elements, which takes some tens of milliseconds.
  constexpr int64_t kMostWorkAtOnce = int64_t{40} << 20;
  int64_t rest = length;
  int64_t sum_of_factors = 0;
  // A divisor near the square root.
  int64_t rows = 1;
  for (int64_t factor = 2; factor <= kLargestRadix; ++factor) {
    for (; rest % factor == 0; rest /= factor) {
      sum_of_factors += factor;
      if (rows * rows * factor <= length) rows *= factor;
    }
  }
  if (length == 1 || rest > 1) return std::make_unique<Bluestein>(length);
  if (length * sum_of_factors <= kMostWorkAtOnce) return std::make_unique<MixedRadix>(length);
  return std::make_unique<FourStep>(rows, length / rows);
}

}  // namespace partita
