// The geometry of discrete Fourier transforms.

#ifndef PARTITA_KERNELS_OPS_MATH_FFT_H_
#define PARTITA_KERNELS_OPS_MATH_FFT_H_

#include "kernels/framework/op_context.h"

namespace partita {

struct FftGeometry {
  // The transform runs along this many of the last axes.
  int rank = 1;
  bool is_inverse = false;
  // The signal is real, and the last axis of its spectrum holds only the
  // frequencies that are not negative.
  bool is_real = false;
  // The shapes of the signal and the spectrum, with their batch axes. An input that is larger than
  // its shape here is cropped.
  Dims signal;
  Dims spectrum;
};

absl::StatusOr<FftGeometry> FftGeometryOf(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_MATH_FFT_H_
