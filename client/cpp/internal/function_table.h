#ifndef PARTITA_CLIENT_CPP_INTERNAL_FUNCTION_TABLE_H_
#define PARTITA_CLIENT_CPP_INTERNAL_FUNCTION_TABLE_H_

#include <deque>
#include <map>
#include <optional>

#include "client/cpp/internal/definition.h"
#include "graph/autodiff/differentiator.h"

namespace partita::client::internal {

// Numbers the functions that one trace's nodes run. They come as definitions from other
// traces, or as graphs from the differentiator, and each becomes the other when asked for.
class FunctionTable final : public autodiff::FunctionProvider {
 public:
  int Import(const Definition::Pointer& definition);
  absl::StatusOr<Definition::Pointer> DefinitionOf(int function);

  absl::StatusOr<const Graph*> Get(int function) override;
  int Add(Graph function) override;
  absl::StatusOr<std::optional<int>> FindGradient(int function) override;

 private:
  struct Entry {
    Definition::Pointer definition;
    std::optional<Graph> graph;
  };

  std::deque<Entry> entries_;
  std::map<const Definition*, int> imported_;
};

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_FUNCTION_TABLE_H_
