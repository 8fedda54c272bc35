// Small analyses that several passes share. They need a graph whose shapes have been inferred.

#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_GRAPH_QUERIES_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_GRAPH_QUERIES_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "server/compiler/analysis/known_variables.h"

namespace partita {

inline constexpr DTypeSet kWideFloats = {DType::kFloat32, DType::kFloat64};

// Returns the value's static shape, or null if it is unknown.
const Shape* KnownShape(const Graph& graph, Value value);

// Whether the node is pure, and all its inputs and outputs have plain dtypes and static shapes. No
// output or data input may be empty, and inputs that the shape rule reads must be constants.
bool IsStatic(const Graph& graph, const Node& node);

// Whether only a lack of memory could make the node fail, so that it is safe to move or drop.
bool CannotFail(const Graph& graph, const Node& node);

// Whether the node's inputs and outputs are all integers, booleans or handles.
bool IsIndexArithmetic(const Node& node);

// Valid once ResolveDevices has run. After Place, such a node also has a GPU kernel.
bool IsOnGpu(const Node& node);

// Returns how often each node's outputs are used as inputs or results. must_run counts as one use.
std::vector<int> CountUses(const Graph& graph);

// Returns a key that two nodes share only if they compute the same from the same inputs. Large
// constants and handles are identified by their addresses. Empty if the node has no such key.
std::string ComputationKey(const Node& node);

// Marks the call-invariant nodes of the entry function: those that depend only on constants and on
// the initial values of variables that the function does not write.
std::vector<bool> FindCallInvariantNodes(const Graph& entry, const KnownVariables& variables);

// Marks the loop-invariant nodes of a body: those that give the same result in every iteration, and
// can safely run before the loop.
std::vector<bool> FindLoopInvariantNodes(const Graph& condition, const Graph& body,
                                         const KnownVariables& variables);

// Whether the value is an argument that a loop's body returns unchanged.
inline bool IsPassedThrough(const Graph& body, Value value) {
  return value.is_argument() && body.results[value.index] == value;
}

// Whether the node is a loop with private copies of its functions, which passes may therefore
// change.
inline bool IsSpecializedLoop(const Module& module, const Node& node) {
  return node.Is(kWhile) && !module.functions[node.callees[1]].arg_shapes.empty();
}

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_GRAPH_QUERIES_H_
