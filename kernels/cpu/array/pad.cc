// Kernels for Pad, PadV2, MirrorPad and MirrorPadGrad.

#include "kernels/ops/array/pad.h"

#include <vector>

#include "kernels/cpu/common/element_types.h"
#include "kernels/cpu/common/strided_copy.h"
#include "kernels/cpu/common/via_float.h"
#include "kernels/framework/kernel.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

// The padding at one end of one axis. It spans all of the later axes, but only the interior of the
// earlier ones, so the borders cover each padded element exactly once.
struct Border {
  StridedView place;
  // The elements that MirrorPad copies to `place`. They overlap only the borders of later axes.
  StridedView reflection;
};

// Returns the borders in the order of their axes.
std::vector<Border> FindBorders(const Shape& padded, const Paddings& paddings, int64_t mirror_gap) {
  std::vector<Border> borders;
  StridedView rest = StridedView::Of(padded);
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const auto add = [&](int64_t first, int64_t count, int64_t first_reflected) {
      if (count == 0) return;
      Border& border = borders.emplace_back(Border{rest, rest});
      border.place.Narrow(axis, first, count);
      border.reflection.Narrow(axis, first_reflected, count, -1);
    };
    const int64_t begin = paddings.before[axis];
    const int64_t end = padded[axis] - paddings.after[axis];
    add(0, begin, 2 * begin - 1 + mirror_gap);
    add(end, paddings.after[axis], end - 1 - mirror_gap);
    rest.Narrow(axis, begin, end - begin);
  }
  return borders;
}

struct PadParams {
  StridedCopy interior;
  std::vector<StridedCopy> borders;
};

// Reads the borders from `border_source`, which may be the output.
absl::Status WritePadded(const PadParams& params, const void* border_source,
                         KernelContext& context) {
  std::byte* output = context.output(0).mutable_data();
  RETURN_IF_ERROR(params.interior.Run(context, context.input(0).data(), output));
  for (const StridedCopy& border : params.borders) {
    RETURN_IF_ERROR(border.Run(context, border_source, output));
  }
  return absl::OkStatus();
}

absl::Status PadWithConstant(const PadParams& params, KernelContext& context) {
  const void* value =
      context.num_inputs() > 2 ? context.input(2).data() : ZeroElement(context.output_dtype(0));
  return WritePadded(params, value, context);
}

absl::Status PadWithMirror(const PadParams& params, KernelContext& context) {
  return WritePadded(params, context.output(0).data(), context);
}

absl::StatusOr<Kernel> MakePad(const OpContext& op) {
  const DType dtype = op.dtype(0);
  const Shape& padded = op.output_shape(0);

  ASSIGN_OR_RETURN(const Paddings paddings, Paddings::Of(op));
  const bool mirrors = op.attrs().Has("mode");
  const std::vector<Border> borders = FindBorders(padded, paddings, mirrors ? MirrorGap(op) : 0);
  PadParams params = {.interior = StridedCopy::Write(dtype, paddings.Interior(padded))};
  params.borders.reserve(borders.size());
  // The last axis goes first, so that the elements that a border reflects have all been written.
  for (auto border = borders.rbegin(); border != borders.rend(); ++border) {
    params.borders.push_back(mirrors ? StridedCopy(dtype, border->reflection, border->place)
                                     : StridedCopy::Fill(dtype, border->place));
  }
  return MakeKernel(mirrors ? PadWithMirror : PadWithConstant, std::move(params));
}

// Adds the part of a border that lies at and below `axis` to what it reflects.
template <typename T>
void FoldBorder(const Border& border, size_t axis, const T* from, T* to) {
  PollInterrupt(border.place.dims[axis]);
  const int64_t size = border.place.dims[axis];
  const int64_t from_stride = border.place.strides[axis];
  const int64_t to_stride = border.reflection.strides[axis];
  if (axis + 1 == border.place.dims.size()) {
    for (int64_t i = 0; i < size; ++i) to[i * to_stride] += from[i];
    return;
  }
  for (int64_t i = 0; i < size; ++i) {
    FoldBorder(border, axis + 1, from + i * from_stride, to + i * to_stride);
  }
}

template <typename T>
void FoldWholeBorder(const Border& border, Tensor& sums) {
  T* values = sums.mutable_data<T>();
  FoldBorder(border, 0, values + border.place.offset, values + border.reflection.offset);
}

struct MirrorGradParams {
  StridedCopy all;
  std::vector<Border> borders;
  StridedCopy interior;
  void (*fold)(const Border& border, Tensor& sums) = nullptr;
};

// Goes through MirrorPad's copies in reverse order, and adds each border to its source.
absl::Status MirrorPadGrad(const MirrorGradParams& params, KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Tensor sums, context.Allocate(input.dtype(), input.shape()));
  RETURN_IF_ERROR(params.all.Run(context, input.data(), sums.mutable_data()));
  for (const Border& border : params.borders) params.fold(border, sums);
  return params.interior.Run(context, sums.data(), context.output(0).mutable_data());
}

absl::StatusOr<Kernel> MakeMirrorPadGrad(const OpContext& op) {
  const DType dtype = op.dtype(0);
  const Shape& padded = op.shape(0);
  ASSIGN_OR_RETURN(const Paddings paddings, Paddings::Of(op));
  MirrorGradParams params = {.all = StridedCopy::Read(dtype, StridedView::Of(padded)),
                             .borders = FindBorders(padded, paddings, MirrorGap(op)),
                             .interior = StridedCopy::Read(dtype, paddings.Interior(padded))};
  Visit<NumberTypes>(dtype, [&]<typename T>() { params.fold = FoldWholeBorder<WrappingType<T>>; });
  if (params.fold == nullptr) return UnsupportedDType(dtype);
  return MakeKernel(MirrorPadGrad, std::move(params));
}

}  // namespace

void AddPadKernels(KernelRegistry& kernels) {
  for (const char* name : {"Pad", "PadV2", "MirrorPad"}) kernels.Add(name, MakePad);
  kernels.Add("MirrorPadGrad", ViaFloat(MakeMirrorPadGrad));
}

}  // namespace partita
