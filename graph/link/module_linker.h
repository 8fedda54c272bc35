// Links all the functions of a module.

#ifndef PARTITA_GRAPH_LINK_MODULE_LINKER_H_
#define PARTITA_GRAPH_LINK_MODULE_LINKER_H_

#include <map>
#include <optional>

#include "graph/autodiff/differentiator.h"
#include "graph/link/instantiator.h"

namespace partita {

// Links the body of one instance, and requests the functions that it calls from the instantiator.
absl::StatusOr<Graph> LinkInstance(const Instance& instance, Instantiator& instantiator);

// Links a function that has no attributes, and all that it can reach.
absl::StatusOr<Module> LinkModule(const StoredFunction& function, Instantiator& instantiator);

// Links the instantiator's instances on demand, since differentiating one function needs the linked
// bodies of its callees.
class ModuleLinker final : public autodiff::FunctionProvider {
 public:
  explicit ModuleLinker(Instantiator& instantiator) : instantiator_(instantiator) {}

  // Links the functions that have been requested, and those that they request.
  absl::Status LinkAll();
  // Links all that the entry function needs, and returns the whole module.
  absl::StatusOr<Module> Complete(absl::StatusOr<Graph> entry);

  autodiff::Differentiator& differentiator() { return differentiator_; }

  absl::StatusOr<const Graph*> Get(int function) override;
  int Add(Graph function) override;
  absl::StatusOr<std::optional<int>> FindGradient(int function) override;

 private:
  absl::StatusOr<Graph> Link(const Instance& instance);

  Instantiator& instantiator_;
  autodiff::Differentiator differentiator_{*this};
  std::map<int, absl::StatusOr<Graph>> linked_;
};

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_MODULE_LINKER_H_
