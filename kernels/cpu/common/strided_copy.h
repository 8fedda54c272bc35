// The copy loop behind all the ops that only move elements, such as Transpose, Slice, Concat and
// Pad.

#ifndef PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_H_
#define PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "kernels/framework/kernel.h"
#include "kernels/framework/strided_view.h"

namespace partita {

// Copies one strided view to another with the same dims, for any dtype. The constructor merges axes
// and chooses the inner loop, so a kernel factory should make it. Running it is thread-safe.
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

  // The pointers are to the start of each whole tensor, since the views hold the offsets. Large
  // copies are split over threads. This fails only if copied strings would not fit in memory.
  absl::Status Run(const KernelContext& context, const void* from, void* to) const;
  // Like Run, but with no threads and no check of memory, so it suits only plain dtypes.
  void RunOnThisThread(const void* from, void* to) const;

  // In the units of ParallelFor.
  int64_t cost() const { return cost_; }

 private:
  using Axes = absl::InlinedVector<Axis, 4>;

  void ChoosePlainLoop();
  void RunInParallel(const KernelContext& context, const void* from, void* to) const;
  int64_t HeapBytesToCopy(const void* from) const;

  DType dtype_ = DType::kInvalid;
  // The outermost axis comes first. There are at least two, or none if there is nothing to copy.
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

// The heap memory that `count` elements own outside their tensor, such as the bytes of strings.
int64_t HeapBytes(DType dtype, const void* elements, int64_t count);

// Makes a kernel whose output 0 is that view of input 0. If the view is contiguous and a large part
// of the input, the output shares the input's elements instead of copying them.
Kernel MakeViewKernel(const OpContext& op, const StridedView& view);

// MakeViewKernel as a kernel factory, given the function that finds an op's view.
template <absl::StatusOr<StridedView> (*FindView)(const OpContext&)>
absl::StatusOr<Kernel> ViewKernelFactory(const OpContext& op) {
  ASSIGN_OR_RETURN(const StridedView view, FindView(op));
  return MakeViewKernel(op, view);
}

// Initialises output 0 with the elements of input 0, for a kernel that then changes some of them.
// It reuses the input's buffer if nothing else needs it, and copies it otherwise.
absl::Status StartOutputFromInput(KernelContext& context);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_COMMON_STRIDED_COPY_H_
