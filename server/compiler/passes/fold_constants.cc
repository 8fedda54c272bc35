#include "server/compiler/passes/fold_constants.h"

#include <algorithm>
#include <map>

#include "graph/ir/rewriter.h"
#include "kernels/framework/bound_op.h"
#include "kernels/framework/op_role.h"
#include "server/compiler/analysis/known_inputs.h"

namespace partita {
namespace {

// Plans keep their constants, so only small work is folded.
constexpr int64_t kMaxFoldedElements = 1 << 16;

bool IsSmall(const Shape& shape) { return shape.num_elements() <= kMaxFoldedElements; }

bool IsInteger(const Port& port) { return kIndexTypes.contains(port.dtype); }

std::optional<Shape> ShapeIfKnown(const Tensor& fact) {
  return fact.valid() ? std::optional(fact.shape()) : std::nullopt;
}

// A node that fails here is left as it is, to fail if and when it runs.
class ConstantFolder {
 public:
  ConstantFolder(const Graph& source, FoldContext& context)
      : source_(source), context_(context), rewriter_(source) {}

  FoldResult Run(std::span<const ValueFacts> args) {
    for (int i = 0; i < std::ssize(args); ++i) AssumeOfArgument(i, args[i]);
    for (int index = 0; index < std::ssize(source_.nodes); ++index) {
      Visit(index);
      if (context_.observer != nullptr) NotifyObserver(index);
    }
    const std::vector<Value> results = Mapped(source_.results);
    std::vector<ValueFacts> facts = FactsOf(results);
    if (context_.observer != nullptr) context_.observer->OnResults(facts);
    return {.graph = rewriter_.Finish(results), .results = std::move(facts)};
  }

 private:
  void AssumeOfArgument(int index, const ValueFacts& facts) {
    const Value argument = Value::Argument(index);
    rewriter_.SetArgumentShape(index, ShapeIfKnown(facts.tensor));
    facts_.emplace(argument, facts);
    if (!facts.tensor.has_data()) return;
    const Node stand_in{.origin = std::make_shared<const Origin>(Origin{
                            .name = absl::StrCat("argument_", index), .function = source_.name})};
    constant_args_.emplace(argument, rewriter_.Add(ConstantNode(stand_in, facts.tensor))[0]);
  }

  std::vector<Value> Mapped(std::vector<Value> values) const {
    for (Value& value : values) {
      const auto constant = constant_args_.find(value);
      value = constant != constant_args_.end() ? constant->second : rewriter_.Map(value);
    }
    return values;
  }

  ValueFacts FactsOf(Value value) const {
    if (const auto known = facts_.find(value); known != facts_.end()) return known->second;
    ValueFacts facts{.tensor = rewriter_.graph().KnownTensorOf(value)};
    if (facts.tensor.has_data() && context_.variables != nullptr)
      facts.variable = context_.variables->OfConstant(facts.tensor);
    return facts;
  }

  std::vector<ValueFacts> FactsOf(const std::vector<Value>& values) const {
    std::vector<ValueFacts> facts;
    facts.reserve(values.size());
    for (const Value value : values) facts.push_back(FactsOf(value));
    return facts;
  }

  void NotifyObserver(int index) const {
    const Node& node = source_.nodes[index];
    const std::vector<Value> outputs = source_.OutputsOf(index);
    context_.observer->OnNode(node, FactsOf(Mapped(node.inputs)), FactsOf(Mapped(outputs)));
  }

  void Visit(int index) {
    Node node = source_.nodes[index];
    node.inputs = Mapped(std::move(node.inputs));
    node.control_inputs.clear();
    std::vector<ValueFacts> outputs;
    if (node.def().RunsFunctions()) {
      if (context_.visit_functions) {
        outputs = context_.visit_functions(node, FactsOf(node.inputs));
      } else {
        context_.SkipNode(node);
      }
    } else if (context_.visit_functions && IsListOp(node)) {
      outputs = FactsAfterListOp(node, FactsOf(node.inputs));
    } else if (!node.Is(kConstant)) {
      const std::optional<KnownInputs> inputs = KnownInputs::Of(rewriter_.graph(), node);
      if (inputs) InferShapes(*inputs, node);
      if (inputs && CanFold(*inputs, node) && Fold(index, *inputs, node)) return;
      if (context_.variables != nullptr) TrackVariables(node);
    }
    Add(index, std::move(node), outputs);
  }

  void Add(int index, Node node, const std::vector<ValueFacts>& outputs) {
    if (!outputs.empty()) node.output_shapes.clear();
    for (const ValueFacts& output : outputs)
      node.output_shapes.push_back(ShapeIfKnown(output.tensor));
    std::vector<Value> values = rewriter_.Add(std::move(node));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].tensor.has_data())
        values[i] = rewriter_.Add(ConstantNode(source_.nodes[index], outputs[i].tensor))[0];
      facts_.emplace(values[i], outputs[i]);
    }
    rewriter_.Replace(index, std::move(values));
  }

  static void InferShapes(const KnownInputs& inputs, Node& node) {
    // An earlier pass may have known more than the shape rule does.
    if (!node.output_shapes.empty() && std::ranges::none_of(node.output_shapes, std::logical_not()))
      return;
    OpContext op(*node.operation, inputs.tensors());
    if (node.def().shape_rule(op).ok()) node.output_shapes = op.output_shapes();
  }

  void TrackVariables(Node& node) {
    const Effects effects = context_.variables->effects().Of(node);
    if (effects.uses != EffectScope::kInputs || node.inputs.empty()) return context_.SkipNode(node);
    const int number = FactsOf(node.inputs[0]).variable;
    const Tensor variable =
        number == KnownVariables::kUnknown ? Tensor() : (*context_.variables)[number].description;
    const Tensor operand =
        node.inputs.size() > 1 ? rewriter_.graph().KnownTensorOf(node.inputs[1]) : Tensor();
    if (effects.reshapes != EffectScope::kNone) {
      // Any two handles may be one variable, so a change of shape that cannot be
      // ruled out ends what is known of all of them.
      if (!variable.valid() || !operand.valid() || operand.shape() != variable.shape())
        context_.variables = nullptr;
      return;
    }
    if (node.num_outputs() != 1 || node.operation->outputs[0].dtype != variable.dtype()) return;
    if (node.Is(kReadsWholeVariable)) {
      node.output_shapes = {variable.shape()};
    } else if (node.Is(OpRole::kGatherFromVariable) && node.attrs().Int("batch_dims") == 0 &&
               operand.valid() && variable.rank() > 0) {
      const absl::StatusOr<Shape> rows =
          Shape::Create(Join(operand.shape().dims(), variable.shape().From(1).dims()));
      if (rows.ok()) node.output_shapes = {*rows};
    }
  }

  static bool CanFold(const KnownInputs& inputs, const Node& node) {
    if (node.Is(kStateful) || node.output_shapes.empty()) return false;
    if (node.Is(kReadsOnlyShapes)) return true;
    if (!inputs.are_constant()) return false;
    if (node.Is(kReshapesInput)) return true;
    const bool only_counts = std::ranges::all_of(node.operation->inputs, IsInteger) &&
                             std::ranges::all_of(node.operation->outputs, IsInteger);
    const auto is_small = [&](const std::optional<Shape>& shape) {
      return shape ? IsSmall(*shape) : only_counts;
    };
    return std::ranges::all_of(inputs.tensors(), IsSmall, &Tensor::shape) &&
           std::ranges::all_of(node.output_shapes, is_small);
  }

  bool Fold(int index, const KnownInputs& inputs, const Node& node) {
    const Device& device = context_.device;
    const KernelFactory* factory = device.kernels->Find(node.def().name);
    if (factory == nullptr && BoundOp::NeedsKernel(node.def())) return false;
    const absl::StatusOr<BoundOp> bound = BoundOp::Bind(*node.operation, factory, inputs.tensors());
    // If the size of a result depends on the data, this allocator's budget keeps it small.
    HostAllocator trial(2 * kMaxFoldedElements * sizeof(int64_t));
    const bool is_trial = std::ranges::any_of(node.output_shapes, std::logical_not());
    const KernelEnv env{.allocator = is_trial ? &trial : device.allocator, .runner = device.runner};
    std::vector<Tensor> outputs(node.num_outputs());
    if (!bound.ok() || !bound->Run(env, inputs.tensors(), 0, outputs.data()).ok()) return false;
    for (Tensor& output : outputs) {
      const absl::StatusOr<Tensor> kept = is_trial ? output.Clone(*device.allocator) : output;
      if (!kept.ok()) return false;
      output = *kept;
    }
    std::vector<Value> constants;
    constants.reserve(outputs.size());
    for (Tensor& output : outputs)
      constants.push_back(rewriter_.Add(ConstantNode(node, std::move(output)))[0]);
    rewriter_.Replace(index, std::move(constants));
    return true;
  }

  const Graph& source_;
  FoldContext& context_;
  Rewriter rewriter_;
  std::map<Value, Value> constant_args_;
  // The facts of those values of the new graph about which more is known than the graph records.
  std::map<Value, ValueFacts> facts_;
};

}  // namespace

void FoldContext::SkipNode(const Node& node) {
  if (variables != nullptr && variables->effects().Of(node).reshapes != EffectScope::kNone)
    variables = nullptr;
}

FoldResult FoldConstants(const Graph& graph, std::span<const ValueFacts> args,
                         FoldContext& context) {
  return ConstantFolder(graph, context).Run(args);
}

}  // namespace partita
