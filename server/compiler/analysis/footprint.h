#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_FOOTPRINT_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_FOOTPRINT_H_

#include <vector>

#include "graph/ir/graph.h"
#include "server/compiler/analysis/effects.h"

namespace partita {

// A resource that the entry function may touch: a constant handle or an argument.
struct ResourceUse {
  // One of these is set.
  Tensor handle;
  int argument = -1;
  bool writes = false;
};

struct Footprint {
  // A best guess. Handles that come out of resources, recursion or a dataset's own functions
  // may be missing, so passes must not take it for all that a node touches.
  std::vector<ResourceUse> uses;
  // Certain if false.
  bool writes = false;
  EffectAnalysis effects;
};

Footprint FindFootprint(const Module& module);

// What a constant handle points to. Null unless it is one handle that has been resolved.
const Resource* TargetOf(const Tensor& handle);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_FOOTPRINT_H_
