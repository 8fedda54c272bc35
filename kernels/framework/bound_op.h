#ifndef PARTITA_KERNELS_FRAMEWORK_BOUND_OP_H_
#define PARTITA_KERNELS_FRAMEWORK_BOUND_OP_H_

#include <cstdint>
#include <span>

#include "kernels/framework/kernel.h"

namespace partita {

// An operation made ready for inputs of certain shapes: they have passed its
// shape rule, and its kernel is made. Run is thread-safe.
class BoundOp {
 public:
  // Inputs other than `host` ones need no elements. The operation must outlive
  // the result. `factory` may be null if the op does not NeedsKernel.
  static absl::StatusOr<BoundOp> Bind(const Operation& operation, const KernelFactory* factory,
                                      std::span<const Tensor* const> inputs);

  // Whether the op needs one, or its traits say all that it does.
  static bool NeedsKernel(const OpDef& def);

  // Whether these inputs are like those that it was bound to.
  bool Fits(std::span<const Tensor* const> inputs) const;

  const OpContext::OutputShapes& output_shapes() const { return output_shapes_; }

  // The inputs whose memory an output could take over, as a mask.
  uint64_t DonorsOf(int output) const;

  // See KernelContext for `expiring`. Bit i of `placed` says that output i has its memory already.
  absl::Status Run(const KernelEnv& env, std::span<const Tensor* const> inputs, uint64_t expiring,
                   Tensor* outputs, uint64_t placed = 0) const;

 private:
  absl::Status PrepareOutput(KernelContext& context, int output, const Shape& shape) const;

  const Operation* operation_ = nullptr;
  // Shapes, and the elements of host inputs.
  absl::InlinedVector<Tensor, 2> inputs_;
  OpContext::OutputShapes output_shapes_;
  // Inputs that the first output could take over, as a mask.
  uint64_t donors_ = 0;
  // Copied from the operation's traits, which would be two cache misses away.
  bool reshapes_ = false;
  // Null if there is nothing to compute.
  Kernel kernel_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_BOUND_OP_H_
