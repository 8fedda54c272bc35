// Kernels for Transpose, ConjugateTranspose, BroadcastTo, Reverse, ReverseV2, ReverseSequence, Tile
// and Roll.

#include "kernels/ops/array/rearrange.h"

#include <array>
#include <vector>

#include "kernels/cpu/common/strided_copy.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

template <typename T>
absl::Status ConjugateTranspose(const StridedCopy& transpose, KernelContext& context) {
  T* values = context.output(0).mutable_data<T>();
  RETURN_IF_ERROR(transpose.Run(context, context.input(0).data(), values));
  context.ParallelFor(context.output(0).size(), 2, [values](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = std::conj(values[i]);
  });
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeConjugateTranspose(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, TransposeView(op));
  const DType dtype = op.dtype(0);
  if (!kComplexTypes.contains(dtype)) return MakeViewKernel(op, view);
  return MakeKernel(
      dtype == DType::kComplex64 ? ConjugateTranspose<Complex64> : ConjugateTranspose<Complex128>,
      StridedCopy::Read(dtype, view));
}

// Each pair of copies rolls one axis. The first moves its end to the front, and the second moves
// the rest behind that.
using Rotations = std::vector<std::array<StridedCopy, 2>>;

absl::Status Roll(const Rotations& rotations, KernelContext& context) {
  Tensor from = context.input(0);
  for (const auto& rotation : rotations) {
    const bool is_last = &rotation == &rotations.back();
    ASSIGN_OR_RETURN(Tensor to,
                     is_last ? context.output(0) : context.Allocate(from.dtype(), from.shape()));
    for (const StridedCopy& part : rotation)
      RETURN_IF_ERROR(part.Run(context, from.data(), to.mutable_data()));
    from = std::move(to);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeRoll(const OpContext& op) {
  ASSIGN_OR_RETURN(const Dims shifts, RollShifts(op));
  const StridedView whole = StridedView::Of(op.shape(0));
  Rotations rotations;
  for (int axis = 0; axis < op.rank(0); ++axis) {
    const int64_t shift = shifts[axis];
    if (shift == 0) continue;
    const auto move = [&](int64_t from_first, int64_t to_first, int64_t count) {
      StridedView from = whole;
      StridedView to = whole;
      from.Narrow(axis, from_first, count);
      to.Narrow(axis, to_first, count);
      return StridedCopy(op.dtype(0), from, to);
    };
    const int64_t rest = whole.dims[axis] - shift;
    rotations.push_back({move(rest, 0, shift), move(0, shift, rest)});
  }
  if (rotations.empty()) return MakeViewKernel(op, whole);
  return MakeKernel(Roll, std::move(rotations));
}

struct SequenceAxes {
  int batch;
  int sequence;
};

absl::Status ReverseSequence(const SequenceAxes& axes, KernelContext& context) {
  const Tensor& input = context.input(0);
  const int64_t longest = input.dim(axes.sequence);
  for (int64_t item = 0; item < input.dim(axes.batch); ++item) {
    PollInterrupt();
    const int64_t length = IntegerAt(context.input(1), item);
    if (length < 0 || length > longest)
      return InvalidArgument("seq_lengths[", item, "] is ", length, ", but must be from 0 to ",
                             longest);
    StridedView front = StridedView::Of(input.shape());
    front.Narrow(axes.batch, item, 1);
    StridedView reversed = front;
    StridedView rest = front;
    front.Narrow(axes.sequence, 0, length);
    reversed.Narrow(axes.sequence, length - 1, length, -1);
    rest.Narrow(axes.sequence, length, longest - length);
    for (const StridedCopy& part :
         {StridedCopy(input.dtype(), reversed, front), StridedCopy(input.dtype(), rest, rest)}) {
      RETURN_IF_ERROR(part.Run(context, input.data(), context.output(0).mutable_data()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeReverseSequence(const OpContext& op) {
  return MakeKernel(ReverseSequence, {.batch = static_cast<int>(op.attrs().Int("batch_dim")),
                                      .sequence = static_cast<int>(op.attrs().Int("seq_dim"))});
}

}  // namespace

void AddRearrangeKernels(KernelRegistry& kernels) {
  kernels.Add("Transpose", ViewKernelFactory<TransposeView>);
  kernels.Add("ConjugateTranspose", MakeConjugateTranspose);
  kernels.Add("BroadcastTo", ViewKernelFactory<BroadcastToView>);
  kernels.Add("Reverse", ViewKernelFactory<ReverseView>);
  kernels.Add("ReverseV2", ViewKernelFactory<ReverseV2View>);
  kernels.Add("Tile", ViewKernelFactory<TileView>);
  kernels.Add("Roll", MakeRoll);
  kernels.Add("ReverseSequence", MakeReverseSequence);
}

}  // namespace partita
