// The gradient of While. The forward loop counts its iterations, and pushes the values that each
// one saves onto lists. The backward loop runs as many iterations, pops those values, and carries
// the gradients.

#include "graph/autodiff/backward_pass.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

std::vector<DType> CounterAndLists(size_t num_lists) {
  std::vector<DType> types(1 + num_lists, DType::kVariant);
  types[0] = DType::kInt32;
  return types;
}

// A loop-carried value needs a gradient if it depends on a wanted one after any number of
// iterations.
std::vector<bool> SpreadWanted(const Graph& body, std::vector<bool> wanted) {
  for (bool has_grown = true; has_grown;) {
    const ActivityAnalysis is_active(body, ArgumentsWhere(wanted));
    has_grown = false;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] || !is_active[body.results[i]]) continue;
      wanted[i] = true;
      has_grown = true;
    }
  }
  return wanted;
}

std::vector<bool> FindInvariants(const Graph& body) {
  std::vector<bool> is_invariant(body.results.size());
  for (int i = 0; i < std::ssize(body.results); ++i)
    is_invariant[i] = SourceOf(body, body.results[i]) == Value::Argument(i);
  return is_invariant;
}

absl::StatusOr<Graph> RecordingBody(const ForwardBackward& halves) {
  GraphBuilder builder(halves.forward);
  builder.SetOrigin({.name = "saved", .function = halves.forward.name}, "");
  const size_t num_values = halves.forward.arg_types.size();
  const Exprs outputs = builder.At(halves.forward.results);
  Exprs results = outputs;
  results.resize(num_values);
  results.push_back(builder.AddArgument(DType::kInt32) + 1);
  for (size_t i = num_values; i < outputs.size(); ++i)
    results.push_back(Op("TensorListPushBack", {builder.AddArgument(DType::kVariant), outputs[i]}));
  return builder.Finish(results);
}

// Returns the function that replaces the loop. It creates the counter and the lists, and then
// loops.
absl::StatusOr<Graph> RecordingLoop(const GradContext& context, const ForwardBackward& halves,
                                    FunctionProvider& functions) {
  ASSIGN_OR_RETURN(const Graph* original_condition, functions.Get(context.node().callees[0]));
  Graph condition = *original_condition;
  Append(condition.arg_types, CounterAndLists(halves.saved_types.size()));
  ASSIGN_OR_RETURN(Graph body, RecordingBody(halves));

  GraphBuilder builder({.name = context.builder().graph().name});
  builder.SetOrigin(*context.node().origin, "");
  Exprs values = builder.AddArguments(halves.forward.arg_types);
  const Expr counter = builder.AddConstant(Tensor::Scalar<int32_t>(0));
  values.push_back(counter);
  const Expr unbounded = Int(counter, -1);
  for (const DType dtype : halves.saved_types)
    values.push_back(Op("EmptyTensorList", {unbounded, unbounded}, {{"element_dtype", dtype}}));
  std::vector<int> callees = {functions.Add(std::move(condition)), functions.Add(std::move(body))};
  return builder.Finish(builder.AddCaller("While", values, std::move(callees), {}).all());
}

// The backward loop's values are the counter, the lists, the gradients and the invariants.
absl::StatusOr<Graph> BackwardBody(ForwardBackward halves, FunctionProvider& functions) {
  const std::vector<DType> gradient_types = ResultTypes(halves.backward);
  GraphBuilder builder({.name = halves.backward.name});
  builder.SetOrigin({.name = "backward", .function = halves.backward.name}, "");
  const Expr counter = builder.AddArgument(DType::kInt32);
  Exprs results = {counter + -1};
  Exprs saved;
  for (const DType dtype : halves.saved_types) {
    const Exprs inputs = {builder.AddArgument(DType::kVariant), Int(counter, -1)};
    const Outputs popped =
        builder.Add("TensorListPopBack", inputs, MakeAttrs({{"element_dtype", dtype}}));
    results.push_back(popped[0]);
    saved.push_back(popped[1]);
  }
  const Exprs seeds = builder.AddArguments(gradient_types);
  const Exprs invariants = builder.AddArguments(Pick(halves.forward.arg_types, halves.passed));
  Exprs inputs = invariants;
  Append(inputs, saved);
  Append(inputs, seeds);
  const int callee = functions.Add(std::move(halves.backward));
  Append(results, builder.AddCaller(kCallOp, inputs, {callee}, gradient_types).all());
  Append(results, invariants);
  return builder.Finish(results);
}

absl::StatusOr<Graph> BackwardCondition(const Graph& body) {
  GraphBuilder builder({.name = body.name});
  builder.SetOrigin({.name = "steps_left", .function = body.name}, "");
  const Expr counter = builder.AddArguments(body.arg_types)[0];
  return builder.Finish(Exprs{Op("Greater", {counter, Int(counter, 0)})});
}

}  // namespace

absl::StatusOr<Exprs> Differentiator::GradientOfLoop(const GradContext& context,
                                                     const std::vector<bool>& wanted) {
  ASSIGN_OR_RETURN(const Graph* body, functions_.Get(context.node().callees[1]));
  Request request{.function = context.node().callees[1],
                  .wanted = SpreadWanted(*body, wanted),
                  .seeds = GradientTypesOf(SeedsOf(context))};
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!request.wanted[i]) request.seeds[i] = DType::kInvalid;
  }
  // The gradients that one iteration returns are the seeds of the iteration before it, so the body
  // is differentiated until the set of seeds reaches a fixed point.
  std::unique_ptr<BackwardPass> pass;
  for (std::vector<DType> tried; tried != request.seeds;) {
    tried = request.seeds;
    ASSIGN_OR_RETURN(pass, RunBackwardPass(request));
    const std::vector<DType> given = GradientTypesOf(pass->gradients());
    for (const int i : PositionsOf(given)) {
      if (request.seeds[i] == DType::kInvalid) request.seeds[i] = given[i];
    }
  }
  const std::vector<int> carried = PositionsOf(request.seeds);
  if (carried.empty()) return Exprs();
  const std::vector<bool> is_invariant = FindInvariants(*body);
  ASSIGN_OR_RETURN(ForwardBackward halves, pass->Finish(request.seeds, is_invariant));

  ASSIGN_OR_RETURN(Graph forward, RecordingLoop(context, halves, functions_));
  Exprs values = ReplaceWithMoreOutputs(context, kCallOp, {functions_.Add(std::move(forward))},
                                        CounterAndLists(halves.saved_types.size()));
  const int first_gradient = static_cast<int>(values.size());
  for (const int i : carried) {
    const Expr last = is_invariant[i] ? context.x(i) : context.y(i);
    values.push_back(context.has_dy(i) ? context.dy(i) : Zeros(last, request.seeds[i]));
  }
  Append(values, Pick(context.inputs(), halves.passed));
  ASSIGN_OR_RETURN(Graph backward, BackwardBody(std::move(halves), functions_));
  ASSIGN_OR_RETURN(Graph condition, BackwardCondition(backward));
  std::vector<int> callees = {functions_.Add(std::move(condition)),
                              functions_.Add(std::move(backward))};
  return ByInput(context, carried,
                 context.builder().AddCaller("While", values, std::move(callees), {}),
                 first_gradient);
}

}  // namespace partita::autodiff
