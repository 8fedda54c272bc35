#ifndef PARTITA_KERNELS_GPU_POINTWISE_H_
#define PARTITA_KERNELS_GPU_POINTWISE_H_

#include <string_view>
#include <vector>

#include "kernels/framework/strided_view.h"
#include "kernels/gpu/launcher.h"

namespace partita::gpu {

// An input or output of a Pointwise kernel: its dtype, and the view of it that is read or written.
struct Operand {
  static Operand Dense(DType dtype, const Shape& shape) { return {dtype, StridedView::Of(shape)}; }

  DType dtype = DType::kInvalid;
  StridedView view;
};
using Operands = std::vector<Operand>;

// Merges the axes of views with equal dims as far as possible, but leaves at least one.
void MergeAxes(Operands& operands);

// A generated elementwise kernel over strided views that all have the same dims.
class Pointwise {
 public:
  // Does nothing.
  Pointwise() = default;
  // `body` is statements that set y0, y1 and so on from x0, x1 and so on.
  static absl::StatusOr<Pointwise> Create(const Operands& inputs, const Operands& outputs,
                                          std::string_view body);
  static Pointwise Zeros(DType dtype, const Shape& shape);

  // `tensors` has the inputs and then the outputs. An output may be the same tensor as an input
  // that has the same view.
  absl::Status Run(Launcher& launcher, const Tensors& tensors) const;

 private:
  Thunk thunk_;
  Numbers numbers_;
  int64_t blocks_ = 0;
};

// The op's inputs from `first_input` on, followed by all of its outputs.
Tensors InputsAndOutputs(KernelContext& context, int first_input = 0);

// A kernel that gives the op's inputs from `first_input` on, and all its outputs, to `pointwise`.
Kernel PointwiseKernel(Pointwise pointwise, int first_input = 0);

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_POINTWISE_H_
