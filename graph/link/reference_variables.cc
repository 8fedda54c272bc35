#include "graph/link/reference_variables.h"

#include <algorithm>

#include "graph/ir/node_errors.h"
#include "graph/ir/rewriter.h"
#include "kernels/framework/attr_value.h"

namespace partita {
namespace {

class ReferenceLowering {
 public:
  explicit ReferenceLowering(const Graph& source)
      : source_(source),
        rewriter_(source),
        forwards_(source.nodes.size()),
        position_(source.nodes.size()) {}

  absl::StatusOr<Graph> Run() {
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      RETURN_IF_ERROR(WithNodeContext(Lower(index), source_.nodes[index]));
      position_[index] = static_cast<int>(rewriter_.graph().nodes.size()) - 1;
    }
    std::vector<Value> results;
    for (const Value result : source_.results) {
      ASSIGN_OR_RETURN(results.emplace_back(), Read(result, {}));
    }
    return rewriter_.Finish(std::move(results));
  }

 private:
  bool IsReference(Value value) const {
    if (value.is_argument()) return false;
    return forwards_[value.node] ||
           source_.nodes[value.node].operation->outputs[value.index].arg->is_ref;
  }

  // TensorFlow's Python code reads a variable through one Identity, the snapshot, which it makes
  // along with the variable. That Identity shares the variable's memory, so a reader that waits for
  // an update sees the update, and it must stay a reference here. An Identity that has control
  // edges of its own is a real read at that point.
  bool IsSnapshotRead(const Node& node) const {
    if (!node.Is(kIdentity) || node.inputs.size() != 1 || node.must_run ||
        !node.control_inputs.empty())
      return false;
    return IsReference(node.inputs[0]) && source_.nodes[node.inputs[0].node].inputs.empty();
  }

  // The read waits for the node that gave the reference, and for the nodes `after`.
  absl::StatusOr<Value> Read(Value value, std::vector<int> after) {
    if (!IsReference(value)) return rewriter_.Map(value);
    Attrs attrs;
    attrs.Set("dtype", source_.TypeOf(value));
    ASSIGN_OR_RETURN(Node read, DeriveNode(source_.nodes[value.node], "ReadVariableOp", attrs,
                                           {rewriter_.Map(value)}));
    read.control_inputs = std::move(after);
    WaitForUpdate(value, read);
    return rewriter_.Add(std::move(read))[0];
  }

  // The output of an update becomes the handle that the update was given. That loses the data edge
  // from the update, so a control edge replaces it.
  void WaitForUpdate(Value input, Node& node) const {
    if (IsReference(input) && !forwards_[input.node] &&
        rewriter_.Map(input).node != position_[input.node]) {
      node.control_inputs.push_back(position_[input.node]);
    }
  }

  absl::Status Lower(int index) {
    const Node& original = source_.nodes[index];
    Node node = rewriter_.Mapped(index);
    if (IsSnapshotRead(original)) {
      forwards_[index] = true;
      rewriter_.Replace(index, node.inputs);
      return absl::OkStatus();
    }
    for (const int control : original.control_inputs)
      node.control_inputs.push_back(position_[control]);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ArgDef& arg = *node.operation->inputs[i].arg;
      if (!arg.is_ref) {
        ASSIGN_OR_RETURN(node.inputs[i], Read(original.inputs[i], node.control_inputs));
      } else if (!IsReference(original.inputs[i])) {
        return InvalidArgument("input '", arg.name, "' must be a reference variable");
      } else {
        WaitForUpdate(original.inputs[i], node);
      }
    }
    if (node.def().resource_form.empty()) {
      rewriter_.Replace(index, rewriter_.Add(std::move(node)));
      return absl::OkStatus();
    }
    return AddResourceForm(index, node);
  }

  absl::Status AddResourceForm(int index, const Node& node) {
    // Where the old op calls its dtype T, the new one may call it dtype.
    Attrs attrs = node.attrs();
    if (attrs.Has("T")) attrs.Set("dtype", attrs.Type("T"));
    // RefIdentity, RefSwitch and their like only pass the reference on.
    if (node.def().name.starts_with("Ref")) attrs.Set("T", DType::kResource);
    ASSIGN_OR_RETURN(Node lowered, DeriveNode(node, node.def().resource_form, attrs, node.inputs));
    lowered.must_run = node.must_run;
    lowered.control_inputs = node.control_inputs;
    std::vector<Value> outputs = rewriter_.Add(std::move(lowered));
    // An update gives back the reference that it was given.
    if (outputs.empty()) outputs.push_back(node.inputs[0]);
    rewriter_.Replace(index, std::move(outputs));
    return absl::OkStatus();
  }

  const Graph& source_;
  Rewriter rewriter_;
  std::vector<bool> forwards_;
  // The index of each source node in the new graph. A snapshot read has no node of its own.
  std::vector<int> position_;
};

}  // namespace

absl::StatusOr<Graph> LowerReferenceVariables(const Graph& graph) {
  return ReferenceLowering(graph).Run();
}

}  // namespace partita
