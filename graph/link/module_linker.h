// Part of linking: all the functions of a module.

#ifndef PARTITA_GRAPH_LINK_MODULE_LINKER_H_
#define PARTITA_GRAPH_LINK_MODULE_LINKER_H_

#include <map>
#include <optional>

#include "graph/autodiff/differentiator.h"
#include "graph/link/instantiator.h"

namespace partita {

absl::StatusOr<Graph> LinkInstance(const Instance& instance, Instantiator& instantiator);

// The function, which has no attributes, and all that it can reach.
absl::StatusOr<Module> LinkModule(const StoredFunction& function, Instantiator& instantiator);

// Links instances when they are asked for, since differentiating one asks for others.
class ModuleLinker final : public autodiff::FunctionProvider {
 public:
  explicit ModuleLinker(Instantiator& instantiator) : instantiator_(instantiator) {}

  // Links the functions that have been requested, and those that they request.
  absl::Status LinkAll();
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
