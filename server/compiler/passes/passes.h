// The compiler's passes. Each is a plain function in a file of its own, and pipeline.cc calls them
// in order.
//
// To add a pass, write its file in this folder, declare it here, and call it from pipeline.cc. If
// it is an optimisation, also add its name to kOptionalPasses and call it under IsOn("name").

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

// Inlines calls, except for recursive ones and those that would make the module too large, and
// drops the functions that are then unused. Calls of functions whose index is below `first_inlined`
// stay. A node takes the unspecified parts of its device from the node that runs its function.
Module InlineCalls(const Module& module, int first_inlined = 0);

// Gives each node the full name of a device, or no device if it may run anywhere. Ops on a resource
// are colocated with it. A node that cannot run where it must is replaced by one that fails if it
// is reached.
void ResolveDevices(Module& module, const Target& target);

// Removes nodes that only pass values on, or do nothing.
Graph RemoveIdentities(const Graph& graph);

// Turns the handles of named resources into constants, so that no call has to look up a name.
absl::StatusOr<Graph> ResolveHandles(const Graph& graph, const Resolver& resolver);

// Turns a read of a variable followed by a gather of rows into a ResourceGather, which reads only
// those rows. An embedding table that other calls are updating then never has to be copied.
absl::StatusOr<Graph> GatherFromVariables(Graph graph, const EffectAnalysis& effects);

// Removes nodes that have no effect and whose outputs are not used.
Graph RemoveDeadNodes(Graph graph);

// The remaining passes are for specialised plans, whose argument shapes are known.

// Folds constants and infers shapes for these arguments, across functions. Each loop and branch
// gets private copies of its functions, folded for the values that reach them, and a branch that is
// always taken is inlined. In the result, a function comes before those that only it runs.
Module SpecializeFunctions(const Module& generic, std::span<const ValueFacts> args,
                           const KnownVariables& variables, const Device& device,
                           FoldObserver* observer = nullptr);

// Clears must_run on nodes that cannot fail, so that later passes may fuse or remove them. An
// unused node other than a variable read keeps the flag, since running it is all that the caller
// asked for.
Graph RelaxMustRun(Graph graph);

// Algebraic simplification. Removes reshapes, transposes, broadcasts and arithmetic that change
// nothing, and decomposes compound ops such as batch norm into ops that fuse.
Graph Simplify(const Graph& graph);

// Common subexpression elimination. Equal pure nodes with equal inputs become one.
Graph MergeCommonSubexpressions(const Graph& graph);

// Replaces a read of a variable by the value that it is known to have, and makes each assignment as
// late as possible.
Graph ForwardVariables(const Graph& graph, const KnownVariables& variables, bool is_entry);

// Loop-invariant code motion.
void MoveLoopInvariants(Module& module, const KnownVariables& variables);

// Where each iteration of a loop multiplies one step of a sequence by the same weights, as a
// recurrent layer does, multiplies all the steps in one GEMM before the loop.
void BatchLoopGemms(Module& module);

// Decides which nodes run on GPUs. If `is_large`, a GEMM of unknown size is assumed to be worth a
// GPU. Generic plans get this pass too.
void Place(Module& module, const Target& target, bool is_large);

// Lowers matrix multiplications, einsums and convolutions to GEMM nodes. Each takes in the
// transposes and padding before it, and the arithmetic after it as its epilogue. Weights for which
// `is_invariant` holds get prepacking nodes, which later passes move out of the loop or the call.
Graph LowerGemms(const Graph& graph, absl::FunctionRef<bool(Value)> is_invariant,
                 bool allows_winograd);

// Fuses a GEMM whose result is large images with the depthwise convolution of that result, so that
// both run tile by tile.
Graph FuseConvDepthwise(const Graph& graph);

// Moves the entry's call-invariant work to new functions, whose results become further arguments of
// the entry.
std::vector<HoistedFunction> Hoist(Module& module, const KnownVariables& variables);

// Fuses elementwise ops and reductions that can share one loop over their elements.
Graph Fuse(const Graph& graph);

// Adds the copies between host memory and GPU memory. Returns the GPUs that the module uses, in the
// target's order. Generic plans get this pass too.
DeviceSet Partition(Module& module, std::span<HoistedFunction> hoisted_functions,
                    const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_PASSES_H_
