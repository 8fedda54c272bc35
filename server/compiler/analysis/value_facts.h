// What holds of a value in every call of a plan.

#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_VALUE_FACTS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_VALUE_FACTS_H_

#include <optional>
#include <span>
#include <vector>

#include "graph/ir/graph.h"
#include "server/compiler/analysis/known_variables.h"

namespace partita {

struct ListFacts {
  friend bool operator==(const ListFacts&, const ListFacts&) = default;

  // Negative if unknown.
  int64_t length = -1;
  PartialShape declared;
  // Of every item that is set. Nothing if none is.
  std::optional<Shape> item;
};

struct ValueFacts {
  // What holds of a value that is one or the other.
  static ValueFacts Either(const ValueFacts& a, const ValueFacts& b);
  friend bool operator==(const ValueFacts& a, const ValueFacts& b);

  // As from Graph::FactOf.
  Tensor tensor;
  int variable = KnownVariables::kUnknown;
  std::optional<ListFacts> list;
};

bool IsListOp(const Node& node);
// What holds of its outputs if it succeeds.
std::vector<ValueFacts> FactsAfterListOp(const Node& node, std::span<const ValueFacts> inputs);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_VALUE_FACTS_H_
