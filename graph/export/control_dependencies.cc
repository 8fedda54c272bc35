#include "graph/export/control_dependencies.h"

namespace partita {

void ControlDependencyTracker::Access(History& history, int node, bool writes,
                                      std::set<int>& earlier) {
  if (history.write) earlier.insert(*history.write);
  if (writes) {
    earlier.insert(history.reads_since.begin(), history.reads_since.end());
    history = {.write = node};
  } else {
    history.reads_since.push_back(node);
  }
}

std::set<int> ControlDependencyTracker::Add(int node, bool has_effect) {
  std::set<int> earlier;
  bool uses_resource = false;
  for (Value handle : graph_.nodes[node].inputs) {
    if (graph_.TypeOf(handle) != DType::kResource) continue;
    // A loop gives back the handles that it takes.
    while (!handle.is_argument() &&
           (graph_.nodes[handle.node].Is(kIdentity) || graph_.nodes[handle.node].Is(kWhile)))
      handle = graph_.nodes[handle.node].inputs[handle.index];
    Access(resources_[handle], node, has_effect, earlier);
    uses_resource = true;
  }
  if (has_effect && (!uses_resource || graph_.nodes[node].def().RunsFunctions()))
    Access(other_effects_, node, true, earlier);
  earlier.erase(node);
  return earlier;
}

}  // namespace partita
