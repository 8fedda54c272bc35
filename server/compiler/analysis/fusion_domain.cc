#include "server/compiler/analysis/fusion_domain.h"

#include <algorithm>

#include "kernels/framework/op_role.h"
#include "kernels/ops/math/reduction.h"
#include "server/compiler/analysis/graph_queries.h"
#include "server/compiler/analysis/known_inputs.h"

namespace partita {
namespace {

using Granularity = FusedProgram::Granularity;

constexpr DTypeSet kFusedTypes = kWideFloats | kIndexTypes | DTypeSet{DType::kBool, DType::kUInt8};

// How a tensor that has only some of a shape's axes maps onto the matrix.
struct Part {
  Granularity granularity;
  int64_t columns = 0;
};

// Returns nothing unless the kept axes come all before the others, or all after them.
std::optional<Part> PartWithAxes(const Shape& whole, const AxisSet& is_kept) {
  int64_t kept = 1;
  int changes = 0;
  std::optional<bool> is_last_kept;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (whole[axis] == 1) continue;
    if (is_last_kept && *is_last_kept != is_kept[axis]) ++changes;
    is_last_kept = is_kept[axis];
    if (is_kept[axis]) kept *= whole[axis];
  }
  if (kept == whole.num_elements()) return Part{Granularity::kAll};
  if (kept == 1) return Part{Granularity::kOne};
  if (changes > 1) return std::nullopt;
  if (is_last_kept == true) return Part{Granularity::kPerColumn, kept};
  return Part{Granularity::kPerRow, whole.num_elements() / kept};
}

std::optional<FusionDomain> ElementwiseDomain(const Graph& graph, const Node& node) {
  if (node.attrs().Has("Truncate") && node.attrs().Bool("Truncate")) return std::nullopt;
  if (node.Is(OpRole::kCast) && node.operation->inputs[0].dtype == node.operation->outputs[0].dtype)
    return std::nullopt;
  const Shape& result = node.output_shapes[0].value();
  FusionDomain domain{.size = result.num_elements()};
  for (const Value input : node.inputs) {
    const Shape& shape = *KnownShape(graph, input);
    // This happens for a comparison of shapes that do not broadcast.
    if (shape.rank() > result.rank()) return std::nullopt;
    AxisSet is_kept;
    for (int axis = -shape.rank(); axis < 0; ++axis)
      is_kept[result.rank() + axis] = shape[axis] != 1;
    const std::optional<Part> part = PartWithAxes(result, is_kept);
    if (!part || (domain.columns != 0 && part->columns != 0 && part->columns != domain.columns))
      return std::nullopt;
    domain.columns = std::max(domain.columns, part->columns);
    domain.operands.push_back(part->granularity);
  }
  return domain;
}

std::optional<FusionDomain> ReductionDomain(const Graph& graph, const Node& node) {
  const StaticOp reduction(graph, node);
  const OpContext& op = *reduction;
  const int64_t size = op.shape(0).num_elements();
  std::optional<Part> part = PartWithAxes(op.shape(0), ~ReducedAxes(op).value());
  if (!part || part->granularity == Granularity::kAll) return std::nullopt;
  // A total counts as the reduction of a single row, so that later instructions can use it.
  if (part->granularity == Granularity::kOne && size <= FusedProgram::kMaxColumns)
    part = {Granularity::kPerRow, size};
  if (part->granularity != Granularity::kPerRow && !node.Is(OpRole::kSum)) return std::nullopt;
  return FusionDomain{.size = size,
                      .columns = part->columns,
                      .operands = {Granularity::kAll},
                      .result = part->granularity};
}

std::optional<FusionDomain> UnlimitedDomain(const Graph& graph, const Node& node) {
  if (node.Is(kElementwise)) return ElementwiseDomain(graph, node);
  if (!kWideFloats.contains(node.operation->outputs[0].dtype)) return std::nullopt;
  if (node.Is(OpRole::kSoftmax)) {
    const Shape& shape = node.output_shapes[0].value();
    return FusionDomain{
        .size = shape.num_elements(), .columns = shape[-1], .operands = {Granularity::kAll}};
  }
  if (node.Is(OpRole::kSum) || node.Is(OpRole::kReduceMax) || node.Is(OpRole::kReduceMin))
    return ReductionDomain(graph, node);
  return std::nullopt;
}

}  // namespace

std::optional<FusionDomain> FusionDomain::Of(const Graph& graph, const Node& node) {
  const auto has_fused_type = [](const Port& port) { return kFusedTypes.contains(port.dtype); };
  if (node.Is(kStateful) || !CannotFail(graph, node) ||
      !std::ranges::all_of(node.operation->inputs, has_fused_type) ||
      !std::ranges::all_of(node.operation->outputs, has_fused_type))
    return std::nullopt;
  std::optional<FusionDomain> domain = UnlimitedDomain(graph, node);
  if (!domain || domain->columns == 1 || domain->columns > FusedProgram::kMaxColumns)
    return std::nullopt;
  return domain;
}

FusionDomain FusionDomain::PerRowOf(int64_t row_length) const {
  FusionDomain per_row = *this;
  per_row.size *= row_length;
  per_row.columns = row_length;
  per_row.result = Granularity::kPerRow;
  std::ranges::replace(per_row.operands, Granularity::kAll, Granularity::kPerRow);
  return per_row;
}

}  // namespace partita
