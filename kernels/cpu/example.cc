#include "formats/example.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "kernels/cpu/families.h"
#include "kernels/cpu/strided_copy.h"

namespace partita {
namespace {

enum Input : uint8_t { kSerialized, kNames, kSparseKeys, kDenseKeys, kRaggedKeys, kFirstDefault };

// One feature's values in each example. They are not valid() where it is absent.
using Column = std::vector<Tensor>;

int64_t LengthOf(const Tensor& values) { return values.valid() ? values.size() : 0; }

int64_t Longest(const Column& column) {
  int64_t longest = 0;
  for (const Tensor& values : column) longest = std::max(longest, LengthOf(values));
  return longest;
}

void CopyAt(const Tensor& values, Tensor& output, int64_t offset) {
  if (values.valid())
    CopyElements(values.dtype(), values.data(),
                 output.mutable_data() + offset * DTypeSize(values.dtype()), values.size());
}

class Batch {
 public:
  explicit Batch(KernelContext& context)
      : context_(context), serialized_(context.input(kSerialized)) {}

  absl::Status Parse() {
    const int64_t count = serialized_.size();
    for (const int input : {kSparseKeys, kDenseKeys, kRaggedKeys}) {
      for (const std::string& key : context_.input(input).values<std::string>()) {
        RETURN_IF_ERROR(
            context_.RequireMemory(count, (std::ssize(columns_) + 1) * int64_t{sizeof(Tensor)}));
        columns_[key].resize(count);
      }
    }
    for (int64_t row = 0; row < count; ++row) {
      const absl::Status status = ParseExample(
          serialized_.data<std::string>()[row], context_.allocator(), [&](std::string_view key) {
            const auto column = columns_.find(key);
            return column == columns_.end() ? nullptr : &column->second[row];
          });
      if (!status.ok()) return WithContext(status, NameOf(row));
    }
    return absl::OkStatus();
  }

  absl::Status EmitSparse(const std::string& key, int indices, int values, int shape) {
    ASSIGN_OR_RETURN(const Column* column, EmitValues(key, values));
    const int64_t rank = serialized_.rank() + 1;
    RETURN_IF_ERROR(context_.AllocateOutput(indices, {context_.output(values).size(), rank}));
    auto* out = context_.output(indices).mutable_data<int64_t>();
    for (int64_t row = 0; row < std::ssize(*column); ++row) {
      for (int64_t i = 0; i < LengthOf((*column)[row]); ++i) {
        if (rank == 2) *out++ = row;
        *out++ = i;
      }
    }
    return context_.SetOutput(shape, Tensor::Of<int64_t>({rank}, Join(serialized_.shape().dims(),
                                                                      Dims{Longest(*column)})));
  }

  absl::Status EmitRagged(const std::string& key, int values, int splits) {
    ASSIGN_OR_RETURN(const Column* column, EmitValues(key, values));
    RETURN_IF_ERROR(context_.AllocateOutput(splits, {std::ssize(*column) + 1}));
    int64_t end = 0;
    for (int64_t row = 0; row <= std::ssize(*column); ++row) {
      if (!SetIntegerAt(context_.output(splits), row, end))
        return InvalidArgument("feature '", key, "' has too many values for its splits");
      if (row < std::ssize(*column)) end += LengthOf((*column)[row]);
    }
    return absl::OkStatus();
  }

  absl::Status EmitDense(const std::string& key, const PartialShape& shape, const Tensor& fallback,
                         int output) {
    ASSIGN_OR_RETURN(const Column* column, ColumnOf(key, output));
    Dims dims(shape.dims().begin(), shape.dims().end());
    const bool is_open = !shape.AsShape();
    if (is_open) dims[0] = 1;
    const int64_t block = Shape(dims).num_elements();
    if (is_open) dims[0] = block == 0 ? 0 : Longest(*column) / block;
    RETURN_IF_ERROR(context_.AllocateOutput(output, Join(serialized_.shape().dims(), dims)));
    Tensor& dense = context_.output(output);
    if (is_open)
      RETURN_IF_ERROR(StridedCopy::Fill(dense.dtype(), dense.size())
                          .Run(context_, fallback.data(), dense.mutable_data()));

    const int64_t row_size = Shape(dims).num_elements();
    for (int64_t row = 0; row < std::ssize(*column); ++row) {
      const bool is_absent = !is_open && !(*column)[row].valid();
      if (is_absent && fallback.size() == 0)
        return InvalidArgument(NameOf(row), ": feature '", key, "' is required, but absent");
      const Tensor& values = is_absent ? fallback : (*column)[row];
      const int64_t length = LengthOf(values);
      if (is_open && block > 0 ? length % block != 0 : length != row_size) {
        return InvalidArgument(NameOf(row), ": feature '", key, "' has ", length,
                               " values, which do not fit shape ", shape);
      }
      CopyAt(values, dense, row * row_size);
    }
    return absl::OkStatus();
  }

 private:
  std::string NameOf(int64_t row) const {
    const Tensor& names = context_.input(kNames);
    return names.size() > 0 ? absl::StrCat("example '", names.data<std::string>()[row], "'")
                            : absl::StrCat("example ", row);
  }

  // Checked to have the dtype of that output.
  absl::StatusOr<const Column*> ColumnOf(const std::string& key, int output) const {
    const Column& column = columns_.at(key);
    for (int64_t row = 0; row < std::ssize(column); ++row) {
      if (column[row].valid() && column[row].dtype() != context_.output_dtype(output)) {
        return InvalidArgument(NameOf(row), ": feature '", key, "' is ", column[row].dtype(),
                               ", not ", context_.output_dtype(output));
      }
    }
    return &column;
  }

  // All of a feature's values, one example after another.
  absl::StatusOr<const Column*> EmitValues(const std::string& key, int output) {
    ASSIGN_OR_RETURN(const Column* column, ColumnOf(key, output));
    int64_t total = 0;
    for (const Tensor& values : *column) total += LengthOf(values);
    RETURN_IF_ERROR(context_.AllocateOutput(output, {total}));
    int64_t offset = 0;
    for (const Tensor& values : *column)
      CopyAt(values, context_.output(output), std::exchange(offset, offset + LengthOf(values)));
    return column;
  }

  KernelContext& context_;
  const Tensor& serialized_;
  absl::flat_hash_map<std::string_view, Column> columns_;
};

absl::Status ParseExamples(const std::vector<PartialShape>& dense_shapes, KernelContext& context) {
  const auto key = [&](Input keys, int i) -> const std::string& {
    return context.input(keys).data<std::string>()[i];
  };
  const auto sparse = static_cast<int>(context.input(kSparseKeys).size());
  const auto dense = static_cast<int>(dense_shapes.size());
  const auto ragged = static_cast<int>(context.input(kRaggedKeys).size());
  Batch batch(context);
  RETURN_IF_ERROR(batch.Parse());
  for (int i = 0; i < sparse; ++i)
    RETURN_IF_ERROR(batch.EmitSparse(key(kSparseKeys, i), i, sparse + i, 2 * sparse + i));
  for (int i = 0; i < dense; ++i) {
    RETURN_IF_ERROR(batch.EmitDense(key(kDenseKeys, i), dense_shapes[i],
                                    context.input(kFirstDefault + i), 3 * sparse + i));
  }
  const int first_ragged = 3 * sparse + dense;
  for (int i = 0; i < ragged; ++i)
    RETURN_IF_ERROR(
        batch.EmitRagged(key(kRaggedKeys, i), first_ragged + i, first_ragged + ragged + i));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeParseExamples(const OpContext& op) {
  return MakeKernel(ParseExamples, op.attrs().Shapes("dense_shapes"));
}

}  // namespace

void AddExampleKernels(KernelRegistry& kernels) {
  kernels.Add("ParseExampleV2", MakeParseExamples);
}

}  // namespace partita
