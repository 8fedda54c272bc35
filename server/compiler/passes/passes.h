// The passes, in the order in which pipeline.cc runs them. Each has its own file.

#ifndef PARTITA_SERVER_COMPILER_PASSES_PASSES_H_
#define PARTITA_SERVER_COMPILER_PASSES_PASSES_H_

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"
#include "server/compiler/analysis/known_variables.h"
#include "server/compiler/analysis/value_facts.h"
#include "server/compiler/passes/fold_constants.h"
#include "server/compiler/passes/hoisted_function.h"
#include "server/compiler/passes/target.h"

namespace partita {

// The passes that --disable_passes can turn off. The tests get this list from the daemon, and
// compare random graphs with TensorFlow under each pass on and off.
inline constexpr auto kOptionalPasses = std::to_array<std::string_view>({
    "functions",
    "simplify",
    "common_subexpressions",
    "forward_variables",
    "loop_invariants",
    "products",
    "winograd",
    "bands",
    "hoist",
    "fuse",
    "arena",
});

// Replaces calls with their functions' nodes, except for recursion and calls
// that would make the module too large. Drops functions that are then unused.
// Calls of functions that come before `first_inlined` stay. Nodes take the open parts of their
// devices from the nodes that run their functions.
Module InlineCalls(const Module& module, int first_inlined = 0);

// Leaves each node with a device's full name, or with none if it may run anywhere. Ops on a
// resource go to its device. A node that cannot run where it must becomes one that fails, if it is
// reached.
void ResolveDevices(Module& module, const Target& target);

// Removes nodes that only pass values on, or do nothing.
Graph RemoveIdentities(const Graph& graph);

// Makes constants of the handles to named resources, so no call looks up a name.
absl::StatusOr<Graph> ResolveHandles(const Graph& graph, const Resolver& resolver);

// Makes a gather of rows from a variable's value read only those rows, so that it
// never needs a copy of a table that other calls are updating.
absl::StatusOr<Graph> GatherFromVariables(Graph graph, const EffectAnalysis& effects);

// Removes nodes that have no effect and whose outputs are not used.
Graph RemoveDeadNodes(Graph graph);

// The rest are for specialised plans.

// Folds the entry for these arguments. Each loop and branch gets copies of its functions that are
// folded for what it passes them, and a branch that is always taken is inlined. A function comes
// before those that only it runs.
Module SpecializeFunctions(const Module& generic, std::span<const ValueFacts> args,
                           const KnownVariables& variables, const Device& device,
                           FoldObserver* observer = nullptr);

// Nodes that cannot fail need not run as they are, unless running them is all that was asked.
Graph RelaxMustRun(Graph graph);

// Drops work that changes nothing, and splits compound ops into those that fuse.
Graph Simplify(const Graph& graph);

Graph MergeCommonSubexpressions(const Graph& graph);

// Uses the value that a variable is known to have in place of reading it, and makes each
// assignment as late as it can.
Graph ForwardVariables(const Graph& graph, const KnownVariables& variables, bool is_entry);

void MoveLoopInvariants(Module& module, const KnownVariables& variables);

// Where each round of a loop multiplies one step of a sequence by the same weights, as a
// recurrent layer does, multiplies all the steps at once before the loop.
void BatchLoopProducts(Module& module);

// Decides which nodes run on GPUs. Products of unknown size count as worthwhile if `is_large`.
// Generic plans get this pass too.
void Place(Module& module, const Target& target, bool is_large);

// Makes one op of a product, the transposes and padding before it and the arithmetic after it.
// Weights that are steady get nodes that pack them, for other passes to move away.
Graph LowerGemms(const Graph& graph, absl::FunctionRef<bool(Value)> is_invariant,
                 bool allows_winograd);

// Makes one op of a product with large images as its result and their channelwise convolution.
Graph RunInBands(const Graph& graph);

// Moves the entry's steady work to new functions, whose results become further arguments.
std::vector<HoistedFunction> Hoist(Module& module, const KnownVariables& variables);

// Makes one op of elementwise ops and reductions that can share a pass over their elements.
Graph Fuse(const Graph& graph);

// Adds the copies between memories. Returns the GPUs that the module uses, in their order.
// Generic plans get this pass too.
DeviceSet Partition(Module& module, std::span<HoistedFunction> hoisted_functions,
                    const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_PASSES_H_
