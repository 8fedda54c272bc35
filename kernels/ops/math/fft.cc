// FFT, IFFT, RFFT and IRFFT, and their 2D and 3D forms.

#include "kernels/ops/math/fft.h"

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status ApplyLengths(const OpContext& op, FftGeometry& fft) {
  const DType real = op.attrs().Type("Treal");
  const DType complex = op.attrs().Type("Tcomplex");
  if (DTypeSize(complex) != 2 * DTypeSize(real))
    return InvalidArgument("the spectrum of a ", real, " signal is not ", complex);
  RETURN_IF_ERROR(op.RequireShape(1, {fft.rank}));
  const Dims lengths = Integers(op.value(1));
  for (int i = 0; i < fft.rank; ++i) {
    const int64_t length = lengths[i];
    if (length < 0) return InvalidArgument("fft_length ", DimsToString(lengths), " is negative");
    const int axis = op.rank(0) - fft.rank + i;
    fft.signal[axis] = length;
    fft.spectrum[axis] = i == fft.rank - 1 && length > 0 ? length / 2 + 1 : length;
    const int64_t needed = (fft.is_inverse ? fft.spectrum : fft.signal)[axis];
    if (op.shape(0)[axis] != 0 && op.shape(0)[axis] < needed) {
      return InvalidArgument("fft_length ", DimsToString(lengths), " needs at least ", needed,
                             " elements along axis ", axis, " of shape ", op.shape(0));
    }
  }
  return absl::OkStatus();
}

absl::Status FftShape(OpContext& op) {
  ASSIGN_OR_RETURN(const FftGeometry fft, FftGeometryOf(op));
  return op.SetOutputDims(0, fft.is_inverse ? fft.signal : fft.spectrum);
}

}  // namespace

absl::StatusOr<FftGeometry> FftGeometryOf(const OpContext& op) {
  FftGeometry fft{.is_inverse = op.name().starts_with('I'),
                  .is_real = op.num_inputs() == 2,
                  .signal = op.shape(0).dims(),
                  .spectrum = op.shape(0).dims()};
  if (op.name().ends_with("2D")) fft.rank = 2;
  if (op.name().ends_with("3D")) fft.rank = 3;
  RETURN_IF_ERROR(op.RequireMinRank(0, fft.rank));
  if (fft.is_real) RETURN_IF_ERROR(ApplyLengths(op, fft));
  return fft;
}

void AddFftOps(OpRegistry& ops) {
  constexpr std::string_view kComplex = "Tcomplex: complex = complex64";
  const std::string real = absl::StrCat("Treal: float32|float64 = float32; ", kComplex);
  for (const char* rank : {"", "2D", "3D"}) {
    for (const char* name : {"FFT", "IFFT"})
      ops.Add(absl::StrCat(name, rank), "input: Tcomplex -> output: Tcomplex", kComplex, FftShape);
    ops.Add(absl::StrCat("RFFT", rank), "input: Treal, fft_length: host int32 -> output: Tcomplex",
            real, FftShape);
    ops.Add(absl::StrCat("IRFFT", rank), "input: Tcomplex, fft_length: host int32 -> output: Treal",
            real, FftShape);
  }
}

}  // namespace partita
