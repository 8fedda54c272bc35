// The discrete Fourier transform of one sequence, in O(n log n) for every length.

#ifndef PARTITA_KERNELS_CPU_MATH_FOURIER_H_
#define PARTITA_KERNELS_CPU_MATH_FOURIER_H_

#include <cstdint>
#include <memory>

#include "tensor/elements.h"

namespace partita {

// An FFT plan for one length. It holds tables and scratch memory, so each thread needs its own.
// Every method may throw std::bad_alloc, and a long transform polls for an interrupt. An input must
// not overlap the output.
class Fourier {
 public:
  // Eigen indexes its tables with `int`.
  static constexpr int64_t kMaxLength = int64_t{1} << 27;
  // An upper bound on the memory that a plan takes for each element.
  static constexpr int64_t kBytesPerElement = 24 * sizeof(Complex128);

  // The length is from 1 to kMaxLength.
  static std::unique_ptr<Fourier> Create(int64_t length);

  virtual ~Fourier() = default;

  // The inverse transforms do not divide by the length.
  virtual void Forward(const Complex128* signal, Complex128* spectrum) = 0;
  virtual void Inverse(const Complex128* spectrum, Complex128* signal) = 0;
  // The spectrum of a real signal is its first length / 2 + 1 frequencies.
  virtual void Forward(const double* signal, Complex128* spectrum) = 0;
  virtual void Inverse(const Complex128* spectrum, double* signal) = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_MATH_FOURIER_H_
