// Pad, PadV2, MirrorPad and MirrorPadGrad.

#include "kernels/ops/array/pad.h"

#include <algorithm>

#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

absl::Status PadShape(OpContext& op) {
  if (op.num_inputs() > 2) RETURN_IF_ERROR(op.RequireRank(2, 0));
  ASSIGN_OR_RETURN(const Paddings paddings, Paddings::Of(op));
  Dims dims = op.shape(0).dims();
  for (int axis = 0; axis < op.rank(0); ++axis) {
    dims[axis] =
        SaturatingAdd(dims[axis], SaturatingAdd(paddings.before[axis], paddings.after[axis]));
  }
  return op.SetOutputDims(0, dims);
}

absl::Status CheckMirrorFits(const OpContext& op, const Paddings& paddings, const Dims& interior) {
  const int64_t gap = MirrorGap(op);
  for (int axis = 0; axis < op.rank(0); ++axis) {
    const int64_t widest = std::max(paddings.before[axis], paddings.after[axis]);
    if (widest > 0 && widest > interior[axis] - gap) {
      return InvalidArgument("a padding of ", widest, " is more than mode ",
                             op.attrs().String("mode"), " can mirror on axis ", axis, " of size ",
                             interior[axis]);
    }
  }
  return absl::OkStatus();
}

absl::Status MirrorPadShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Paddings paddings, Paddings::Of(op));
  RETURN_IF_ERROR(CheckMirrorFits(op, paddings, op.shape(0).dims()));
  return PadShape(op);
}

absl::Status MirrorPadGradShape(OpContext& op) {
  ASSIGN_OR_RETURN(const Paddings paddings, Paddings::Of(op));
  Dims dims = op.shape(0).dims();
  for (int axis = 0; axis < op.rank(0); ++axis) {
    const int64_t total = SaturatingAdd(paddings.before[axis], paddings.after[axis]);
    if (total > dims[axis]) {
      return InvalidArgument("paddings of ", total, " exceed axis ", axis, " of shape ",
                             op.shape(0));
    }
    dims[axis] -= total;
  }
  RETURN_IF_ERROR(CheckMirrorFits(op, paddings, dims));
  return op.SetOutputDims(0, dims);
}

}  // namespace

absl::StatusOr<Paddings> Paddings::Of(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireShape(1, {op.rank(0), 2}));
  const Dims pairs = Integers(op.value(1));
  Paddings paddings;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (pairs[i] < 0) {
      return InvalidArgument("axis ", i / 2, " has a negative padding of ", pairs[i]);
    }
    (i % 2 == 0 ? paddings.before : paddings.after).push_back(pairs[i]);
  }
  return paddings;
}

StridedView Paddings::Interior(const Shape& padded) const {
  StridedView view = StridedView::Of(padded);
  for (int axis = 0; axis < padded.rank(); ++axis) {
    view.Narrow(axis, before[axis], padded[axis] - before[axis] - after[axis]);
  }
  return view;
}

int64_t MirrorGap(const OpContext& op) { return op.attrs().String("mode") == "REFLECT" ? 1 : 0; }

void AddPadOps(OpRegistry& ops) {
  constexpr std::string_view kSignature = "input: T, paddings: host Tpaddings -> output: T";
  constexpr std::string_view kAttrs = "T: type; Tpaddings: index = int32";
  const std::string mirror_attrs = absl::StrCat(kAttrs, "; mode: 'REFLECT'|'SYMMETRIC'");
  ops.Add("Pad", kSignature, kAttrs, PadShape);
  ops.Add("PadV2", "input: T, paddings: host Tpaddings, constant_values: T -> output: T", kAttrs,
          PadShape);
  ops.Add("MirrorPad", kSignature, mirror_attrs, MirrorPadShape);
  ops.Add("MirrorPadGrad", kSignature, mirror_attrs, MirrorPadGradShape);

  ops.Mark({"Pad"}, kNoAliasing, OpRole::kPadWithZeros);
  ops.Mark({"PadV2", "MirrorPad"}, kNoAliasing, OpRole::kMove);
}

}  // namespace partita
