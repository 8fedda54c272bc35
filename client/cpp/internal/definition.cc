#include "client/cpp/internal/definition.h"

#include <set>

namespace partita::client::internal {
namespace {

void AppendLibrary(const Definition& definition, std::set<const Definition*>& seen,
                   std::set<std::string_view>& written, std::string& library) {
  if (!seen.insert(&definition).second) return;
  for (const Definition::Pointer& callee : definition.callees)
    AppendLibrary(*callee, seen, written, library);
  if (definition.gradient != nullptr) AppendLibrary(*definition.gradient, seen, written, library);
  // Two functions that differ under one name are both written, for the reader to refuse.
  if (written.insert(definition.exported.library).second) library += definition.exported.library;
}

}  // namespace

absl::StatusOr<Definition::Pointer> Definition::Create(
    Graph graph, FunctionHeader header, Pointer gradient,
    absl::FunctionRef<absl::StatusOr<Pointer>(int)> callee) {
  auto definition = std::make_shared<Definition>();
  for (Node& node : graph.nodes) {
    definition->has_effect |= node.Is(kHasEffect) && node.callees.empty();
    for (int& index : node.callees) {
      ASSIGN_OR_RETURN(const Pointer function, callee(index));
      definition->has_effect |= function->has_effect;
      index = static_cast<int>(definition->callees.size());
      definition->callees.push_back(function);
    }
  }
  if (gradient != nullptr) header.gradient = gradient->name();
  ASSIGN_OR_RETURN(definition->exported, ExportFunction(graph, header, [&](int index) {
                     return &definition->callees[index]->exported;
                   }));
  definition->hash = std::hash<std::string>()(definition->exported.library);
  definition->graph = std::move(graph);
  definition->gradient = std::move(gradient);
  return definition;
}

std::string Definition::Library() const {
  std::set<const Definition*> seen;
  std::set<std::string_view> written;
  std::string library;
  AppendLibrary(*this, seen, written, library);
  return library;
}

}  // namespace partita::client::internal
