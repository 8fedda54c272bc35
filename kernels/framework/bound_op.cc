#include "kernels/framework/bound_op.h"

#include <algorithm>
#include <bit>

#include "kernels/framework/fused_program.h"
#include "tensor/heap_guard.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

bool AllEmpty(const OpContext::OutputShapes& shapes) {
  const auto is_empty = [](const std::optional<Shape>& shape) {
    return shape && shape->num_elements() == 0;
  };
  return std::ranges::all_of(shapes, is_empty);
}

uint64_t FindDonors(const OpContext& op) {
  if (!op.operation().def->Is(kInPlace) || !op.output_shapes()[0] || !IsPlain(op.output_dtype(0)))
    return 0;
  uint64_t donors = 0;
  for (int i = 0; i < std::min(op.num_inputs(), 64); ++i) {
    if (op.dtype(i) == op.output_dtype(0) && op.shape(i) == op.output_shape(0))
      donors |= uint64_t{1} << i;
  }
  return donors;
}

// Whether the op is generic in its dtype, like Tile, and here gives strings. Such a kernel does not
// know that one element may hold a gigabyte, so HeapGuard watches it. Kernels that are written for
// strings count their bytes themselves.
bool CopiesStrings(const Operation& operation) {
  return std::ranges::any_of(operation.outputs, [](const Port& port) {
    return port.dtype == DType::kString && !port.arg->type_attr.empty();
  });
}

}  // namespace

bool BoundOp::NeedsKernel(const OpDef& def) {
  return !def.Is(kIdentity) && !def.Is(kReshapesInput) && !def.Is(kPlaceholder) &&
         !def.Is(kConstant) && !def.Is(kNoOp) && !def.RunsFunctions() && def.resource_form.empty();
}

absl::StatusOr<BoundOp> BoundOp::Bind(const Operation& operation, const KernelFactory* factory,
                                      std::span<const Tensor* const> inputs) {
  OpContext op(operation, inputs);
  RETURN_IF_ERROR(operation.def->shape_rule(op));

  BoundOp bound;
  bound.operation_ = &operation;
  bound.output_shapes_ = op.output_shapes();
  bound.donors_ = FindDonors(op);
  bound.reshapes_ = operation.def->Is(kReshapesInput);
  for (int i = 0; i < op.num_inputs(); ++i) {
    const bool is_host = operation.inputs[i].arg->is_host;
    bound.inputs_.push_back(is_host ? *inputs[i] : Tensor::MetadataOnly(op.dtype(i), op.shape(i)));
  }
  const bool is_idle = !operation.def->Is(kStateful) && AllEmpty(bound.output_shapes_);
  if (NeedsKernel(*operation.def) && !is_idle) {
    ASSIGN_OR_RETURN(bound.kernel_, (*factory)(op));
    if (CopiesStrings(operation)) {
      bound.kernel_ = [kernel = std::move(bound.kernel_)](KernelContext& context) {
        return HeapGuard::Throwing([&] { return kernel(context); });
      };
    }
  }
  return bound;
}

bool BoundOp::Fits(std::span<const Tensor* const> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& known = inputs_[i];
    if (known.has_data() ? !Identical(known, *inputs[i]) : known.shape() != inputs[i]->shape())
      return false;
  }
  return true;
}

uint64_t BoundOp::DonorsOf(int output) const {
  if (operation_->fused != nullptr) return operation_->fused->outputs[output].donors;
  return output == 0 ? donors_ : 0;
}

absl::Status BoundOp::PrepareOutput(KernelContext& context, int output, const Shape& shape) const {
  for (uint64_t donors = DonorsOf(output); donors != 0; donors &= donors - 1) {
    const int donor = std::countr_zero(donors);
    if (context.IsDonated(donor) && context.input(donor).IsUnique()) {
      context.output(output) = context.input(donor).Reshaped(shape);
      return absl::OkStatus();
    }
  }
  absl::StatusOr<Tensor> fresh = context.Allocate(context.output_dtype(output), shape);
  if (!fresh.ok()) return std::move(fresh).status();
  context.output(output) = *std::move(fresh);
  return absl::OkStatus();
}

absl::Status BoundOp::Run(const KernelEnv& env, std::span<const Tensor* const> inputs,
                          uint64_t donated, Tensor* outputs, uint64_t placed) const {
  KernelContext context(env, *operation_, inputs, donated, outputs);
  for (int i = 0; i < std::ssize(output_shapes_); ++i, placed >>= 1) {
    if ((placed & 1) != 0) continue;
    const std::optional<Shape>& shape = output_shapes_[i];
    if (!shape) continue;
    if (reshapes_) {
      outputs[i] = context.TakeInput(i);
      outputs[i].Reshape(*shape);
    } else if (absl::Status status = PrepareOutput(context, i, *shape); !status.ok()) {
      return status;
    }
  }
  if (!kernel_) return absl::OkStatus();
  return Interrupt::Catching([&] { return kernel_(context); });
}

}  // namespace partita
