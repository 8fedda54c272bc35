#include "server/state/transaction/resource_store.h"

namespace partita {

std::vector<ResourceStore::Listing> ResourceStore::List(std::string_view container, Match match) {
  std::vector<Listing> listings;
  const LockedCells cells = Lock();
  for (const std::shared_ptr<Cell>& cell : cells->CellsOf(container, match)) {
    if (cell->state() != nullptr) listings.push_back({.cell = cell, .state = cell->state()});
  }
  return listings;
}

std::vector<std::string> ResourceStore::ConfiguredContainers() {
  const LockedCells cells = Lock();
  const DurabilityPolicy::Modes& modes = cells->policy().by_container;
  std::vector<std::string> containers;
  containers.reserve(modes.size());
  for (const auto& [container, mode] : modes) containers.push_back(container);
  return containers;
}

}  // namespace partita
