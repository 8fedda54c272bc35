// The read and write set of a function, from which a call's transaction knows what to lock.

#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_ACCESS_SET_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_ACCESS_SET_H_

#include <vector>

#include "graph/ir/graph.h"
#include "server/compiler/analysis/effects.h"

namespace partita {

// A resource that the entry function may access, through a constant handle or an argument.
struct ResourceUse {
  // Exactly one of these two is set.
  Tensor handle;
  int argument = -1;
  bool writes = false;
};

// The resources that a function may read or write.
struct AccessSet {
  // This list may be incomplete. It may lack handles that come out of resources, recursion or a
  // dataset's own functions, so passes must ask `effects` what a node may touch.
  std::vector<ResourceUse> uses;
  // Whether the function may write any resource. If this is false, it certainly writes none.
  bool writes = false;
  EffectAnalysis effects;
};

AccessSet FindAccessSet(const Module& module);

// Returns the resource that a constant handle points to. Null unless the tensor is a single
// resolved handle.
const Resource* TargetOf(const Tensor& handle);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_ACCESS_SET_H_
