// The passes, in the order in which pipeline.cc runs them. Each has its own file.

#ifndef PARTITA_SERVER_COMPILER_PASSES_H_
#define PARTITA_SERVER_COMPILER_PASSES_H_

#include <map>
#include <vector>

#include "graph/graph.h"
#include "server/device/device_manager.h"
#include "server/state/resolver.h"

namespace partita {

// Where a caller's functions run, and what their names mean.
struct Target {
  const Device& default_device() const { return *devices.front(); }

  DeviceSet devices;
  // Run a node on the default device if there is none like the one it asks for.
  bool soft_placement = true;
  const Resolver* resolver = nullptr;
};

// Replaces calls with their functions' nodes, except for recursion and calls
// that would make the module too large. Drops functions that are then unused.
absl::StatusOr<Module> InlineCalls(const Module& module);

// Removes nodes that only pass values on, or do nothing.
Graph RemoveIdentities(const Graph& graph);

// Makes constants of the handles to named resources, so no call looks up a name.
absl::StatusOr<Graph> ResolveHandles(const Graph& graph, const Resolver& resolver);

// Makes a gather of rows from a variable's value read only those rows, so that it
// never needs a copy of a table that other calls are updating.
absl::StatusOr<Graph> GatherFromVariables(const Graph& graph);

// Removes nodes that have no effect and whose outputs are not used.
Graph RemoveDeadNodes(const Graph& graph);

// The shapes that variables have when the function starts, by their handles'
// values in the graph.
using VariableShapes = std::map<Value, Shape>;

// Works out the shapes that are the same in every call, and computes the small
// values that are.
Graph FoldConstants(const Graph& graph, const Device& device, VariableShapes variables = {});

// A resource that the entry function may touch: a constant handle or an argument.
struct ResourceUse {
  // One of these is set.
  Tensor handle;
  int argument = -1;
  bool writes = false;
};

struct Footprint {
  // A best guess. Handles that come out of data or recursion may be missing.
  std::vector<ResourceUse> uses;
  // Certain if false.
  bool writes = false;
};

Footprint FindFootprint(const Module& module);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_H_
