#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_FUSION_DOMAIN_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_FUSION_DOMAIN_H_

#include <optional>

#include "absl/container/inlined_vector.h"
#include "graph/ir/graph.h"
#include "kernels/framework/fused_program.h"

namespace partita {

// How a node stands to a matrix of positions, which it would share with those that it fuses with.
struct FusionDomain {
  using Extent = FusedProgram::Extent;

  // Nothing if the node cannot be part of a FusedProgram.
  static std::optional<FusionDomain> Of(const Graph& graph, const Node& node);

  // For a node without columns: the same, if each of its positions were a row of that many.
  FusionDomain PerRowOf(int64_t row_length) const;

  int64_t size = 0;
  // Zero if any number will do.
  int64_t columns = 0;
  // Of the inputs that have elements to work on, which come first.
  absl::InlinedVector<Extent, 3> operands;
  Extent result = Extent::kAll;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_FUSION_DOMAIN_H_
