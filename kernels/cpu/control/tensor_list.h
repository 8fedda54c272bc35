// What the kernels on tensor lists share, with each other, with TensorArray's,
// and with AddN and ZerosLike.

#ifndef PARTITA_KERNELS_CPU_CONTROL_TENSOR_LIST_H_
#define PARTITA_KERNELS_CPU_CONTROL_TENSOR_LIST_H_

#include <span>
#include <vector>

#include "kernels/cpu/common/rows.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/control/tensor_list.h"

namespace partita {

// An item, with the smallest tensor that it may hold.
inline constexpr int64_t kBytesPerItem = sizeof(Tensor) + 128;

// Fails unless the element holds a list of that dtype. kInvalid accepts any.
absl::StatusOr<const TensorList*> AsList(const Variant& element, DType element_dtype);

// The shape of the list's items, from what the list, the input and the items that
// are set say. Unset items are zeros of this shape.
absl::StatusOr<Shape> ItemShape(const TensorList& list, const Tensor& element_shape);

// Cuts `rows` along its first axis into views of the given lengths.
absl::StatusOr<std::vector<Tensor>> SplitRows(const KernelContext& context, const Tensor& rows,
                                              std::span<const int64_t> lengths);

// Sets the first output. The items must have its dtype, or be unset.
absl::Status StackItems(KernelContext& context, PartialShape element_shape,
                        std::span<const Tensor* const> items);
// Sets the first output, and the second to the number of each item's rows.
absl::Status ConcatItems(KernelContext& context, const ItemTree& items,
                         const PartialShape& element_shape, std::span<const int64_t> leading_dims);

// Of any dtype that can be added, variants too.
absl::StatusOr<Tensor> SumOfItems(const KernelContext& context, const Tensor& a, const Tensor& b);

absl::StatusOr<Kernel> MakeVariantSum(const OpContext& op);
absl::StatusOr<Kernel> MakeVariantZeros(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_CONTROL_TENSOR_LIST_H_
