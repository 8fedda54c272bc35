#include "graph/link/derivatives.h"

#include <algorithm>

#include "graph/autodiff/backward_pass.h"
#include "graph/export/export.h"
#include "graph/link/module_linker.h"

namespace partita {
namespace {

using autodiff::Append;
using autodiff::kCallOp;
using autodiff::kInexactTypes;

// Returns the positions of the named arguments or, with no names, of all that have one of `dtypes`.
absl::StatusOr<std::vector<int>> Choose(const std::vector<ArgDef>& args,
                                        const std::vector<std::string>& names, DTypeSet dtypes,
                                        std::string_view side) {
  std::vector<int> positions;
  for (int i = 0; names.empty() && i < std::ssize(args); ++i) {
    if (dtypes.contains(args[i].type)) positions.push_back(i);
  }
  for (const std::string& name : names) {
    const auto arg = std::ranges::find(args, name, &ArgDef::name);
    if (arg == args.end()) return InvalidArgument("the function has no ", side, " '", name, "'");
    if (!dtypes.contains(arg->type))
      return InvalidArgument(side, " '", name, "' is ", arg->type, ", which has no gradient");
    if (std::ranges::count(names, name) > 1)
      return InvalidArgument(side, " '", name, "' is named twice");
    positions.push_back(static_cast<int>(arg - args.begin()));
  }
  if (positions.empty())
    return InvalidArgument("no ", side, " of the function can have a gradient");
  return positions;
}

std::vector<std::string> NamesOf(const std::vector<ArgDef>& args, std::string_view prefix = "") {
  std::vector<std::string> names;
  names.reserve(args.size());
  for (const ArgDef& arg : args) names.push_back(absl::StrCat(prefix, arg.name));
  return names;
}

class Deriver {
 public:
  Deriver(const StoredFunction& function, const FunctionLibrary& library, Allocator& allocator)
      : function_(function), signature_(function.signature), instantiator_(library, allocator) {}

  absl::StatusOr<Derivatives> Run(const DerivativeRequest& request) {
    if (!signature_.attrs.empty())
      return InvalidArgument("it has attributes, so only a function that calls it has a gradient");
    ASSIGN_OR_RETURN(const int index, instantiator_.Request({.name = function_.name()}));
    RETURN_IF_ERROR(linker_.LinkAll());
    const DTypeSet variables_too = kInexactTypes | DTypeSet{DType::kResource};
    ASSIGN_OR_RETURN(sources_, Choose(signature_.inputs, request.inputs, variables_too, "input"));
    ASSIGN_OR_RETURN(targets_,
                     Choose(signature_.outputs, request.outputs, kInexactTypes, "output"));
    ASSIGN_OR_RETURN(autodiff::ForwardBackward halves,
                     SplitInHalves(index, !request.inputs.empty()));
    result_ = {.forward = request.prefix + "_forward",
               .backward = request.prefix + "_backward",
               .gradient = request.prefix + "_gradient"};
    RETURN_IF_ERROR(ExportAll(halves));
    return std::move(result_);
  }

 private:
  // A variable that turns out to have no gradient is dropped from `sources_`, unless it was asked
  // for by name.
  absl::StatusOr<autodiff::ForwardBackward> SplitInHalves(int index, bool are_named) {
    ASSIGN_OR_RETURN(const Graph* graph, linker_.Get(index));
    GraphBuilder builder({.name = function_.name()});
    builder.SetOrigin({.name = "forward", .function = function_.name()}, "");
    const Exprs args = builder.AddArguments(graph->arg_types);
    const Exprs results = builder.AddCaller(kCallOp, args, {index}, ResultTypes(*graph)).all();
    RETURN_IF_ERROR(builder.status());
    const Exprs targets = Pick(results, targets_);
    const Exprs seeds = builder.AddArguments(DTypesOf(targets));
    const Exprs found =
        linker_.differentiator().Backpropagate(builder, targets, seeds, Pick(args, sources_));

    Exprs gradients;
    std::vector<int> kept;
    for (size_t i = 0; i < sources_.size() && builder.status().ok(); ++i) {
      const Expr arg = args[sources_[i]];
      const bool is_variable = arg.dtype() == DType::kResource;
      if (!found[i] && is_variable && !are_named) continue;
      const DType dtype =
          is_variable ? function_.input_hints[sources_[i]].variable_dtype : arg.dtype();
      if (!found[i] && !kInexactTypes.contains(dtype))
        return InvalidArgument("no output depends on '", signature_.inputs[sources_[i]].name, "'");
      gradients.push_back(found[i] ? found[i] : formula::Zeros(arg, dtype));
      kept.push_back(sources_[i]);
    }
    sources_ = std::move(kept);
    std::vector<bool> is_variable;
    is_variable.reserve(args.size());
    for (const DType dtype : graph->arg_types) is_variable.push_back(dtype == DType::kResource);
    ASSIGN_OR_RETURN(Graph joint, builder.Finish(results));
    return autodiff::Split({.graph = std::move(joint),
                            .num_own_nodes = 1,
                            .num_own_args = static_cast<int>(args.size()),
                            .gradients = ValuesOf(gradients)},
                           is_variable);
  }

  absl::StatusOr<Graph> Join(const autodiff::ForwardBackward& halves, int forward, int backward) {
    GraphBuilder builder({.name = function_.name()});
    builder.SetOrigin({.name = "forward", .function = function_.name()}, "");
    const Exprs args = builder.AddArguments(halves.forward.arg_types);
    Exprs results = builder.AddCaller(kCallOp, args, {forward}, ResultTypes(halves.forward)).all();
    RETURN_IF_ERROR(builder.status());
    Exprs inputs = Pick(args, halves.passed);
    inputs.insert(inputs.end(), results.begin() + std::ssize(signature_.outputs), results.end());
    results.resize(signature_.outputs.size());
    for (const int target : targets_) {
      builder.SetOrigin({.name = "seed_of_" + signature_.outputs[target].name}, "");
      const Expr seed = builder.AddArgument(results[target].dtype());
      inputs.push_back(formula::Op("BroadcastTo", {seed, formula::ShapeOf(results[target])}));
    }
    builder.SetOrigin({.name = "backward", .function = function_.name()}, "");
    Append(results,
           builder.AddCaller(kCallOp, inputs, {backward}, ResultTypes(halves.backward)).all());
    return builder.Finish(results);
  }

  absl::Status ExportAll(const autodiff::ForwardBackward& halves) {
    const std::vector<std::string> inputs = NamesOf(signature_.inputs);
    const std::vector<std::string> outputs = NamesOf(signature_.outputs);
    const std::vector<std::string> d_inputs = NamesOf(Pick(signature_.inputs, sources_), "d_");
    const std::vector<std::string> d_outputs = NamesOf(Pick(signature_.outputs, targets_), "d_");
    std::vector<std::string> saved(halves.saved_types.size());
    for (size_t i = 0; i < saved.size(); ++i) saved[i] = absl::StrCat("saved_", i);
    const auto join = [](std::vector<std::string> first, const std::vector<std::string>& second) {
      Append(first, second);
      return first;
    };

    const int forward = linker_.Add(halves.forward);
    const int backward = linker_.Add(halves.backward);
    ASSIGN_OR_RETURN(Graph both, Join(halves, forward, backward));
    RETURN_IF_ERROR(Export(forward, {.name = result_.forward,
                                     .input_names = inputs,
                                     .output_names = join(outputs, saved),
                                     .input_hints = function_.input_hints})
                        .status());
    RETURN_IF_ERROR(
        Export(backward, {.name = result_.backward,
                          .input_names = join(join(Pick(inputs, halves.passed), saved), d_outputs),
                          .output_names = d_inputs,
                          .input_hints = Pick(function_.input_hints, halves.passed)})
            .status());
    return Export(linker_.Add(std::move(both)), {.name = result_.gradient,
                                                 .input_names = join(inputs, d_outputs),
                                                 .output_names = join(outputs, d_inputs),
                                                 .input_hints = function_.input_hints})
        .status();
  }

  // Exports a function that differentiation has made. One from the library is only referred to.
  absl::StatusOr<const ExportedFunction*> Export(int index, const FunctionHeader& header = {}) {
    if (const auto known = exported_.find(index); known != exported_.end()) return &known->second;
    const Instance& instance = instantiator_.instances()[index - 1];
    if (instance.function != nullptr) {
      return &(
          exported_[index] = {.ref = {.name = instance.function->name(), .attrs = instance.attrs},
                              .is_stateful = instance.function->signature.Is(kStateful)});
    }
    ASSIGN_OR_RETURN(const Graph* graph, linker_.Get(index));
    ASSIGN_OR_RETURN(ExportedFunction exported,
                     ExportFunction(*graph, header, [this](int callee) { return Export(callee); }));
    result_.library += std::exchange(exported.library, "");
    return &(exported_[index] = std::move(exported));
  }

  const StoredFunction& function_;
  const OpDef& signature_;
  Instantiator instantiator_;
  ModuleLinker linker_{instantiator_};
  // Positions among the inputs and the outputs.
  std::vector<int> sources_;
  std::vector<int> targets_;
  std::map<int, ExportedFunction> exported_;
  Derivatives result_;
};

}  // namespace

absl::StatusOr<Derivatives> Differentiate(const StoredFunction& function,
                                          const FunctionLibrary& library,
                                          const DerivativeRequest& request, Allocator& allocator) {
  absl::StatusOr<Derivatives> derivatives = Deriver(function, library, allocator).Run(request);
  RETURN_IF_ERROR(WithContext(derivatives.status(), "differentiating '", function.name(), "'"));
  return derivatives;
}

}  // namespace partita
