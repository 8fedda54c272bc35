#include "graph/autodiff/symbolic_gradient.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/ir/prune.h"

namespace partita::autodiff {
namespace {

// A variable's gradient has the dtype of its value, which the handle does not tell.
bool SuitsAsGradient(DType value, DType gradient) {
  return value == DType::kResource ? IsPlain(gradient) : value == gradient;
}

}  // namespace

absl::StatusOr<Graph> SymbolicGradient(const Graph& forward, const Operation& operation,
                                       Differentiator& differentiator) {
  const std::vector<DType> inputs = DTypesOf(operation.inputs);
  const std::vector<DType> outputs = DTypesOf(operation.outputs);
  const size_t num_args = std::min(forward.arg_types.size(), inputs.size());
  const std::span<const DType> seed_types = std::span(inputs).subspan(num_args);
  if (!std::ranges::equal(forward.arg_types, std::span(inputs).first(num_args)) ||
      !std::ranges::equal(ResultTypes(forward), seed_types, SuitsAsGradient) ||
      !std::ranges::equal(forward.arg_types, outputs, SuitsAsGradient)) {
    return InvalidArgument("'", forward.name, "' takes (", absl::StrJoin(forward.arg_types, ", "),
                           ") and gives (", absl::StrJoin(ResultTypes(forward), ", "),
                           "), so its gradient cannot take (", absl::StrJoin(inputs, ", "),
                           ") and give (", absl::StrJoin(outputs, ", "), ")");
  }
  GraphBuilder builder(forward);
  Exprs args;
  for (int i = 0; i < static_cast<int>(num_args); ++i)
    args.push_back(builder.At(Value::Argument(i)));
  const Exprs seeds = builder.AddArguments(seed_types);
  Exprs gradients = differentiator.Backpropagate(builder, builder.At(forward.results), seeds, args);
  for (size_t i = 0; i < num_args; ++i) {
    gradients[i] = gradients[i] ? formula::Cast(gradients[i], outputs[i])
                                : formula::Zeros(args[i], outputs[i]);
  }
  ASSIGN_OR_RETURN(const Graph joint, builder.Finish(gradients));
  return Prune(joint, [&](int node) { return node < std::ssize(forward.nodes); });
}

}  // namespace partita::autodiff
