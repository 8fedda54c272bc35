#include "kernels/cpu/common/sub_op.h"

#include "kernels/cpu/all_kernels.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/bound_op.h"
#include "kernels/ops/all_ops.h"

namespace partita {

struct SubOp::State {
  Operation operation;
  BoundOp bound;
};

absl::StatusOr<SubOp> SubOp::Bind(std::string_view op, std::vector<Tensor> inputs, Attrs attrs) {
  const OpDef& def = AllOps().Get(op);
  std::vector<const Tensor*> addresses;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& type_attr = def.inputs[i].type_attr;
    if (!type_attr.empty() && !attrs.Has(type_attr)) attrs.Set(type_attr, inputs[i].dtype());
    addresses.push_back(&inputs[i]);
  }
  auto state = std::make_shared<State>();
  ASSIGN_OR_RETURN(state->operation, Operation::Create(def, attrs));
  ASSIGN_OR_RETURN(state->bound, BoundOp::Bind(state->operation, CpuKernels().Find(op), addresses));
  SubOp sub_op;
  sub_op.state_ = std::move(state);
  return sub_op;
}

const Shape& SubOp::output_shape() const { return state_->bound.output_shapes()[0].value(); }

absl::StatusOr<Tensor> SubOp::RunOn(const KernelEnv& env,
                                    std::initializer_list<const Tensor*> inputs) const {
  absl::InlinedVector<Tensor, 1> outputs(state_->operation.outputs.size());
  RETURN_IF_ERROR(state_->bound.Run(env, inputs, ~uint64_t{0}, outputs.data()));
  return std::move(outputs[0]);
}

}  // namespace partita
