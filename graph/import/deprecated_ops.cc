#include "graph/import/deprecated_ops.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compat/graph.pb.h"
#include "kernels/ops/state/variable.h"

namespace partita {
namespace {

namespace tf = tensorflow;

using OpNames = absl::flat_hash_map<std::string, std::string>;

// Maps each deprecated op to the current one.
OpNames ListReplacements() {
  OpNames ops = {{"PlaceholderV2", "Placeholder"},
                 {"RandomPoisson", "RandomPoissonV2"},
                 {"TemporaryVariable", "VariableV2"},
                 {"DestroyTemporaryVariable", "Identity"}};
  for (const char* op : {"Cholesky", "MatrixBandPart", "MatrixDeterminant", "MatrixDiag",
                         "MatrixDiagPart", "MatrixInverse", "MatrixSetDiag", "MatrixSolve",
                         "MatrixSolveLs", "MatrixTriangularSolve", "SelfAdjointEigV2", "Svd"})
    ops[absl::StrCat("Batch", op)] = op;
  for (const char* action : {"", "Close", "Pop", "Push"})
    ops[absl::StrCat("Stack", action)] = absl::StrCat("Stack", action, "V2");
  for (const char* action :
       {"", "Close", "Concat", "Gather", "Grad", "Read", "Scatter", "Size", "Split", "Write"}) {
    const std::string op = absl::StrCat("TensorArray", action);
    for (const char* version : {"", "V2"}) ops[op + version] = op + "V3";
  }
  return ops;
}

// Adds the input `max_size` to a stack, and returns the constant node that sets it to no limit.
tf::NodeDef AddMaxSize(tf::NodeDef& stack) {
  tf::NodeDef constant;
  constant.set_name(stack.name() + "/_max_size");
  constant.set_op("Const");
  (*constant.mutable_attr())["dtype"].set_type(tf::DT_INT32);
  tf::TensorProto& tensor = *(*constant.mutable_attr())["value"].mutable_tensor();
  tensor.set_dtype(tf::DT_INT32);
  tensor.add_int_val(-1);
  // The stack's control inputs put the constant in the same loop and branch.
  constant.mutable_input()->Swap(stack.mutable_input());
  stack.add_input(constant.name());
  return constant;
}

// The handles of the old tensor arrays and stacks were strings, and those of the current ones are
// resources. This changes the dtype of the nodes that forward such a handle into loops and
// branches.
void RetypeHandles(std::vector<const tf::NodeDef*> sources, tf::GraphDef& graph) {
  static constexpr std::array<std::string_view, 6> kForwardingOps = {
      "Enter", "Exit", "Identity", "Merge", "NextIteration", "Switch"};
  absl::flat_hash_map<std::string_view, std::vector<tf::NodeDef*>> forwarders;
  for (tf::NodeDef& node : *graph.mutable_node()) {
    if (std::ranges::count(kForwardingOps, absl::StripPrefix(node.op(), "Ref")) == 0) continue;
    for (const std::string_view input : node.input())
      forwarders[input.substr(0, input.find(':'))].push_back(&node);
  }
  while (!sources.empty()) {
    const tf::NodeDef* source = sources.back();
    sources.pop_back();
    for (tf::NodeDef* node : forwarders[source->name()]) {
      const auto dtype = node->mutable_attr()->find("T");
      if (dtype == node->mutable_attr()->end() || dtype->second.type() != tf::DT_STRING) continue;
      dtype->second.set_type(tf::DT_RESOURCE);
      node->set_op(std::string(absl::StripPrefix(node->op(), "Ref")));
      sources.push_back(node);
    }
  }
}

}  // namespace

void ReplaceDeprecatedOps(tf::GraphDef& graph) {
  static const absl::NoDestructor<OpNames> replacements(ListReplacements());
  std::vector<tf::NodeDef> constants;
  std::vector<const tf::NodeDef*> handles;
  for (tf::NodeDef& node : *graph.mutable_node()) {
    const auto replacement = replacements->find(node.op());
    if (replacement == replacements->end()) continue;
    const std::string& op = replacement->second;
    node.set_op(op);
    auto& attrs = *node.mutable_attr();
    if (op == "RandomPoissonV2") {
      const tf::DataType dtype = attrs["dtype"].type();
      attrs["R"].set_type(dtype);
    }
    if (op == "VariableV2") attrs["shared_name"].set_s(kAnonymousName);
    if (op == "StackV2") constants.push_back(AddMaxSize(node));
    if (op == "StackV2" || op == "TensorArrayV3" || op == "TensorArrayGradV3")
      handles.push_back(&node);
  }
  if (!handles.empty()) RetypeHandles(std::move(handles), graph);
  for (tf::NodeDef& constant : constants) *graph.add_node() = std::move(constant);
}

}  // namespace partita
