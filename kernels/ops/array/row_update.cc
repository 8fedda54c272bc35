// InplaceUpdate, InplaceAdd and InplaceSub, which change some rows of a tensor. TensorFlow writes
// into the input's own memory; here that happens only if nothing else will read the input.

#include "kernels/framework/op_context.h"
#include "kernels/framework/op_registry.h"

namespace partita {
namespace {

absl::Status RowUpdateShape(OpContext& op) {
  RETURN_IF_ERROR(op.RequireMinRank(0, 1));
  RETURN_IF_ERROR(op.RequireRank(1, 1));
  ASSIGN_OR_RETURN(const Shape updates,
                   Shape::Create(Join(op.shape(1).dims(), op.shape(0).From(1).dims())));
  return op.RequireShape(2, updates);
}

}  // namespace

void AddRowUpdateOps(OpRegistry& ops) {
  constexpr std::string_view kSignature = "x: T, i: int32, v: T -> y: T";
  ops.Add("InplaceUpdate", kSignature, "T: plain|string", RowUpdateShape);
  ops.Add("InplaceAdd", kSignature, "T: number", RowUpdateShape);
  ops.Add("InplaceSub", kSignature, "T: number", RowUpdateShape);
}

}  // namespace partita
