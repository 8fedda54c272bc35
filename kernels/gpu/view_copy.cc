#include "kernels/gpu/view_copy.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/gpu/source.h"

namespace partita::gpu {

ViewCopy::ViewCopy(DType dtype, const StridedView& from, const StridedView& to) {
  if (std::ranges::count(to.dims, 0) > 0) return;
  size_ = Shape(to.dims).num_elements();
  tiled_ = InTiles({{dtype, from}, {dtype, to}});
  // Fewer than 64 axes have more than one position, so the kernel has room for their strides.
  if (!tiled_) pointwise_ = Pointwise::Create({{dtype, from}}, {{dtype, to}}, "y0 = x0;").value();
}

ViewCopy ViewCopy::Read(DType dtype, const StridedView& from) {
  if (std::ranges::count(from.dims, 0) > 0) return {};
  return {dtype, from, StridedView::Of(Shape(from.dims))};
}

ViewCopy ViewCopy::Write(DType dtype, const StridedView& to) {
  if (std::ranges::count(to.dims, 0) > 0) return {};
  return {dtype, StridedView::Of(Shape(to.dims)), to};
}

std::optional<ViewCopy::Tiled> ViewCopy::InTiles(Operands operands) {
  // kSide must agree with Transpose in device_library.cuh. A tile that is mostly empty gains
  // nothing.
  constexpr int64_t kSide = 32;
  constexpr int64_t kLeastSide = 8;
  MergeAxes(operands);
  const StridedView& from = operands[0].view;
  const StridedView& to = operands[1].view;
  const int64_t rank = std::ssize(from.dims);
  const int64_t columns = std::ranges::find(from.strides, 1) - from.strides.begin();
  const int64_t rows = std::ranges::find(to.strides, 1) - to.strides.begin();
  if (rows == columns || std::max(rows, columns) == rank ||
      std::min(from.dims[rows], from.dims[columns]) < kLeastSide)
    return std::nullopt;

  // The batch starts with an axis of one, so that it is never without any.
  Dims sizes = {1};
  Dims from_layout = {from.offset, 0};
  Dims to_layout = {to.offset, 0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis == rows || axis == columns) continue;
    sizes.push_back(from.dims[axis]);
    from_layout.push_back(from.strides[axis]);
    to_layout.push_back(to.strides[axis]);
  }
  Tiled tiled{
      .numbers = {from.dims[rows], from.dims[columns], from.strides[rows], to.strides[columns]},
      .blocks = Shape(sizes).num_elements() * CeilDiv(from.dims[rows], kSide) *
                CeilDiv(from.dims[columns], kSide)};
  for (const Dims& part : {sizes, from_layout, to_layout})
    tiled.numbers.insert(tiled.numbers.end(), part.begin(), part.end());
  tiled.thunk = KernelThunk(
      2 + static_cast<int>(tiled.numbers.size()),
      absl::StrFormat("Transpose<%s, %d>(words);", TypeName(operands[0].dtype), sizes.size()));
  return tiled;
}

absl::Status ViewCopy::Run(Launcher& launcher, const Tensor& from, const Tensor& to) const {
  if (tiled_) return launcher.Launch(tiled_->thunk, {&from, &to}, tiled_->numbers, tiled_->blocks);
  return pointwise_.Run(launcher, {&from, &to});
}

absl::StatusOr<Tensor> ViewCopy::Run(Launcher& launcher, const Tensor& from) const {
  ASSIGN_OR_RETURN(Tensor copy, launcher.Allocate(from.dtype(), {size_}));
  RETURN_IF_ERROR(Run(launcher, from, copy));
  return copy;
}

}  // namespace partita::gpu
