#include "tests/support/run_op.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "kernels/cpu/all_kernels.h"
#include "kernels/framework/bound_op.h"
#include "kernels/ops/all_ops.h"

namespace partita::testing {
namespace {

class Splitting final : public ParallelRunner {
 public:
  int num_threads() const override { return 3; }
  void Run(int count, absl::FunctionRef<void(int)> task) override {
    for (int i = count - 1; i >= 0; --i) task(i);
  }
};

void InferAttrs(const OpDef& def, const std::vector<Tensor>& inputs, Attrs& attrs) {
  const auto is_list = [](const ArgDef& arg) {
    return !arg.number_attr.empty() || !arg.type_list_attr.empty();
  };
  const int64_t lists = std::ranges::count_if(def.inputs, is_list);
  const int64_t list_length =
      lists == 0 ? 0 : (std::ssize(inputs) - std::ssize(def.inputs) + lists) / lists;
  const auto infer = [&](const std::string& name, AttrValue value) {
    if (!name.empty() && !attrs.Has(name)) attrs.Set(name, std::move(value));
  };
  size_t next = 0;
  for (const ArgDef& arg : def.inputs) {
    std::vector<DType> dtypes;
    for (int64_t i = 0; i < (is_list(arg) ? list_length : 1) && next < inputs.size(); ++i) {
      dtypes.push_back(inputs[next++].dtype());
    }
    if (!dtypes.empty()) infer(arg.type_attr, dtypes[0]);
    infer(arg.number_attr, list_length);
    infer(arg.type_list_attr, dtypes);
  }
}

}  // namespace

ParallelRunner& SplittingRunner() {
  static absl::NoDestructor<Splitting> runner;
  return *runner;
}

absl::StatusOr<std::vector<Tensor>> RunOp(std::string_view op, const std::vector<Tensor>& inputs,
                                          Attrs attrs, ParallelRunner& runner) {
  const OpDef& def = AllOps().Get(op);
  InferAttrs(def, inputs, attrs);
  ASSIGN_OR_RETURN(const Operation operation, Operation::Create(def, attrs));
  if (!std::ranges::equal(operation.inputs, inputs, {}, &Port::dtype, &Tensor::dtype)) {
    return InvalidArgument("the inputs do not have the number or dtypes that ", op, " takes");
  }
  std::vector<const Tensor*> addresses;
  addresses.reserve(inputs.size());
  for (const Tensor& input : inputs) addresses.push_back(&input);
  ASSIGN_OR_RETURN(const BoundOp bound, BoundOp::Bind(operation, CpuKernels().Find(op), addresses));

  static absl::NoDestructor<HostAllocator> allocator(size_t{1} << 30);
  const KernelEnv env{.allocator = allocator.get(), .runner = &runner};
  std::vector<Tensor> outputs(operation.outputs.size());
  RETURN_IF_ERROR(bound.Run(env, addresses, 0, outputs.data()));
  return outputs;
}

}  // namespace partita::testing
