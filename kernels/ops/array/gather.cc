// Gather, GatherV2 and GatherNd.

#include "kernels/ops/array/gather.h"

#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status GatherShape(OpContext& op) {
  ASSIGN_OR_RETURN(const GatherGeometry geometry, GatherGeometry::Of(op));
  return op.SetOutput(0, geometry.output);
}

absl::Status GatherNdShape(OpContext& op) {
  RETURN_IF_ERROR(IgnoresBadIndices(op).status());
  ASSIGN_OR_RETURN(const auto geometry, GatherNdGeometry::Create(op.shape(0), op.shape(1)));
  return op.SetOutput(0, geometry.output);
}

}  // namespace

absl::StatusOr<GatherGeometry> GatherGeometry::Create(const Shape& params, const Shape& indices,
                                                      int axis, int64_t batch_dims) {
  if (batch_dims < -indices.rank() || batch_dims > indices.rank()) {
    return InvalidArgument("batch_dims is ", batch_dims, ", but indices have shape ", indices);
  }
  const auto shared = static_cast<int>(batch_dims < 0 ? batch_dims + indices.rank() : batch_dims);
  if (shared > axis) return InvalidArgument("batch_dims ", shared, " exceeds axis ", axis);
  if (params.Sub(0, shared) != indices.Sub(0, shared)) {
    return InvalidArgument("params ", params, " and indices ", indices, " must agree on the first ",
                           shared, " axes");
  }
  GatherGeometry geometry = {.batches = params.Product(0, shared),
                             .outer = params.Product(shared, axis),
                             .limit = params[axis],
                             .inner = params.Product(axis + 1, params.rank()),
                             .picks = indices.Product(shared, indices.rank())};
  const Dims leading = Join(params.Sub(0, axis).dims(), indices.From(shared).dims());
  ASSIGN_OR_RETURN(geometry.output, Shape::Create(Join(leading, params.From(axis + 1).dims())));
  return geometry;
}

absl::StatusOr<GatherGeometry> GatherGeometry::Of(const OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  if (op.num_inputs() == 2) return Create(op.shape(0), op.shape(1), /*axis=*/0, /*batch_dims=*/0);
  ASSIGN_OR_RETURN(const int axis, op.AxisInput(2, op.rank(0)));
  return Create(op.shape(0), op.shape(1), axis, op.attrs().Int("batch_dims"));
}

absl::StatusOr<GatherNdGeometry> GatherNdGeometry::Create(const Shape& params,
                                                          const Shape& indices) {
  if (params.rank() == 0 || indices.rank() == 0) {
    return InvalidArgument("params and indices must have rank 1 or more, but have shapes ", params,
                           " and ", indices);
  }
  if (indices[-1] > params.rank()) {
    return InvalidArgument("tuples of ", indices[-1], " indices are too long for shape ", params);
  }
  const auto depth = static_cast<int>(indices[-1]);
  const Shape picks = indices.Sub(0, indices.rank() - 1);
  const Shape slice = params.From(depth);
  GatherNdGeometry geometry = {.limits = params.Sub(0, depth).dims(),
                               .inner = slice.num_elements(),
                               .picks = picks.num_elements()};
  ASSIGN_OR_RETURN(geometry.output, Shape::Create(Join(picks.dims(), slice.dims())));
  return geometry;
}

absl::StatusOr<bool> IgnoresBadIndices(const OpContext& op) {
  const std::string& policy = op.attrs().String("bad_indices_policy");
  if (policy == "IGNORE") return true;
  if (policy.empty() || policy == "DEFAULT" || policy == "ERROR") return false;
  return InvalidArgument("bad_indices_policy is '", policy, "'; use DEFAULT, ERROR or IGNORE");
}

void AddGatherOps(OpRegistry& ops) {
  ops.Add("Gather", "params: Tparams, indices: Tindices -> output: Tparams",
          "validate_indices: bool = true; Tparams: type; Tindices: index", GatherShape, kGathers);
  ops.Add("GatherV2", "params: Tparams, indices: Tindices, axis: host Taxis -> output: Tparams",
          "batch_dims: int = 0; Tparams: type; Tindices: int16|index; Taxis: index", GatherShape,
          kGathers);
  ops.Add("GatherNd", "params: Tparams, indices: Tindices -> output: Tparams",
          "Tparams: type; Tindices: int16|index; bad_indices_policy: string = ''", GatherNdShape);

  ops.Mark({"Gather", "GatherV2"}, kNoAliasing);
}

}  // namespace partita
