// The gradient of an If or a Case makes the same choice among the branches' backward functions. All
// branches must have the same results, so each forward branch returns the saved values of all, with
// dummy values in place of the other branches'.

#include "graph/autodiff/backward_pass.h"

namespace partita::autodiff {
namespace {

using namespace formula;  // NOLINT(google-build-using-namespace)

// Makes a forward branch return all of `saved_types`. Its own saved values start at `offset`.
absl::StatusOr<Graph> PadForward(const ForwardBackward& halves,
                                 const std::vector<DType>& saved_types, size_t offset) {
  GraphBuilder builder(halves.forward);
  Exprs results = builder.At(halves.forward.results);
  const size_t num_own = halves.saved_types.size();
  const Exprs own(results.end() - std::ssize(halves.saved_types), results.end());
  results.resize(results.size() - num_own);
  for (size_t i = 0; i < saved_types.size(); ++i) {
    const bool is_own = i >= offset && i < offset + num_own;
    const Attrs blank = MakeAttrs({{"dtype", saved_types[i]}, {"shape", PartialShape(Shape())}});
    results.push_back(is_own ? own[i - offset] : builder.Add("FakeParam", {}, blank)[0]);
  }
  return builder.Finish(results);
}

}  // namespace

absl::StatusOr<Exprs> Differentiator::GradientOfBranches(const GradContext& context,
                                                         const std::vector<bool>& wanted) {
  const Exprs all_seeds = SeedsOf(context);
  Request request{.wanted = {wanted.begin() + 1, wanted.end()},
                  .seeds = GradientTypesOf(all_seeds)};
  std::vector<std::unique_ptr<BackwardPass>> passes;
  std::vector<DType> types(request.wanted.size(), DType::kInvalid);
  for (const int branch : context.node().callees) {
    request.function = branch;
    ASSIGN_OR_RETURN(passes.emplace_back(), RunBackwardPass(request));
    const std::vector<DType> own = GradientTypesOf(passes.back()->gradients());
    for (const int i : PositionsOf(own)) types[i] = own[i];
  }
  std::vector<int> sources = PositionsOf(types);
  if (sources.empty()) return Exprs();

  std::vector<ForwardBackward> branches;
  std::vector<DType> saved_types;
  for (const std::unique_ptr<BackwardPass>& pass : passes) {
    ASSIGN_OR_RETURN(branches.emplace_back(), pass->Finish(types, std::vector(types.size(), true)));
    Append(saved_types, branches.back().saved_types);
  }

  const std::vector<DType> input_types = DTypesOf(context.inputs());
  const Exprs seeds = Pick(all_seeds, PositionsOf(request.seeds));
  const std::vector<DType> gradient_types = Pick(types, sources);
  std::vector<int> forwards;
  std::vector<int> backwards;
  size_t offset = 0;
  for (ForwardBackward& halves : branches) {
    ASSIGN_OR_RETURN(Graph forward, PadForward(halves, saved_types, offset));
    forwards.push_back(functions_.Add(std::move(forward)));

    GraphBuilder builder({.name = halves.backward.name});
    builder.SetOrigin({.name = "backward", .function = halves.backward.name}, "");
    Exprs inputs = Pick(builder.AddArguments(std::span(input_types).subspan(1)), halves.passed);
    const Exprs saved = builder.AddArguments(saved_types);
    for (size_t i = 0; i < halves.saved_types.size(); ++i) inputs.push_back(saved[offset++]);
    Append(inputs, builder.AddArguments(DTypesOf(seeds)));
    const int callee = functions_.Add(std::move(halves.backward));
    ASSIGN_OR_RETURN(
        Graph backward,
        builder.Finish(builder.AddCaller(kCallOp, inputs, {callee}, gradient_types).all()));
    backwards.push_back(functions_.Add(std::move(backward)));
  }

  const std::string& op = context.node().def().name;
  Exprs inputs = context.inputs();
  Append(inputs, ReplaceWithMoreOutputs(context, op, std::move(forwards), saved_types));
  Append(inputs, seeds);
  for (int& source : sources) ++source;  // past the selector
  return ByInput(context, sources,
                 context.builder().AddCaller(op, inputs, std::move(backwards), gradient_types));
}

}  // namespace partita::autodiff
