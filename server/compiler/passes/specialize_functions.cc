#include <algorithm>

#include "kernels/framework/attr_value.h"
#include "kernels/framework/branch_condition.h"
#include "server/compiler/passes/fold_constants.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

constexpr int kMaxDepth = 16;
// How often a loop's body is folded in search of a fixed point of its facts.
constexpr int kMaxRounds = 4;
// These limit the total work, which nested loops would otherwise multiply at every level.
constexpr int64_t kWorkFactor = 16;
constexpr int64_t kFreeWork = 10'000;

std::vector<ValueFacts> Either(std::vector<ValueFacts> a, const std::vector<ValueFacts>& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = ValueFacts::Either(a[i], b[i]);
  return a;
}

// Returns the callee that an If or a Case always runs, if its selector is a constant.
std::optional<int> FindBranchTaken(const Node& node, const Tensor& selector) {
  if (!selector.has_data()) return std::nullopt;
  const absl::StatusOr<int> callee = node.Is(kIf) ? ChooseIfBranch(selector, node.callees)
                                                  : ChooseCaseBranch(selector, node.callees);
  return callee.ok() ? std::optional(*callee) : std::nullopt;
}

class Specializer {
 public:
  Specializer(const Module& generic, const KnownVariables& variables, const Device& device,
              FoldObserver* observer)
      : generic_(generic),
        context_{.device = device, .variables = &variables, .observer = observer} {
    module_.functions.emplace_back();
    module_.functions.insert(module_.functions.end(), generic.functions.begin() + 1,
                             generic.functions.end());
    context_.visit_functions = std::bind_front(&Specializer::Visit, this);
    for (const Graph& function : generic.functions)
      budget_ += kWorkFactor * std::ssize(function.nodes);
  }

  Module Run(std::span<const ValueFacts> args) {
    Graph entry = FoldConstants(generic_.functions[0], args, context_).graph;
    module_.functions[0] = std::move(entry);
    if (module_.functions.size() == 1) return std::move(module_);
    return InlineCalls(module_, static_cast<int>(generic_.functions.size()));
  }

 private:
  std::vector<ValueFacts> Visit(Node& node, std::span<const ValueFacts> inputs) {
    std::optional<std::vector<ValueFacts>> outputs;
    if (!node.Is(kCall) && depth_ < kMaxDepth && budget_ > 0) {
      ++depth_;
      outputs = node.Is(kWhile) ? VisitLoop(node, inputs) : VisitBranches(node, inputs);
      --depth_;
    }
    if (!outputs) context_.SkipNode(node);
    return outputs.value_or(std::vector<ValueFacts>());
  }

  FoldResult Fold(int function, std::span<const ValueFacts> args) {
    budget_ -= std::ssize(generic_.functions[function].nodes) + std::ssize(args) + 1;
    return FoldConstants(generic_.functions[function], args, context_);
  }

  int AddFunction(Graph graph) {
    module_.functions.push_back(RemoveDeadNodes(std::move(graph)));
    return static_cast<int>(module_.functions.size()) - 1;
  }

  std::optional<std::vector<ValueFacts>> VisitLoop(Node& node, std::span<const ValueFacts> inputs) {
    std::vector<ValueFacts> values(inputs.begin(), inputs.end());
    const std::vector<Value>& results = generic_.functions[node.callees[1]].results;
    for (int i = 0; i < std::ssize(values); ++i) {
      Tensor& value = values[i].tensor;
      if (value.has_data() && results[i] != Value::Argument(i))
        value = Tensor::MetadataOnly(value.dtype(), value.shape());
    }
    for (int round = 0; round < kMaxRounds && budget_ > 0; ++round) {
      const KnownVariables* const variables = context_.variables;
      FoldResult condition = Fold(node.callees[0], values);
      FoldResult body = Fold(node.callees[1], values);
      std::vector<ValueFacts> next = Either(values, body.results);
      if (next != values || context_.variables != variables) {
        values = std::move(next);
        continue;
      }
      for (int i = 0; i < std::ssize(values); ++i) {
        if (values[i].tensor.has_data()) body.graph.results[i] = Value::Argument(i);
      }
      node.callees = {AddFunction(std::move(condition.graph)), AddFunction(std::move(body.graph))};
      return values;
    }
    return std::nullopt;
  }

  std::vector<ValueFacts> VisitBranches(Node& node, std::span<const ValueFacts> inputs) {
    if (const std::optional<int> taken = FindBranchTaken(node, inputs[0].tensor))
      node = CallOf(node, *taken);
    std::optional<std::vector<ValueFacts>> outputs;
    for (int& callee : node.callees) {
      FoldResult branch = Fold(callee, inputs.subspan(1));
      callee = AddFunction(std::move(branch.graph));
      outputs = outputs ? Either(*outputs, branch.results) : branch.results;
    }
    return outputs.value_or(std::vector<ValueFacts>());
  }

  Node CallOf(const Node& choice, int callee) const {
    const Graph& function = generic_.functions[callee];
    Attrs attrs;
    attrs.Set("Tin", function.arg_types);
    attrs.Set("Tout", ResultTypes(function));
    attrs.Set("f", FunctionRef{.name = function.name});
    Node call = DeriveNode(choice, "StatefulPartitionedCall", attrs,
                           {choice.inputs.begin() + 1, choice.inputs.end()})
                    .value();
    call.callees = {callee};
    // A node that runs functions is never removed, so the nodes that are inlined for it must stay
    // too.
    call.must_run = true;
    return call;
  }

  const Module& generic_;
  // The generic functions, then their copies.
  Module module_;
  FoldContext context_;
  int64_t budget_ = kFreeWork;
  int depth_ = 0;
};

}  // namespace

Module SpecializeFunctions(const Module& generic, std::span<const ValueFacts> args,
                           const KnownVariables& variables, const Device& device,
                           FoldObserver* observer) {
  return Specializer(generic, variables, device, observer).Run(args);
}

}  // namespace partita
