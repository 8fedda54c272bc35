// What the kernels of tensor lists share with each other and with those of TensorArray, AddN and
// ZerosLike.

#ifndef PARTITA_KERNELS_CPU_CONTROL_TENSOR_LIST_H_
#define PARTITA_KERNELS_CPU_CONTROL_TENSOR_LIST_H_

#include <span>
#include <vector>

#include "kernels/cpu/common/rows.h"
#include "kernels/framework/kernel.h"
#include "kernels/ops/control/tensor_list.h"

namespace partita {

// The memory that one item takes at least, counting the smallest tensor that it may hold.
inline constexpr int64_t kBytesPerItem = sizeof(Tensor) + 128;

// Fails unless the element holds a list of that dtype. kInvalid accepts any.
absl::StatusOr<const TensorList*> AsList(const Variant& element, DType element_dtype);

// Infers the shape of the list's items from the list's own element shape, from `element_shape`, and
// from the items that are set. Unset items are zeros of this shape.
absl::StatusOr<Shape> ItemShape(const TensorList& list, const Tensor& element_shape);

// Cuts `rows` along its first axis into views of the given lengths.
absl::StatusOr<std::vector<Tensor>> SplitRows(const KernelContext& context, const Tensor& rows,
                                              std::span<const int64_t> lengths);

// Stacks the items into output 0. They must have its dtype, or be unset.
absl::Status StackItems(KernelContext& context, PartialShape element_shape,
                        std::span<const Tensor* const> items);
// Concatenates the items into output 0, and sets output 1 to the number of rows of each.
absl::Status ConcatItems(KernelContext& context, const ItemTree& items,
                         const PartialShape& element_shape, std::span<const int64_t> leading_dims);

// Adds two tensors of any dtype that has addition, including variants.
absl::StatusOr<Tensor> SumOfItems(const KernelContext& context, const Tensor& a, const Tensor& b);

absl::StatusOr<Kernel> MakeVariantSum(const OpContext& op);
absl::StatusOr<Kernel> MakeVariantZeros(const OpContext& op);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_CONTROL_TENSOR_LIST_H_
