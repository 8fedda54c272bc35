#include "client/cpp/internal/function_table.h"

namespace partita::client::internal {

int FunctionTable::Import(const Definition::Pointer& definition) {
  const auto [entry, is_new] = imported_.emplace(definition.get(), entries_.size());
  if (is_new) entries_.push_back({.definition = definition});
  return entry->second;
}

absl::StatusOr<Definition::Pointer> FunctionTable::DefinitionOf(int function) {
  Entry& entry = entries_[function];
  if (entry.definition == nullptr && entry.graph) {
    ASSIGN_OR_RETURN(entry.definition,
                     Definition::Create(*entry.graph, {}, nullptr,
                                        [this](int callee) { return DefinitionOf(callee); }));
  }
  return entry.definition;
}

absl::StatusOr<const Graph*> FunctionTable::Get(int function) {
  Entry& entry = entries_[function];
  if (!entry.graph) {
    entry.graph = entry.definition->graph;
    for (Node& node : entry.graph->nodes) {
      for (int& callee : node.callees) callee = Import(entry.definition->callees[callee]);
    }
  }
  return &*entry.graph;
}

int FunctionTable::Add(Graph function) {
  entries_.push_back({.graph = std::move(function)});
  return static_cast<int>(entries_.size()) - 1;
}

absl::StatusOr<std::optional<int>> FunctionTable::FindGradient(int function) {
  const Definition::Pointer& definition = entries_[function].definition;
  if (definition == nullptr || definition->gradient == nullptr) return std::nullopt;
  return Import(definition->gradient);
}

}  // namespace partita::client::internal
