// GPU kernels for the ops that only move elements, such as Transpose, Slice, Concat, Pad and Fill.
// None returns a view of its input, so every tensor on a GPU starts where its allocation does, as
// the libraries assume.

#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/source.h"
#include "kernels/gpu/view_copy.h"
#include "kernels/ops/array/concat.h"
#include "kernels/ops/array/pad.h"
#include "kernels/ops/array/rearrange.h"
#include "kernels/ops/array/slice.h"

namespace partita::gpu {
namespace {

using FindView = absl::StatusOr<StridedView> (*)(const OpContext&);

absl::Status ReadView(const ViewCopy& copy, KernelContext& context) {
  return copy.Run(LauncherOf(context), context.input(0), context.output(0));
}

template <FindView Find>
absl::StatusOr<Kernel> MakeView(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, Find(op));
  return MakeKernel(ReadView, ViewCopy::Read(op.dtype(0), view));
}

absl::StatusOr<Kernel> MakeFill(const OpContext& op) {
  const DType dtype = op.dtype(1);
  const Shape& shape = op.output_shape(0);
  ASSIGN_OR_RETURN(Pointwise fill, Pointwise::Create({{dtype, StridedView::Repeat(shape.dims())}},
                                                     {Operand::Dense(dtype, shape)}, "y0 = x0;"));
  return PointwiseKernel(std::move(fill), /*first_input=*/1);
}

KernelFactory FillsWith(std::string_view body) {
  return [body](const OpContext& op) -> absl::StatusOr<Kernel> {
    ASSIGN_OR_RETURN(Pointwise fill,
                     Pointwise::Create({}, {Operand::Dense(op.dtype(0), op.shape(0))}, body));
    return PointwiseKernel(std::move(fill), /*first_input=*/1);
  };
}

// Writes an input to part of an output that is otherwise zero.
Kernel AmidZeros(const OpContext& op, int input, const StridedView& place) {
  const DType dtype = op.output_dtype(0);
  return [input, clear = Pointwise::Zeros(dtype, op.output_shape(0)),
          write = ViewCopy::Write(dtype, place)](KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(clear.Run(LauncherOf(context), {&context.output(0)}));
    return write.Run(LauncherOf(context), context.input(input), context.output(0));
  };
}

absl::StatusOr<Kernel> MakePad(const OpContext& op) {
  ASSIGN_OR_RETURN(const Paddings paddings, Paddings::Of(op));
  const Shape& padded = op.output_shape(0);
  if (op.num_inputs() == 2) return AmidZeros(op, 0, paddings.Interior(padded));
  return [fill = ViewCopy::Read(op.dtype(0), StridedView::Repeat(padded.dims())),
          write = ViewCopy::Write(op.dtype(0), paddings.Interior(padded))](
             KernelContext& context) -> absl::Status {
    RETURN_IF_ERROR(fill.Run(LauncherOf(context), context.input(2), context.output(0)));
    return write.Run(LauncherOf(context), context.input(0), context.output(0));
  };
}

absl::StatusOr<Kernel> MakeStridedSliceGrad(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView slice, StridedSliceGradView(op));
  return AmidZeros(op, 4, slice);
}

template <FindPieces Find, bool kJoins>
absl::StatusOr<Kernel> MakePieces(const OpContext& op) {
  ASSIGN_OR_RETURN(const Pieces pieces, Find(op));
  const Shape& whole = kJoins ? op.output_shape(0) : op.shape(pieces.first_input);
  std::vector<ViewCopy> copies;
  copies.reserve(pieces.sizes.size());
  for (const StridedView& place : pieces.ViewsIn(whole))
    copies.push_back((kJoins ? ViewCopy::Write : ViewCopy::Read)(op.output_dtype(0), place));
  return [copies = std::move(copies),
          first = pieces.first_input](KernelContext& context) -> absl::Status {
    for (int i = 0; i < std::ssize(copies); ++i) {
      RETURN_IF_ERROR(copies[i].Run(LauncherOf(context), context.input(first + (kJoins ? i : 0)),
                                    context.output(kJoins ? 0 : i)));
    }
    return absl::OkStatus();
  };
}

}  // namespace

void AddMoveKernels(GpuKernels& kernels) {
  const auto add = [&](const std::vector<std::string_view>& ops, KernelFactory factory) {
    kernels.Add(ops, {.factory = std::move(factory), .dtypes = kPlainTypes});
  };
  add({"Transpose"}, MakeView<TransposeView>);
  add({"BroadcastTo"}, MakeView<BroadcastToView>);
  add({"ReverseV2"}, MakeView<ReverseV2View>);
  add({"Tile"}, MakeView<TileView>);
  add({"Slice"}, MakeView<SliceView>);
  add({"StridedSlice"}, MakeView<StridedSliceView>);
  add({"StridedSliceGrad"}, MakeStridedSliceGrad);
  add({"Pad", "PadV2"}, MakePad);
  add({"Pack"}, MakePieces<PackPieces, true>);
  add({"Concat"}, MakePieces<ConcatPieces, true>);
  add({"ConcatV2"}, MakePieces<ConcatV2Pieces, true>);
  add({"Unpack"}, MakePieces<UnpackPieces, false>);
  add({"Split"}, MakePieces<SplitPieces, false>);
  add({"SplitV"}, MakePieces<SplitVPieces, false>);
  add({"Fill"}, MakeFill);
  add({"ZerosLike"}, FillsWith("y0 = {};"));
  kernels.Add({"OnesLike"}, {.factory = FillsWith("y0 = 1;"), .dtypes = kComputed});
}

}  // namespace partita::gpu
