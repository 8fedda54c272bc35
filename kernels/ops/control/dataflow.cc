// TensorFlow 1's control flow (Switch, Merge, Enter, Exit and NextIteration), which linking turns
// into If and While. Also the Stack and Optional ops, in which the gradients of control flow keep
// values, and _Send and FakeParam.

#include "absl/strings/str_replace.h"
#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

// Declares the op and its Ref form. In the signature of the latter, each `#` becomes "ref ".
void AddWithReferenceForm(OpRegistry& ops, std::string_view name, std::string_view signature,
                          std::string_view attrs) {
  ops.Add(name, absl::StrReplaceAll(signature, {{"#", ""}}), attrs, DependsOnData);
  ops.Add(absl::StrCat("Ref", name), absl::StrReplaceAll(signature, {{"#", "ref "}}), attrs,
          DependsOnData)
      .resource_form = name;
}

absl::Status FirstInputIsScalar(OpContext& op) { return op.RequireRank(0, 0); }

}  // namespace

void AddDataflowOps(OpRegistry& ops) {
  AddWithReferenceForm(ops, "Switch", "data: #T, pred: bool -> output_false: #T, output_true: #T",
                       "T: type");
  AddWithReferenceForm(ops, "Merge", "inputs: #N * T -> output: #T, value_index: int32",
                       "T: type; N: int >= 1");
  AddWithReferenceForm(
      ops, "Enter", "data: #T -> output: #T",
      "T: type; frame_name: string; is_constant: bool = false; parallel_iterations: int = 10");
  AddWithReferenceForm(ops, "Exit", "data: #T -> output: #T", "T: type");
  AddWithReferenceForm(ops, "NextIteration", "data: #T -> output: #T", "T: type");
  ops.Add("LoopCond", "input: bool -> output: bool", "", DependsOnData);
  ops.Add("ControlTrigger", "->", "", DependsOnData);

  // The handle of a stack refers to an anonymous resource.
  ops.Add("StackV2", "max_size: int32 -> handle: resource",
          "elem_type: type; stack_name: string = ''", ScalarInputsAndOutputs, kStateful);
  ops.Add("StackPushV2", "handle: resource, elem: T -> output: T",
          "T: type; swap_memory: bool = false", FirstInputIsScalar, kHasEffect);
  ops.Add("StackPopV2", "handle: resource -> elem: elem_type", "elem_type: type", ScalarInputs,
          kHasEffect);
  ops.Add("StackCloseV2", "handle: resource ->", "", ScalarInputs, kHasEffect);

  ops.Add("OptionalFromValue", "components: Toutput_types -> optional: variant",
          "Toutput_types: list(type) >= 1", ScalarOutputs);
  ops.Add("OptionalNone", "-> optional: variant", "", ScalarOutputs);
  ops.Add("OptionalHasValue", "optional: variant -> has_value: bool", "", ScalarInputsAndOutputs);
  ops.Add("OptionalGetValue", "optional: variant -> components: output_types",
          "output_types: list(type) >= 1; output_shapes: list(shape) >= 1", ScalarInputs);
  // _Send is private to TensorFlow. Its eager client uses it to fetch tensors.
  ops.Add("_Send", "tensor: T ->",
          "T: type; tensor_name: string; send_device: string; recv_device: string", DependsOnData,
          kHasEffect);
  ops.Add("FakeParam", "-> output: dtype", "dtype: type; shape: shape", DependsOnData);
}

}  // namespace partita
