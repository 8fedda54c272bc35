#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_VARIABLES_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_VARIABLES_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/ir/graph.h"
#include "server/compiler/analysis/footprint.h"

namespace partita {

// What a specialised plan may assume of the resources when its call starts.
struct VariableAssumptions {
  struct Variable {
    // Its dtype and shape. No tensor unless it is a variable that has a value.
    Tensor description;
    // Tells it from others, so that plans share hoisted values. Calls may bring another.
    const void* identity = nullptr;
  };

  // One for each of the footprint's uses, or none.
  std::vector<Variable> variables;
  // Whether no two of them are the same resource.
  bool are_distinct = false;
};

// Finds the assumptions about a handle. Variables are numbered as the footprint's uses are.
class KnownVariables {
 public:
  static constexpr int kUnknown = -1;

  // Both must outlive it.
  KnownVariables(const Footprint& footprint, const VariableAssumptions& assumptions);

  int OfConstant(const Tensor& handle) const;
  int OfArgument(int argument) const;
  // For a value of the entry function.
  int Of(const Graph& entry, Value handle) const;

  const VariableAssumptions::Variable& operator[](int number) const {
    return assumptions_.variables[number];
  }
  bool IsWritten(int number) const { return footprint_.uses[number].writes; }
  bool are_distinct() const { return assumptions_.are_distinct; }
  const EffectAnalysis& effects() const { return footprint_.effects; }

 private:
  const Footprint& footprint_;
  const VariableAssumptions& assumptions_;
  absl::flat_hash_map<const Resource*, int> by_target_;
  absl::flat_hash_map<int, int> by_argument_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_VARIABLES_H_
