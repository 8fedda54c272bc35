// Kernels for SparseBincount, RaggedBincount and the CountSparseOutput ops. Each gives every value
// a slot, and leaves the counting to DenseBincount.

#include <algorithm>

#include "kernels/cpu/common/interruptible_copy.h"
#include "kernels/cpu/common/sub_op.h"
#include "kernels/cpu/sparse/sparse_tensor.h"
#include "kernels/framework/attr_value.h"
#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {
namespace {

struct Values {
  Dims numbers;
  // The row of each number. All are in row 0 if the input is a vector.
  Dims rows;
  // The axes of the result before that of the counts: none for a vector, and otherwise one.
  Dims batch_dims;
};

using Reader = absl::StatusOr<Values> (*)(const KernelContext&);

absl::StatusOr<Values> ReadDenseValues(const KernelContext& context) {
  const Tensor& input = context.input(0);
  Values values{.numbers = InterruptibleIntegers(input),
                .batch_dims = input.shape().Sub(0, input.rank() - 1).dims()};
  for (int64_t i = 0; i < input.size(); ++i) {
    PollInterrupt();
    values.rows.push_back(i / input.dim(-1));
  }
  return values;
}

absl::StatusOr<Values> ReadSparseValues(const KernelContext& context) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::Read(context, 0));
  Values values{.numbers = InterruptibleIntegers(sparse.values),
                .rows = Dims(sparse.indices.size(), 0)};
  if (sparse.indices.rank() == 1) return values;
  values.batch_dims = {sparse.dims[0]};
  for (int64_t entry = 0; entry < sparse.indices.size(); ++entry)
    values.rows[entry] = sparse.indices[entry][0];
  return values;
}

absl::StatusOr<Values> ReadRagged(const KernelContext& context) {
  ASSIGN_OR_RETURN(const Dims splits, ReadRowSplits(context.input(0), context.input(1).size()));
  Values values{.numbers = InterruptibleIntegers(context.input(1)),
                .batch_dims = {std::ssize(splits) - 1}};
  for (int64_t row = 0; row < values.batch_dims[0]; ++row) values.rows.resize(splits[row + 1], row);
  return values;
}

absl::Status RefuseNegative(const Dims& numbers) {
  const auto* negative = std::ranges::find_if(numbers, [](int64_t number) { return number < 0; });
  if (negative == numbers.end()) return absl::OkStatus();
  return InvalidArgument("value ", *negative, " is negative, and cannot be counted");
}

struct CountParams {
  Reader read = nullptr;
  bool is_binary = false;
  // -1 where there is no such bound.
  int64_t min_length = -1;
  int64_t max_length = -1;
};

// Returns a vector of `num_slots` counts. Values whose slot is `num_slots` or more are skipped.
absl::StatusOr<Tensor> CountSlots(const CountParams& params, const KernelContext& context,
                                  const Dims& slots, int64_t num_slots) {
  ASSIGN_OR_RETURN(const Tensor input, IntegerVector(context, DType::kInt64, slots));
  const Tensor size = Tensor::Scalar(num_slots);
  const Tensor& given = *context.inputs().back();
  const Tensor weights = given.Reshaped({given.size()});
  Attrs attrs;
  attrs.Set("binary_output", params.is_binary);
  ASSIGN_OR_RETURN(const SubOp count, SubOp::Bind("DenseBincount", {input, size, weights}, attrs));
  return count.Run(context.env(), input, size, weights);
}

absl::Status Bincount(const CountParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const Values values, params.read(context));
  // TensorFlow ignores negative values in a sparse matrix, and refuses them everywhere else.
  if (params.read != ReadSparseValues || values.batch_dims.empty())
    RETURN_IF_ERROR(RefuseNegative(values.numbers));
  const int64_t size = IntegerAt(context.input(context.num_inputs() - 2), 0);
  if (size < 0) return InvalidArgument("the size, ", size, ", is negative");
  ASSIGN_OR_RETURN(const Shape shape, Shape::Create(Join(values.batch_dims, Dims{size})));
  Dims slots = values.numbers;
  for (size_t i = 0; i < slots.size(); ++i) {
    PollInterrupt();
    const bool has_bin = slots[i] >= 0 && slots[i] < size;
    slots[i] = has_bin ? values.rows[i] * size + slots[i] : shape.num_elements();
  }
  ASSIGN_OR_RETURN(context.output(0), CountSlots(params, context, slots, shape.num_elements()));
  context.output(0).Reshape(shape);
  return absl::OkStatus();
}

absl::Status CountToSparse(const CountParams& params, KernelContext& context) {
  ASSIGN_OR_RETURN(const Values values, params.read(context));
  RETURN_IF_ERROR(RefuseNegative(values.numbers));
  Dims kept;
  Dims kept_indices;
  int64_t largest = 0;
  for (int64_t i = 0; i < std::ssize(values.numbers); ++i) {
    PollInterrupt();
    if (params.max_length >= 0 && values.numbers[i] >= params.max_length) continue;
    kept.push_back(i);
    if (!values.batch_dims.empty()) kept_indices.push_back(values.rows[i]);
    kept_indices.push_back(values.numbers[i]);
    largest = std::max(largest, values.numbers[i]);
  }
  ASSIGN_OR_RETURN(Tensor indices, IntegerVector(context, DType::kInt64, kept_indices));
  indices.Reshape({std::ssize(kept), std::ssize(values.batch_dims) + 1});
  const Groups groups = SparseIndices(indices).Group();
  const int64_t num_groups = std::ssize(groups.first_entry);
  Dims slots(values.numbers.size(), num_groups);
  for (size_t i = 0; i < kept.size(); ++i) slots[kept[i]] = groups.of_entry[i];

  ASSIGN_OR_RETURN(context.output(0), PickRows(context, indices, groups.first_entry));
  ASSIGN_OR_RETURN(context.output(1), CountSlots(params, context, slots, num_groups));
  const int64_t length = params.max_length >= 0
                             ? params.max_length
                             : std::max(SaturatingAdd(largest, 1), params.min_length);
  return OutputIntegers(context, 2, Join(values.batch_dims, Dims{length}));
}

KernelFactory Counting(absl::Status (*run)(const CountParams&, KernelContext&), Reader read) {
  return [=](const OpContext& op) {
    CountParams params{.read = read, .is_binary = op.attrs().Bool("binary_output")};
    if (op.attrs().Has("minlength")) {
      params.min_length = op.attrs().Int("minlength");
      params.max_length = op.attrs().Int("maxlength");
    }
    return MakeKernel(run, params);
  };
}

}  // namespace

void AddSparseCountKernels(KernelRegistry& kernels) {
  kernels.Add("SparseBincount", Counting(Bincount, ReadSparseValues));
  kernels.Add("RaggedBincount", Counting(Bincount, ReadRagged));
  kernels.Add("DenseCountSparseOutput", Counting(CountToSparse, ReadDenseValues));
  kernels.Add("SparseCountSparseOutput", Counting(CountToSparse, ReadSparseValues));
  kernels.Add("RaggedCountSparseOutput", Counting(CountToSparse, ReadRagged));
}

}  // namespace partita
