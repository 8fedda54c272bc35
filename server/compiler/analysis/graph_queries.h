// Questions that several passes ask of a graph whose shapes have been worked out.

#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_GRAPH_QUERIES_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_GRAPH_QUERIES_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "server/compiler/analysis/known_variables.h"

namespace partita {

inline constexpr DTypeSet kWideFloats = {DType::kFloat32, DType::kFloat64};

// Null if it is unknown.
const Shape* KnownShape(const Graph& graph, Value value);

// Whether the node only computes, with plain elements and known shapes, none of them empty.
bool IsStatic(const Graph& graph, const Node& node);

// Whether nothing but a lack of memory could make it fail.
bool CannotFail(const Graph& graph, const Node& node);

// Whether it takes and gives only integers, booleans and handles.
bool IsIndexArithmetic(const Node& node);

// Holds from ResolveDevices on. After Place, such a node also has a kernel there.
bool IsOnGpu(const Node& node);

// For each node, how often its outputs are inputs or results. Having to run counts as a use.
std::vector<int> CountUses(const Graph& graph);

// Text that two nodes share only if they compute the same from the same inputs. Large constants
// and handles are named by their addresses. Empty if that cannot be told.
std::string ComputationKey(const Node& node);

// For each node of the entry, whether it depends on nothing but constants and the values that
// unwritten variables had when the call started.
std::vector<bool> FindCallInvariantNodes(const Graph& entry, const KnownVariables& variables);

// For each node of a loop's body, whether it gives the same in every round and could safely run
// before the loop.
std::vector<bool> FindLoopInvariantNodes(const Graph& condition, const Graph& body,
                                         const KnownVariables& variables);

inline bool IsPassedThrough(const Graph& body, Value value) {
  return value.is_argument() && body.results[value.index] == value;
}

// Whether the loop has functions of its own, which passes may change.
inline bool IsSpecializedLoop(const Module& module, const Node& node) {
  return node.Is(kWhile) && !module.functions[node.callees[1]].arg_shapes.empty();
}

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_GRAPH_QUERIES_H_
