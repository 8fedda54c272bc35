// Kernels for Diag, DiagPart, MatrixBandPart, MatrixDiag, MatrixDiagPart and MatrixSetDiag.

#include "kernels/ops/array/diagonal.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"

namespace partita {
namespace {

enum class Target { kMatrices, kPacked };

// Each diagonal's copy is planned here rather than in the factory, since there may be very many.
absl::Status CopyDiagonals(const Band& band, const Tensor& source, Target target,
                           KernelContext& context) {
  for (int64_t diagonal = band.lower; diagonal <= band.upper; ++diagonal) {
    StridedView from = band.InPacked(diagonal);
    StridedView to = band.InMatrices(diagonal);
    if (target == Target::kPacked) std::swap(from, to);
    RETURN_IF_ERROR(StridedCopy(source.dtype(), from, to)
                        .Run(context, source.data(), context.output(0).mutable_data()));
  }
  return absl::OkStatus();
}

// Ops that have a padding value take it last.
absl::Status FillWithPadding(KernelContext& context) {
  Tensor& output = context.output(0);
  const void* padding =
      context.num_inputs() > 1 ? context.inputs().back()->data() : ZeroElement(output.dtype());
  return StridedCopy::Fill(output.dtype(), output.size())
      .Run(context, padding, output.mutable_data());
}

absl::Status BuildMatrices(const Band& band, KernelContext& context) {
  RETURN_IF_ERROR(FillWithPadding(context));
  // An empty input may name any number of diagonals, so it must not be looped over.
  if (context.input(0).size() == 0) return absl::OkStatus();
  return CopyDiagonals(band, context.input(0), Target::kMatrices, context);
}

absl::Status ExtractDiagonals(const Band& band, KernelContext& context) {
  if (band.count() > 1) RETURN_IF_ERROR(FillWithPadding(context));
  return CopyDiagonals(band, context.input(0), Target::kPacked, context);
}

absl::Status ReplaceDiagonals(const Band& band, KernelContext& context) {
  RETURN_IF_ERROR(StartOutputFromInput(context));
  return CopyDiagonals(band, context.input(1), Target::kMatrices, context);
}

KernelFactory OnBand(absl::StatusOr<Band> (*find_band)(const OpContext&),
                     absl::Status (*run)(const Band&, KernelContext&)) {
  return [find_band, run](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(const Band band, find_band(op));
    return MakeKernel(run, band);
  };
}

absl::Status KeepBand(const Band& band, KernelContext& context) {
  const DType dtype = context.output_dtype(0);
  const auto width = static_cast<int64_t>(DTypeSize(dtype));
  const int64_t row_bytes = band.columns * width;
  const std::byte* input = context.input(0).data();
  std::byte* output = context.output(0).mutable_data();
  const auto keep_rows = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i % band.rows;
      const int64_t first = std::clamp<int64_t>(row + band.lower, 0, band.columns);
      const int64_t last = std::min(row + band.upper + 1, band.columns);
      const std::byte* from = input + i * row_bytes;
      std::byte* to = output + i * row_bytes;
      if (from != to)
        InterruptibleCopy(dtype, from + first * width, to + first * width, last - first);
      // Strings and other objects are already empty in a new tensor.
      if (IsPlain(dtype)) {
        std::memset(to, 0, first * width);
        std::memset(to + last * width, 0, row_bytes - last * width);
      }
    }
  };
  if (IsPlain(dtype)) {
    context.ParallelFor(band.batches * band.rows, 32 + CopyCost(row_bytes), keep_rows);
  } else {
    RETURN_IF_ERROR(context.RequireMemory(HeapBytes(dtype, input, context.input(0).size()), 1));
    keep_rows(0, band.batches * band.rows);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeMatrixBandPart(const OpContext& op) {
  const Shape& shape = op.shape(0);
  const int64_t below = IntegerAt(op.value(1), 0);
  const int64_t above = IntegerAt(op.value(2), 0);
  // A negative count keeps the whole triangle.
  return MakeKernel(KeepBand, Band{.batches = shape.Product(0, shape.rank() - 2),
                                   .rows = shape[-2],
                                   .columns = shape[-1],
                                   .lower = below < 0 ? -shape[-2] : -below,
                                   .upper = above < 0 ? shape[-1] : above});
}

}  // namespace

void AddDiagonalKernels(KernelRegistry& kernels) {
  for (const char* version : {"", "V2", "V3"}) {
    kernels.Add(absl::StrCat("MatrixDiag", version), OnBand(MatrixDiagBand, BuildMatrices));
    kernels.Add(absl::StrCat("MatrixDiagPart", version),
                OnBand(MatrixDiagPartBand, ExtractDiagonals));
    kernels.Add(absl::StrCat("MatrixSetDiag", version),
                OnBand(MatrixSetDiagBand, ReplaceDiagonals));
  }
  kernels.Add("Diag", OnBand(DiagBand, BuildMatrices));
  kernels.Add("DiagPart", OnBand(DiagPartBand, ExtractDiagonals));
  kernels.Add("MatrixBandPart", MakeMatrixBandPart);
}

}  // namespace partita
