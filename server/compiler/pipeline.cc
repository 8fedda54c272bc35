#include "server/compiler/pipeline.h"

#include "graph/ir/node_errors.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/arena.h"
#include "server/compiler/passes/fold_constants.h"
#include "server/compiler/passes/passes.h"

namespace partita {
namespace {

absl::StatusOr<Program> MakeProgram(Module module, std::vector<HoistedFunction> hoisted_functions,
                                    const Target& target, bool has_arenas) {
  Program program{.hoisted_functions = std::move(hoisted_functions)};
  program.gpus = Partition(module, program.hoisted_functions, target);
  for (const Graph& graph : module.functions) {
    ASSIGN_OR_RETURN(Plan plan, MakePlan(graph, target));
    if (has_arenas) LayOutArena(plan);
    program.plans.push_back(std::make_shared<const Plan>(std::move(plan)));
  }
  return program;
}

absl::StatusOr<Program> MakeGenericProgram(Module module, const Target& target, bool is_large) {
  Place(module, target, is_large);
  return MakeProgram(std::move(module), {}, target, /*has_arenas=*/false);
}

// The pass pipeline for one set of shapes.
class Specialization {
 public:
  Specialization(const CompiledFunction& generic, const VariableAssumptions& assumptions,
                 const Target& target)
      : generic_(generic), variables_(generic.access_set, assumptions), target_(target) {}

  absl::StatusOr<Program> Run(const std::vector<Shape>& arg_shapes, bool is_large) {
    Fold(arg_shapes);
    for (Graph& graph : module_.functions) {
      ASSIGN_OR_RETURN(
          graph, GatherFromVariables(RemoveDeadNodes(std::move(graph)), variables_.effects()));
      RunLocalPasses(graph);
    }
    MoveInvariants();
    if (IsOn("loop_invariants")) BatchLoopGemms(module_);
    Place(module_, target_, is_large);
    if (IsOn("products")) {
      LowerAllGemms();
      MoveInvariants();
    }
    std::vector<HoistedFunction> hoisted_functions;
    if (IsOn("hoist")) hoisted_functions = Hoist(module_, variables_);
    if (IsOn("fuse")) {
      for (Graph& graph : module_.functions) graph = RemoveDeadNodes(Fuse(graph));
    }
    return MakeProgram(std::move(module_), std::move(hoisted_functions), target_, IsOn("arena"));
  }

 private:
  bool IsOn(std::string_view pass) const { return !target_.disabled_passes.contains(pass); }

  void Fold(const std::vector<Shape>& arg_shapes) {
    std::vector<ValueFacts> args;
    args.reserve(arg_shapes.size());
    for (int i = 0; i < std::ssize(arg_shapes); ++i) {
      args.push_back({.tensor = Tensor::MetadataOnly(generic_.entry().arg_types[i], arg_shapes[i]),
                      .variable = variables_.OfArgument(i)});
    }
    const Device& device = target_.default_device();
    if (IsOn("functions")) {
      module_ = SpecializeFunctions(generic_.module, args, variables_, device);
    } else {
      FoldContext context{.device = device, .variables = &variables_};
      module_ = generic_.module;
      module_.functions[0] = FoldConstants(generic_.entry(), args, context).graph;
    }
  }

  // The passes that look at one function at a time, before any lowering.
  void RunLocalPasses(Graph& graph) const {
    graph = RelaxMustRun(std::move(graph));
    if (IsOn("forward_variables")) {
      graph = ForwardVariables(graph, variables_, /*is_entry=*/&graph == module_.functions.data());
    }
    if (IsOn("simplify")) graph = Simplify(graph);
    if (IsOn("common_subexpressions")) graph = MergeCommonSubexpressions(graph);
    graph = RelaxMustRun(RemoveDeadNodes(std::move(graph)));
  }

  void MoveInvariants() {
    if (IsOn("loop_invariants")) MoveLoopInvariants(module_, variables_);
  }

  void LowerAllGemms() {
    // Maps the index of a loop's body to the index of its condition.
    std::vector<int> conditions(module_.functions.size(), -1);
    for (size_t index = 0; index < module_.functions.size(); ++index) {
      Graph& graph = module_.functions[index];
      const bool is_body = conditions[index] >= 0 && IsOn("loop_invariants");
      std::vector<bool> is_invariant(graph.nodes.size());
      if (is_body)
        is_invariant =
            FindLoopInvariantNodes(module_.functions[conditions[index]], graph, variables_);
      if (index == 0 && IsOn("hoist")) is_invariant = FindCallInvariantNodes(graph, variables_);
      const auto is_invariant_value = [&](Value value) -> bool {
        if (value.is_argument()) return is_body && IsPassedThrough(graph, value);
        return is_invariant[value.node];
      };
      graph = LowerGemms(graph, is_invariant_value, IsOn("winograd"));
      // Folding prepacks small constant weights at compile time.
      FoldContext context{.device = target_.default_device()};
      graph = RemoveDeadNodes(FoldConstants(graph, {}, context).graph);
      if (IsOn("bands")) graph = FuseConvDepthwise(graph);
      for (const Node& node : graph.nodes) {
        if (IsSpecializedLoop(module_, node)) conditions[node.callees[1]] = node.callees[0];
      }
    }
  }

  const CompiledFunction& generic_;
  const KnownVariables variables_;
  const Target& target_;
  Module module_;
};

}  // namespace

absl::StatusOr<CompiledFunction> Compile(const Module& module, const Target& target) {
  CompiledFunction compiled{.module = InlineCalls(module)};
  // This comes before any node is folded away, so that a missing device is always an error.
  ResolveDevices(compiled.module, target);
  const EffectAnalysis effects(compiled.module);
  for (Graph& graph : compiled.module.functions) {
    graph = RemoveIdentities(graph);
    ASSIGN_OR_RETURN(graph, ResolveHandles(graph, *target.resolver));
    ASSIGN_OR_RETURN(graph, GatherFromVariables(RemoveDeadNodes(std::move(graph)), effects));
    FoldContext context{.device = target.default_device()};
    graph = RemoveDeadNodes(FoldConstants(graph, {}, context).graph);
  }
  ASSIGN_OR_RETURN(compiled.program,
                   MakeGenericProgram(compiled.module, target, /*is_large=*/false));
  compiled.access_set = FindAccessSet(compiled.module);
  return compiled;
}

absl::StatusOr<Program> PlanLargeCalls(const CompiledFunction& generic, const Target& target) {
  return MakeGenericProgram(generic.module, target, /*is_large=*/true);
}

absl::StatusOr<Program> Specialize(const CompiledFunction& generic,
                                   const std::vector<Shape>& arg_shapes,
                                   const VariableAssumptions& variables, const Target& target,
                                   bool is_large) {
  return Specialization(generic, variables, target).Run(arg_shapes, is_large);
}

}  // namespace partita
