// Einsum, and the parser of its equations.

#include "kernels/ops/linalg/einsum.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "kernels/framework/op_registry.h"
#include "kernels/framework/op_role.h"

namespace partita {
namespace {

// A letter's label is its byte. The axes of an ellipsis have labels from this one up, starting with
// the last axis.
constexpr int64_t kFirstBroadcastLabel = 256;
constexpr std::string_view kEllipsis = "...";

absl::StatusOr<Dims> LabelsOf(std::string_view term, int64_t broadcast_rank) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(term, absl::MaxSplits(kEllipsis, 1));
  Dims labels;
  for (const unsigned char letter : parts.first) labels.push_back(letter);
  for (int64_t axis = broadcast_rank - 1; axis >= 0; --axis)
    labels.push_back(kFirstBroadcastLabel + axis);
  for (const unsigned char letter : parts.second) labels.push_back(letter);
  if (std::ranges::count(labels, '.') > 0)
    return InvalidArgument("'", term, "' may have only one ellipsis, of three dots");
  return labels;
}

bool HasEllipsis(std::string_view term) { return term.find(kEllipsis) != std::string_view::npos; }

absl::Status RecordSizes(const Dims& labels, const Shape& shape, Dims& sizes) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    int64_t& size = sizes[labels[axis]];
    const bool may_broadcast = labels[axis] >= kFirstBroadcastLabel;
    if (size < 0 || (may_broadcast && size == 1)) size = shape[axis];
    if (size != shape[axis] && !(may_broadcast && shape[axis] == 1)) {
      return InvalidArgument("axis ", axis, " of shape ", shape, " must have size ", size,
                             ", as its label has elsewhere");
    }
  }
  return absl::OkStatus();
}

absl::Status EinsumShape(OpContext& op) {
  ASSIGN_OR_RETURN(const EinsumGeometry geometry, EinsumGeometry::Of(op));
  // Operands are copied at their broadcast sizes, which must be valid shapes too.
  Dims all;
  std::ranges::copy_if(geometry.sizes, std::back_inserter(all),
                       [](int64_t size) { return size > 1; });
  RETURN_IF_ERROR(Shape::Create(all).status());
  Dims dims;
  for (const int64_t label : geometry.output) dims.push_back(geometry.sizes[label]);
  return op.SetOutputDims(0, dims);
}

}  // namespace

absl::StatusOr<EinsumGeometry> EinsumGeometry::Of(const OpContext& op) {
  const std::string equation = absl::StrReplaceAll(op.attrs().String("equation"), {{" ", ""}});
  const std::vector<std::string_view> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (sides.size() != 2 || std::ssize(terms) != op.num_inputs() || terms.size() > 2) {
    return InvalidArgument(
        "equation '", equation,
        "' must have a term for each of one or two inputs, then '->' and the output's");
  }
  EinsumGeometry geometry{.sizes = Dims(kFirstBroadcastLabel + Shape::kMaxRank, -1)};
  int64_t broadcast_rank = 0;
  for (int i = 0; i < op.num_inputs(); ++i) {
    const int64_t spare =
        HasEllipsis(terms[i]) ? op.rank(i) - std::ssize(terms[i]) + std::ssize(kEllipsis) : 0;
    ASSIGN_OR_RETURN(const Dims labels, LabelsOf(terms[i], spare));
    if (std::ssize(labels) != op.rank(i))
      return InvalidArgument("term '", terms[i], "' does not fit shape ", op.shape(i));
    RETURN_IF_ERROR(RecordSizes(labels, op.shape(i), geometry.sizes));
    broadcast_rank = std::max(broadcast_rank, spare);
    geometry.inputs.push_back(labels);
  }
  if (broadcast_rank > 0 && !HasEllipsis(sides[1]))
    return InvalidArgument("the output of '", equation, "' needs an ellipsis");
  ASSIGN_OR_RETURN(geometry.output, LabelsOf(sides[1], broadcast_rank));
  if (std::ranges::any_of(geometry.output,
                          [&](int64_t label) { return geometry.sizes[label] < 0; })) {
    return InvalidArgument("the output of '", equation, "' has a label that no input has");
  }
  return geometry;
}

void AddEinsumOps(OpRegistry& ops) {
  ops.Add("Einsum", "inputs: N * T -> output: T", "equation: string; N: int >= 1; T: number",
          EinsumShape);

  ops.Mark({"Einsum"}, kNoAliasing, OpRole::kEinsum);
}

}  // namespace partita
