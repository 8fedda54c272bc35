// The dataflow facts that constant folding propagates: what is true of a value in every call of a
// plan.

#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_VALUE_FACTS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_VALUE_FACTS_H_

#include <optional>
#include <span>
#include <vector>

#include "graph/ir/graph.h"
#include "server/compiler/analysis/known_variables.h"

namespace partita {

// What is known of a TensorList.
struct ListFacts {
  friend bool operator==(const ListFacts&, const ListFacts&) = default;

  // Negative if unknown.
  int64_t length = -1;
  // The element shape that the list was created with.
  PartialShape declared;
  // The shape of every item that is set. Empty if none is set.
  std::optional<Shape> item;
};

// What is known of one value.
struct ValueFacts {
  // The join of two sets of facts: what is true of a value that may be either one.
  static ValueFacts Either(const ValueFacts& a, const ValueFacts& b);
  friend bool operator==(const ValueFacts& a, const ValueFacts& b);

  // A constant, a dtype and shape alone, or an invalid tensor. See Graph::KnownTensorOf.
  Tensor tensor;
  // For a handle, the number of its variable in KnownVariables.
  int variable = KnownVariables::kUnknown;
  std::optional<ListFacts> list;
};

bool IsListOp(const Node& node);
// Returns the facts of a list op's outputs, assuming that the op succeeds.
std::vector<ValueFacts> FactsAfterListOp(const Node& node, std::span<const ValueFacts> inputs);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_VALUE_FACTS_H_
