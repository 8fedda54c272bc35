#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_FUSION_DOMAIN_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_FUSION_DOMAIN_H_

#include <optional>

#include "absl/container/inlined_vector.h"
#include "graph/ir/graph.h"
#include "kernels/framework/fused_program.h"

namespace partita {

// The iteration space of a node that may be fused. A fused group loops over one matrix of `size`
// positions with `columns` in each row. An Granularity says how a tensor maps onto that matrix: it
// has an element for every position, for each row or for each column, or it has only one.
struct FusionDomain {
  using Granularity = FusedProgram::Granularity;

  // Returns nothing if the node cannot be part of a FusedProgram.
  static std::optional<FusionDomain> Of(const Graph& graph, const Node& node);

  // For a node with no column count: returns its domain in a matrix that has one row of
  // `row_length` for each of the node's positions.
  FusionDomain PerRowOf(int64_t row_length) const;

  int64_t size = 0;
  // Zero if the node works with any number of columns.
  int64_t columns = 0;
  // The extents of the data inputs, which come before inputs such as a reduction's axes.
  absl::InlinedVector<Granularity, 3> operands;
  Granularity result = Granularity::kAll;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_FUSION_DOMAIN_H_
