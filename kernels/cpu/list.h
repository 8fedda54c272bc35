// What the kernels on tensor lists share, with each other and with AddN and ZerosLike.

#ifndef PARTITA_KERNELS_CPU_LIST_H_
#define PARTITA_KERNELS_CPU_LIST_H_

#include "kernels/ops/kernel.h"
#include "kernels/ops/list.h"

namespace partita {

// Fails unless the element holds a list of that dtype. kInvalid accepts any.
absl::StatusOr<const TensorList*> AsList(const Variant& element, DType element_dtype);

// The shape of the list's items, from what the list, the input and the items that
// are set say. Unset items are zeros of this shape.
absl::StatusOr<Shape> ItemShape(const TensorList& list, const Tensor& element_shape);

absl::StatusOr<Kernel> MakeVariantSum(const OpContext& op);
absl::StatusOr<Kernel> MakeVariantZeros(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_LIST_H_
