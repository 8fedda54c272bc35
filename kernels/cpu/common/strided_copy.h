// The engine behind the ops that move elements without looking at them.

#ifndef PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_H_
#define PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// Assigns one view to another of the same dims, for any dtype. Making one merges
// axes and picks the inner loop; running it is thread-safe.
class StridedCopy {
 public:
  // Strides are in bytes.
  struct Axis {
    int64_t size;
    int64_t from_stride;
    int64_t to_stride;
  };
  // Copies the two innermost axes.
  using BlockLoop = void (*)(const std::byte* from, std::byte* to, Axis rows, Axis columns);

  // Copies nothing.
  StridedCopy() = default;
  // `to` must not repeat an element or share one with `from`. The copy is
  // fastest if its strides descend.
  StridedCopy(DType dtype, const StridedView& from, const StridedView& to);

  // Copies the view to consecutive elements, or consecutive elements to the view.
  static StridedCopy Read(DType dtype, const StridedView& from);
  static StridedCopy Write(DType dtype, const StridedView& to);
  // Copies one element to the whole view, or to `count` consecutive elements.
  static StridedCopy Fill(DType dtype, const StridedView& to);
  static StridedCopy Fill(DType dtype, int64_t count);

  // The pointers are those of whole tensors. Splits large work over threads, and
  // fails only if copied strings would not fit in memory.
  absl::Status Run(const KernelContext& context, const void* from, void* to) const;
  // For plain dtypes.
  void RunOnThisThread(const void* from, void* to) const;

  // In the units of ParallelFor.
  int64_t cost() const { return cost_; }

 private:
  using Axes = absl::InlinedVector<Axis, 4>;

  void ChoosePlainLoop();
  void RunInParallel(const KernelContext& context, const void* from, void* to) const;
  int64_t HeapBytesToCopy(const void* from) const;

  DType dtype_ = DType::kInvalid;
  // Outermost first. At least two, or none if there is nothing to copy.
  Axes axes_;
  int64_t from_offset_ = 0;
  int64_t to_offset_ = 0;
  int64_t cost_ = 0;
  BlockLoop loop_ = nullptr;
};

// A new tensor with the view's dims, which holds that view of `tensor`.
absl::StatusOr<Tensor> CopyOfView(const KernelContext& context, const Tensor& tensor,
                                  const StridedView& view);

// `tensor` broadcast to `shape`. The result shares its elements if none has to be repeated.
absl::StatusOr<Tensor> BroadcastTensor(const KernelContext& context, const Tensor& tensor,
                                       const Shape& shape);

// An element that is zero, false or empty.
const void* ZeroElement(DType dtype);

// The memory that `count` elements hold outside their tensor.
int64_t HeapBytes(DType dtype, const void* elements, int64_t count);

// A kernel whose output 0 is that view of input 0. It shares the elements of a
// contiguous view that is a large part of the input.
Kernel MakeViewKernel(const OpContext& op, const StridedView& view);

// The same as a factory, given the function that finds an op's view.
template <absl::StatusOr<StridedView> (*FindView)(const OpContext&)>
absl::StatusOr<Kernel> ViewKernelFactory(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, FindView(op));
  return MakeViewKernel(op, view);
}

// Gives output 0 the elements of input 0, ready to be changed: the input's own
// memory if nothing else needs it, or else a copy.
absl::Status StartOutputFromInput(KernelContext& context);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_H_
