#ifndef PARTITA_KERNELS_FRAMEWORK_BOUND_OP_H_
#define PARTITA_KERNELS_FRAMEWORK_BOUND_OP_H_

#include <cstdint>
#include <span>

#include "kernels/framework/kernel.h"

namespace partita {

// An operation that is ready to run on inputs of particular shapes: they have passed its shape
// rule, and its kernel has been made. The executor keeps one for each step of a plan, and binds
// again when the shapes change. Run is thread-safe.
class BoundOp {
 public:
  // Runs the shape rule and the factory. Only `host` inputs need elements; the others may be
  // Tensor::MetadataOnly. The operation must outlive the result. `factory` may be null if
  // NeedsKernel is false.
  static absl::StatusOr<BoundOp> Bind(const Operation& operation, const KernelFactory* factory,
                                      std::span<const Tensor* const> inputs);

  // Whether the op needs a kernel. Some, such as Identity and Reshape, are fully described by their
  // traits.
  static bool NeedsKernel(const OpDef& def);

  // Whether these inputs have the shapes, and the `host` values, that the op was bound to.
  bool Fits(std::span<const Tensor* const> inputs) const;

  const OpContext::OutputShapes& output_shapes() const { return output_shapes_; }

  // A bit mask of the inputs whose buffer this output could reuse.
  uint64_t DonorsOf(int output) const;

  // Allocates the outputs and runs the kernel. KernelContext explains `donated`. Bit i of `placed`
  // says that the caller has already provided the memory of output i.
  absl::Status Run(const KernelEnv& env, std::span<const Tensor* const> inputs, uint64_t donated,
                   Tensor* outputs, uint64_t placed = 0) const;

 private:
  absl::Status PrepareOutput(KernelContext& context, int output, const Shape& shape) const;

  const Operation* operation_ = nullptr;
  // The inputs' shapes, with elements only for `host` inputs.
  absl::InlinedVector<Tensor, 2> inputs_;
  OpContext::OutputShapes output_shapes_;
  // A bit mask of the inputs whose buffer the first output could reuse.
  uint64_t donors_ = 0;
  // Whether the op has kReshapesInput. Reading that from its OpDef would cost two cache misses.
  bool reshapes_ = false;
  // The kernel is null if there is nothing to compute.
  Kernel kernel_;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_BOUND_OP_H_
