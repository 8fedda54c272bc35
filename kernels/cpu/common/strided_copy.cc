#include "kernels/cpu/common/strided_copy.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/base/no_destructor.h"
#include "kernels/cpu/common/copy_bytes.h"
#include "kernels/cpu/common/strided_copy_loops.h"
#include "tensor/dispatch.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

using Axis = StridedCopy::Axis;

// An axis this long splits evenly enough among threads.
constexpr int64_t kLongAxis = 16;

// A shared view keeps its whole input alive, so the input may be at most this many times larger.
constexpr int64_t kMostInputPerView = 4;

void CopyBlock(StridedCopy::BlockLoop loop, const std::byte* from, std::byte* to, Axis rows,
               Axis columns) {
  constexpr int64_t kUnitCost = 4;
  if (rows.size * columns.size <= Interrupt::kInterval / kUnitCost) {
    PollInterrupt(rows.size * columns.size * kUnitCost);
    loop(from, to, rows, columns);
    return;
  }
  // Cutting the longer side keeps both long enough for a transpose to use whole cache lines.
  Axis& longer = rows.size > columns.size ? rows : columns;
  const int64_t whole = longer.size;
  const auto first = static_cast<int64_t>(std::bit_floor<uint64_t>(whole - 1));
  longer.size = first;
  CopyBlock(loop, from, to, rows, columns);
  longer.size = whole - first;
  CopyBlock(loop, from + first * longer.from_stride, to + first * longer.to_stride, rows, columns);
}

void Walk(std::span<const Axis> axes, StridedCopy::BlockLoop loop, const std::byte* from,
          std::byte* to) {
  if (axes.size() == 2) {
    CopyBlock(loop, from, to, axes[0], axes[1]);
    return;
  }
  const Axis axis = axes.front();
  for (int64_t i = 0; i < axis.size; ++i) {
    Walk(axes.subspan(1), loop, from + i * axis.from_stride, to + i * axis.to_stride);
  }
}

int64_t SumHeapBytes(DType dtype, std::span<const Axis> axes, const std::byte* from) {
  if (axes.empty()) return HeapBytes(dtype, from, 1);
  const Axis axis = axes.front();
  if (axis.from_stride == 0) {
    return SaturatingMultiply(axis.size, SumHeapBytes(dtype, axes.subspan(1), from));
  }
  int64_t sum = 0;
  for (int64_t i = 0; i < axis.size; ++i) {
    PollInterrupt();
    sum = SaturatingAdd(sum, SumHeapBytes(dtype, axes.subspan(1), from + i * axis.from_stride));
  }
  return sum;
}

StridedView Consecutive(int64_t count) { return {.dims = {count}, .strides = {1}}; }

}  // namespace

StridedCopy::StridedCopy(DType dtype, const StridedView& from, const StridedView& to)
    : dtype_(dtype) {
  if (std::ranges::count(to.dims, 0) > 0) return;
  const auto width = static_cast<int64_t>(DTypeSize(dtype));
  from_offset_ = from.offset * width;
  to_offset_ = to.offset * width;
  int64_t bytes = width;
  for (size_t i = 0; i < to.dims.size(); ++i) {
    if (to.dims[i] == 1) continue;
    const Axis axis = {to.dims[i], from.strides[i] * width, to.strides[i] * width};
    bytes *= axis.size;
    if (!axes_.empty() && axes_.back().from_stride == axis.size * axis.from_stride &&
        axes_.back().to_stride == axis.size * axis.to_stride) {
      axes_.back() = {axes_.back().size * axis.size, axis.from_stride, axis.to_stride};
    } else {
      axes_.push_back(axis);
    }
  }
  cost_ = CopyCost(bytes);
  if (IsPlain(dtype)) {
    ChoosePlainLoop();
  } else {
    while (axes_.size() < 2) axes_.insert(axes_.begin(), Axis{1, 0, 0});
    loop_ = FindObjectBlockLoop(dtype);
  }
}

void StridedCopy::ChoosePlainLoop() {
  auto width = static_cast<int64_t>(DTypeSize(dtype_));
  // A short run of consecutive elements moves as one wider unit.
  if (!axes_.empty() && axes_.back().from_stride == width && axes_.back().to_stride == width) {
    const int64_t run = axes_.back().size * width;
    if (run <= kWidestUnit && std::has_single_bit(static_cast<uint64_t>(run))) {
      width = run;
      axes_.pop_back();
    }
  }
  while (axes_.size() < 2) axes_.insert(axes_.begin(), Axis{1, 0, 0});

  // For a transpose, the axis that is consecutive in the source joins the inner block.
  const Axis columns = axes_.back();
  if (columns.to_stride == width && std::abs(columns.from_stride) > width) {
    const auto last = axes_.end() - 1;
    const auto consecutive = std::ranges::find(axes_.begin(), last, width, &Axis::from_stride);
    if (consecutive != last) std::rotate(consecutive, consecutive + 1, last);
  }
  loop_ = FindPlainBlockLoop(width, axes_[axes_.size() - 2], columns);
}

StridedCopy StridedCopy::Read(DType dtype, const StridedView& from) {
  return {dtype, from, StridedView::Of(Shape(from.dims))};
}

StridedCopy StridedCopy::Write(DType dtype, const StridedView& to) {
  return {dtype, StridedView::Of(Shape(to.dims)), to};
}

StridedCopy StridedCopy::Fill(DType dtype, const StridedView& to) {
  return {dtype, StridedView::Repeat(to.dims), to};
}

StridedCopy StridedCopy::Fill(DType dtype, int64_t count) {
  return Fill(dtype, Consecutive(count));
}

absl::Status StridedCopy::Run(const KernelContext& context, const void* from, void* to) const {
  if (axes_.empty()) return absl::OkStatus();
  if (!IsPlain(dtype_)) {
    // Objects stay on this thread, since copying them allocates.
    RETURN_IF_ERROR(context.RequireMemory(HeapBytesToCopy(from), 1));
    RunOnThisThread(from, to);
  } else if (cost_ < kMinParallelCost) {
    RunOnThisThread(from, to);
  } else {
    RunInParallel(context, from, to);
  }
  return absl::OkStatus();
}

void StridedCopy::RunOnThisThread(const void* from, void* to) const {
  if (axes_.empty()) return;
  Walk(axes_, loop_, static_cast<const std::byte*>(from) + from_offset_,
       static_cast<std::byte*>(to) + to_offset_);
}

void StridedCopy::RunInParallel(const KernelContext& context, const void* from, void* to) const {
  // Threads split the outermost axis that is long enough, or else the longest.
  const auto length = [](const Axis& axis) { return std::min(axis.size, kLongAxis); };
  const auto split = std::ranges::max_element(axes_, {}, length) - axes_.begin();
  const Axis axis = axes_[split];
  // The cost is rounded up, since one step along the axis may cost less than one unit.
  ParallelForCoarse(
      context.runner(), axis.size, CeilDiv(cost_, axis.size), [&](int64_t begin, int64_t end) {
        Axes part = axes_;
        part[split].size = end - begin;
        Walk(part, loop_,
             static_cast<const std::byte*>(from) + from_offset_ + begin * axis.from_stride,
             static_cast<std::byte*>(to) + to_offset_ + begin * axis.to_stride);
      });
}

int64_t StridedCopy::HeapBytesToCopy(const void* from) const {
  return SumHeapBytes(dtype_, axes_, static_cast<const std::byte*>(from) + from_offset_);
}

absl::StatusOr<Tensor> CopyOfView(const KernelContext& context, const Tensor& tensor,
                                  const StridedView& view) {
  ASSIGN_OR_RETURN(Tensor copy,
                   Tensor::Allocate(context.allocator(), tensor.dtype(), Shape(view.dims)));
  RETURN_IF_ERROR(
      StridedCopy::Read(tensor.dtype(), view).Run(context, tensor.data(), copy.mutable_data()));
  return copy;
}

absl::StatusOr<Tensor> BroadcastTensor(const KernelContext& context, const Tensor& tensor,
                                       const Shape& shape) {
  if (tensor.size() == shape.num_elements()) return tensor.Reshaped(shape);
  ASSIGN_OR_RETURN(const StridedView view, StridedView::Broadcast(tensor.shape(), shape));
  return CopyOfView(context, tensor, view);
}

const void* ZeroElement(DType dtype) {
  alignas(kWidestUnit) static constexpr std::array<std::byte, kWidestUnit> kZeroBytes = {};
  const void* zero = kZeroBytes.data();
  Visit<ObjectTypes>(dtype, [&]<typename T>() {
    static const absl::NoDestructor<T> kEmpty;
    zero = kEmpty.get();
  });
  return zero;
}

int64_t HeapBytes(DType dtype, const void* elements, int64_t count) {
  size_t bytes = 0;
  if (dtype == DType::kString) {
    for (const auto& text : std::span(static_cast<const std::string*>(elements), count)) {
      PollInterrupt();
      bytes += text.size();
    }
  } else if (dtype == DType::kResource) {
    for (const auto& handle : std::span(static_cast<const ResourceHandle*>(elements), count)) {
      bytes += handle.container.size() + handle.name.size();
    }
  }
  return static_cast<int64_t>(bytes);
}

Kernel MakeViewKernel(const OpContext& op, const StridedView& view) {
  const int64_t count = op.output_shape(0).num_elements();
  const bool is_large = count * DTypeSize(op.dtype(0)) >= kLeastSharedBytes &&
                        count * kMostInputPerView >= op.shape(0).num_elements();
  if (is_large && view.IsContiguous()) {
    return [offset = view.offset](KernelContext& context) {
      context.output(0) = context.input(0).View(offset, context.output(0).shape());
      return absl::OkStatus();
    };
  }
  return [copy = StridedCopy::Read(op.dtype(0), view)](KernelContext& context) {
    return copy.Run(context, context.input(0).data(), context.output(0).mutable_data());
  };
}

absl::Status StartOutputFromInput(KernelContext& context) {
  const Tensor& input = context.input(0);
  // If the same tensor is also another input, it looks unique but must still be read.
  const bool is_repeated = std::ranges::count(context.inputs(), &input) > 1;
  if (context.IsDonated(0) && input.IsUnique() && !is_repeated) {
    context.output(0) = context.TakeInput(0);
    return absl::OkStatus();
  }
  const StridedView all = Consecutive(input.size());
  return StridedCopy(input.dtype(), all, all)
      .Run(context, input.data(), context.output(0).mutable_data());
}

}  // namespace partita
