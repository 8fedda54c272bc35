#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_VARIABLES_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_VARIABLES_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/ir/graph.h"
#include "server/compiler/analysis/access_set.h"

namespace partita {

// What a specialised plan may assume about the resources at the start of a call.
struct VariableAssumptions {
  struct Variable {
    // The dtype and shape. The tensor is invalid unless the resource is a variable that has a
    // value.
    Tensor description;
    // Identifies the variable, so that plans over the same one share hoisted values. A later call
    // of the plan may still pass another variable.
    const void* identity = nullptr;
  };

  // One for each item of AccessSet::uses, or none at all.
  std::vector<Variable> variables;
  // Whether no two of them alias.
  bool are_distinct = false;
};

// Maps a handle to the assumptions about its variable. A variable's number is its position in
// AccessSet::uses.
class KnownVariables {
 public:
  static constexpr int kUnknown = -1;

  // Both arguments must outlive this object.
  KnownVariables(const AccessSet& access_set, const VariableAssumptions& assumptions);

  int OfConstant(const Tensor& handle) const;
  int OfArgument(int argument) const;
  // Returns the number of the variable behind a value of the entry function, or kUnknown.
  int Of(const Graph& entry, Value handle) const;

  const VariableAssumptions::Variable& operator[](int number) const {
    return assumptions_.variables[number];
  }
  bool IsWritten(int number) const { return access_set_.uses[number].writes; }
  bool are_distinct() const { return assumptions_.are_distinct; }
  const EffectAnalysis& effects() const { return access_set_.effects; }

 private:
  const AccessSet& access_set_;
  const VariableAssumptions& assumptions_;
  absl::flat_hash_map<const Resource*, int> by_target_;
  absl::flat_hash_map<int, int> by_argument_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_KNOWN_VARIABLES_H_
