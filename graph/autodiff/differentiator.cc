#include "graph/autodiff/differentiator.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "graph/autodiff/backward_pass.h"
#include "graph/ir/node_errors.h"

namespace partita::autodiff {
namespace {

// Each level of nesting uses stack, and a loop's body is differentiated several times.
constexpr size_t kMaxNesting = 64;
constexpr int64_t kMaxNodesVisited = 10'000'000;

// Collects the contributions to each value's gradient, and adds them up when the total is needed.
class GradientAccumulator {
 public:
  explicit GradientAccumulator(GraphBuilder& builder) : builder_(builder) {}

  void Add(Value value, Expr part) { parts_[value].push_back(part); }
  Expr Total(Value value) {
    const auto found = parts_.find(value);
    if (found == parts_.end()) return {};
    Exprs& parts = found->second;
    if (parts.size() > 1) parts = {builder_.Add("AddN", parts)[0]};
    return parts[0];
  }

 private:
  GraphBuilder& builder_;
  std::map<Value, Exprs> parts_;
};

absl::Status CheckGradient(Expr value, Expr gradient) {
  if (value.dtype() == DType::kResource || value.dtype() == gradient.dtype())
    return absl::OkStatus();
  return InvalidArgument("a value of ", value.dtype(), " got a gradient of ", gradient.dtype());
}

absl::StatusOr<Exprs> ApplyRule(const GradContext& context) {
  const Node& node = context.node();
  const GradientRule* rule = GradientRegistry::Global().Find(node.def().name);
  if (!node.gradient_op.empty()) {
    // Of the overrides that a client may name, only Identity is valid for any op.
    if (node.gradient_op == "Identity" && node.inputs.size() == 1) return Exprs{context.dy()};
    return Unimplemented("its gradient is '", node.gradient_op, "', which only the client has");
  }
  if (rule == nullptr) return Unimplemented("the op ", node.def().name, " has no gradient");
  return (*rule)(context);
}

}  // namespace

Exprs Differentiator::Backpropagate(GraphBuilder& builder, std::span<const Expr> targets,
                                    std::span<const Expr> seeds, std::span<const Expr> sources) {
  Exprs gradients(sources.size());
  if (!builder.status().ok()) return gradients;
  const int num_nodes = static_cast<int>(builder.graph().nodes.size());
  const ActivityAnalysis is_active(builder.graph(), ValuesOf(sources));
  GradientAccumulator sums(builder);
  const auto contribute = [&](Expr value, Expr gradient) {
    if (!gradient || !is_active[value.value()]) return absl::OkStatus();
    sums.Add(value.value(), gradient);
    return CheckGradient(value, gradient);
  };
  const auto visit = [&](int index) -> absl::Status {
    const Node node = builder.graph().nodes[index];
    std::vector<bool> wanted;
    wanted.reserve(node.inputs.size());
    for (const Value input : node.inputs) wanted.push_back(is_active[input]);
    if (std::ranges::count(wanted, true) == 0 || IsConstant(node)) return absl::OkStatus();
    builder.SetOrigin({.name = "gradients/" + node.origin->name, .function = node.origin->function},
                      node.device);
    Exprs dys(node.num_outputs());
    for (int i = 0; i < std::ssize(dys); ++i) dys[i] = sums.Total({.node = index, .index = i});
    if (PositionsOf(GradientTypesOf(dys)).empty()) return absl::OkStatus();
    const GradContext context(builder, index, std::move(dys));
    ASSIGN_OR_RETURN(const Exprs dxs, GradientOfNode(context, wanted));
    RETURN_IF_ERROR(builder.status());
    for (int i = 0; i < std::ssize(dxs); ++i) RETURN_IF_ERROR(contribute(context.x(i), dxs[i]));
    return absl::OkStatus();
  };

  for (size_t i = 0; i < targets.size(); ++i) builder.Fail(contribute(targets[i], seeds[i]));
  for (int index = num_nodes - 1; index >= 0 && builder.status().ok(); --index) {
    const absl::Status status = visit(index);
    if (!status.ok()) builder.ReplaceError(WithNodeContext(status, builder.graph().nodes[index]));
  }
  builder.SetOrigin({.name = "gradients", .function = builder.graph().name}, "");
  for (size_t i = 0; i < sources.size(); ++i) gradients[i] = sums.Total(sources[i].value());
  return gradients;
}

absl::StatusOr<Exprs> Differentiator::GradientOfNode(const GradContext& context,
                                                     const std::vector<bool>& wanted) {
  const Node& node = context.node();
  if (node.Is(kCall)) return GradientOfCall(context, wanted);
  if (node.Is(kIf) || node.Is(kCase)) return GradientOfBranches(context, wanted);
  if (node.Is(kWhile)) return GradientOfLoop(context, wanted);
  return ApplyRule(context);
}

absl::StatusOr<std::unique_ptr<Differentiator::BackwardPass>> Differentiator::RunBackwardPass(
    const Request& request) {
  if (open_.size() >= kMaxNesting)
    return ResourceExhausted("functions are nested more than ", kMaxNesting, " deep");
  if (!open_.insert(request.function).second)
    return Unimplemented("a recursive function has no gradient");
  const absl::Cleanup close = [&] { open_.erase(request.function); };
  ASSIGN_OR_RETURN(const Graph* function, functions_.Get(request.function));
  nodes_visited_ += std::ssize(function->nodes) + std::ssize(function->arg_types);
  if (nodes_visited_ > kMaxNodesVisited) return ResourceExhausted("the gradient is too large");

  auto pass = std::make_unique<BackwardPass>(*function);
  GraphBuilder& builder = pass->builder();
  const std::vector<int> seeded = PositionsOf(request.seeds);
  const Exprs seeds = builder.AddArguments(Pick(request.seeds, seeded));
  const std::vector<Value> sources = ArgumentsWhere(request.wanted);
  const Exprs gradients = Backpropagate(builder, builder.At(Pick(function->results, seeded)), seeds,
                                        builder.At(sources));
  RETURN_IF_ERROR(builder.status());
  for (size_t i = 0; i < sources.size(); ++i) pass->gradients()[sources[i].index] = gradients[i];
  return pass;
}

absl::StatusOr<const Differentiator::Derivative*> Differentiator::Derive(const Request& request) {
  if (const auto known = derivatives_.find(request); known != derivatives_.end())
    return &known->second;
  ASSIGN_OR_RETURN(const std::unique_ptr<BackwardPass> pass, RunBackwardPass(request));
  const std::vector<DType> types = GradientTypesOf(pass->gradients());
  ASSIGN_OR_RETURN(ForwardBackward halves, pass->Finish(types, std::vector(types.size(), true)));
  return &(derivatives_[request] = {.forward = functions_.Add(std::move(halves.forward)),
                                    .backward = functions_.Add(std::move(halves.backward)),
                                    .passed = std::move(halves.passed),
                                    .saved_types = std::move(halves.saved_types),
                                    .sources = PositionsOf(types),
                                    .gradient_types = Pick(types, PositionsOf(types))});
}

absl::StatusOr<Exprs> Differentiator::GradientOfCall(const GradContext& context,
                                                     const std::vector<bool>& wanted) {
  const int callee = context.node().callees[0];
  ASSIGN_OR_RETURN(const std::optional<int> custom_gradient, functions_.FindGradient(callee));
  if (custom_gradient) return CallCustomGradient(context, *custom_gradient);

  const Exprs seeds = SeedsOf(context);
  const Request request{.function = callee, .wanted = wanted, .seeds = GradientTypesOf(seeds)};
  ASSIGN_OR_RETURN(const Derivative* derivative, Derive(request));
  if (derivative->sources.empty()) return Exprs();
  Exprs inputs = Pick(context.inputs(), derivative->passed);
  Append(inputs,
         ReplaceWithMoreOutputs(context, kCallOp, {derivative->forward}, derivative->saved_types));
  Append(inputs, Pick(seeds, PositionsOf(request.seeds)));
  return ByInput(context, derivative->sources,
                 context.builder().AddCaller(kCallOp, inputs, {derivative->backward},
                                             derivative->gradient_types));
}

absl::StatusOr<Exprs> Differentiator::CallCustomGradient(const GradContext& context, int gradient) {
  ASSIGN_OR_RETURN(const Graph* function, functions_.Get(gradient));
  Exprs inputs = context.inputs();
  Append(inputs, context.dys());
  if (function->arg_types != DTypesOf(inputs) ||
      std::ssize(function->results) != context.num_inputs()) {
    return InvalidArgument("its gradient function '", function->name, "' must take (",
                           absl::StrJoin(DTypesOf(inputs), ", "), ") and give ",
                           context.num_inputs(), " results");
  }
  return context.builder().AddCaller(kCallOp, inputs, {gradient}, ResultTypes(*function)).all();
}

}  // namespace partita::autodiff
