// Kernels for FFT, IFFT, RFFT and IRFFT, and their 2D and 3D forms. A transform of several axes is
// one pass along each. Every line is computed in double precision.

#include "kernels/ops/math/fft.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <new>
#include <type_traits>
#include <vector>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/rows.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/math/fourier.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

template <typename T>
using Wide = std::conditional_t<kIsComplex<T>, Complex128, double>;

template <typename From, typename To>
void TransformLine(Fourier& fourier, bool is_inverse, const From* from, To* to) {
  if constexpr (kIsComplex<From>) {
    if (is_inverse) fourier.Inverse(from, to);
  }
  if constexpr (kIsComplex<To>) {
    if (!is_inverse) fourier.Forward(from, to);
  }
}

// Transforms every line along `axis`. The tensors may be the same.
template <typename From, typename To>
absl::Status TransformAxis(const FftGeometry& fft, const KernelContext& context, int axis,
                           const Tensor& from, Tensor& to) {
  const int64_t length = fft.signal[axis];
  if (length > Fourier::kMaxLength)
    return Unimplemented("a transform may have up to ", Fourier::kMaxLength, " elements");
  const int64_t from_length = from.dim(axis);
  const int64_t to_length = to.dim(axis);
  const int64_t stride = from.shape().Product(axis + 1, from.rank());
  const int64_t lines = from.size() / from_length;
  const int64_t threads = std::min<int64_t>(lines, context.runner().num_threads());
  RETURN_IF_ERROR(context.RequireMemory(threads * length, Fourier::kBytesPerElement));

  const double scale = fft.is_inverse ? 1 / static_cast<double>(length) : 1;
  const int64_t cost = 8 * length * std::bit_width<uint64_t>(length);
  std::atomic<bool> out_of_memory = false;
  ParallelForCoarse(context.runner(), lines, cost, [&](int64_t begin, int64_t end) {
    try {
      const std::unique_ptr<Fourier> fourier = Fourier::Create(length);
      auto given = InterruptibleVector<Wide<From>>(from_length);
      auto result = InterruptibleVector<Wide<To>>(to_length);
      for (int64_t line = begin; line < end; ++line) {
        const From* source =
            from.data<From>() + line / stride * from_length * stride + line % stride;
        To* target = to.mutable_data<To>() + line / stride * to_length * stride + line % stride;
        InterruptibleFor(from_length, cost / length, [&](int64_t first, int64_t limit) {
          for (int64_t k = first; k < limit; ++k) given[k] = source[k * stride];
        });
        TransformLine(*fourier, fft.is_inverse, given.data(), result.data());
        InterruptibleFor(to_length, cost / length, [&](int64_t first, int64_t limit) {
          for (int64_t k = first; k < limit; ++k)
            target[k * stride] = static_cast<To>(result[k] * scale);
        });
      }
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  });
  if (out_of_memory) return ResourceExhausted("no memory for a transform of length ", length);
  return absl::OkStatus();
}

// The corner of the input that the transform reads.
absl::StatusOr<Tensor> Crop(const KernelContext& context, const Dims& dims) {
  const Tensor& input = context.input(0);
  if (input.shape().dims() == dims) return input;
  return CopyOfView(context, input, {.dims = dims, .strides = input.shape().Strides()});
}

// The real pass, along the last axis, comes first on the way to a spectrum and
// last on the way back.
template <typename Real>
absl::Status Transform(const FftGeometry& fft, KernelContext& context) {
  using Complex = std::complex<Real>;
  Tensor& output = context.output(0);
  if (context.input(0).size() == 0)
    return AllocateZeroedOutput(context, 0, fft.is_inverse ? fft.signal : fft.spectrum);
  ASSIGN_OR_RETURN(Tensor values, Crop(context, fft.is_inverse ? fft.spectrum : fft.signal));
  const int last = values.rank() - 1;
  const bool ends_real = fft.is_real && fft.is_inverse;
  if (fft.is_real && !fft.is_inverse) {
    RETURN_IF_ERROR((TransformAxis<Real, Complex>(fft, context, last, values, output)));
    values = output;
  }
  for (int axis = fft.is_real ? last - 1 : last; axis > last - fft.rank; --axis) {
    ASSIGN_OR_RETURN(Tensor next,
                     ends_real ? context.Allocate(values.dtype(), values.shape()) : output);
    RETURN_IF_ERROR((TransformAxis<Complex, Complex>(fft, context, axis, values, next)));
    values = std::move(next);
  }
  return ends_real ? TransformAxis<Complex, Real>(fft, context, last, values, output)
                   : absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFft(const OpContext& op) {
  ASSIGN_OR_RETURN(FftGeometry fft, FftGeometryOf(op));
  const bool is_double = op.attrs().Type("Tcomplex") == DType::kComplex128;
  return MakeKernel(is_double ? Transform<double> : Transform<float>, std::move(fft));
}

}  // namespace

void AddFftKernels(KernelRegistry& kernels) {
  for (const char* name : {"FFT", "IFFT", "RFFT", "IRFFT"}) {
    for (const char* rank : {"", "2D", "3D"}) kernels.Add(absl::StrCat(name, rank), MakeFft);
  }
}

}  // namespace partita
