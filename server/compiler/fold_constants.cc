#include <algorithm>

#include "graph/rewriter.h"
#include "kernels/ops/bound_op.h"
#include "server/compiler/known_inputs.h"
#include "server/compiler/passes.h"

namespace partita {
namespace {

// Plans keep their constants, and folding cannot be cancelled, so only small
// work is folded.
constexpr int64_t kMaxFoldedElements = 1 << 16;

bool IsSmall(const Shape& shape) { return shape.num_elements() <= kMaxFoldedElements; }

// A node that fails here is left as it is, to fail if and when it runs.
class Folder {
 public:
  Folder(const Graph& source, const Device& device, VariableShapes variables)
      : source_(source), device_(device), variables_(std::move(variables)), rewriter_(source) {}

  Graph Run() {
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      Node node = rewriter_.Mapped(index);
      const std::optional<KnownInputs> inputs = KnownInputs::Of(rewriter_.graph(), node);
      if (inputs && !node.Is(kConstant) && !node.def().RunsFunctions()) InferShapes(*inputs, node);
      TrackVariables(source_.nodes[index], node);
      if (inputs && CanFold(*inputs, node) && Fold(index, *inputs, node)) continue;
      rewriter_.Replace(index, rewriter_.Add(std::move(node)));
    }
    return rewriter_.Finish();
  }

 private:
  static void InferShapes(const KnownInputs& inputs, Node& node) {
    OpContext op(*node.operation, inputs.tensors());
    if (node.def().shape_rule(op).ok()) node.output_shapes = op.output_shapes();
  }

  // Any two handles may be one variable, so a change of shape that cannot be
  // ruled out ends what is known of all of them.
  void TrackVariables(const Node& original, Node& node) {
    if (node.def().RunsFunctions()) variables_.clear();
    if (!node.Is(kReadsWholeVariable) && !node.Is(kReplacesResource)) return;
    const auto known = variables_.find(original.inputs[0]);
    if (node.Is(kReadsWholeVariable)) {
      if (known != variables_.end()) node.output_shapes = {known->second};
      return;
    }
    const Tensor value =
        node.inputs.size() > 1 ? rewriter_.graph().FactOf(node.inputs[1]) : Tensor();
    if (known == variables_.end() || !value.valid() || value.shape() != known->second)
      variables_.clear();
  }

  static bool CanFold(const KnownInputs& inputs, const Node& node) {
    if (node.Is(kStateful) || node.output_shapes.empty()) return false;
    if (node.Is(kReadsOnlyShapes)) return true;
    if (!inputs.are_constant()) return false;
    if (node.Is(kReshapesInput)) return true;
    return std::ranges::all_of(inputs.tensors(), IsSmall, &Tensor::shape) &&
           std::ranges::all_of(node.output_shapes,
                               [](const auto& shape) { return shape && IsSmall(*shape); });
  }

  bool Fold(int index, const KnownInputs& inputs, const Node& node) {
    const KernelFactory* factory = device_.kernels->Find(node.def().name);
    if (factory == nullptr && BoundOp::NeedsKernel(node.def())) return false;
    const absl::StatusOr<BoundOp> bound = BoundOp::Bind(*node.operation, factory, inputs.tensors());
    const KernelEnv env{.allocator = device_.allocator, .runner = device_.runner};
    std::vector<Tensor> outputs(node.num_outputs());
    if (!bound.ok() || !bound->Run(env, inputs.tensors(), 0, outputs.data()).ok()) return false;
    std::vector<Value> constants;
    constants.reserve(outputs.size());
    for (Tensor& output : outputs)
      constants.push_back(rewriter_.Add(ConstantNode(node, std::move(output)))[0]);
    rewriter_.Replace(index, std::move(constants));
    return true;
  }

  const Graph& source_;
  const Device& device_;
  VariableShapes variables_;
  Rewriter rewriter_;
};

}  // namespace

Graph FoldConstants(const Graph& graph, const Device& device, VariableShapes variables) {
  return Folder(graph, device, std::move(variables)).Run();
}

}  // namespace partita
