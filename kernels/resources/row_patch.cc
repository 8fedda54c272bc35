#include "kernels/resources/row_patch.h"

#include "tensor/errors.h"
#include "tensor/interrupt.h"

namespace partita {

RowPatch::RowPatch(DType dtype, const Shape& tensor_shape)
    : dtype_(dtype),
      row_size_(tensor_shape.Product(1, tensor_shape.rank())),
      row_bytes_(row_size_ * DTypeSize(dtype)) {}

const std::byte* RowPatch::Find(int64_t row) const {
  const auto found = positions_.find(row);
  return found == positions_.end() ? nullptr : RowAt(found->second);
}

absl::Status RowPatch::Write(std::span<const int64_t> rows, const Tensor& values,
                             Allocator& allocator) {
  const int64_t used = std::ssize(rows_);
  if (!values_.valid() || used + std::ssize(rows) > values_.dim(0)) {
    ASSIGN_OR_RETURN(Tensor larger,
                     Tensor::Allocate(allocator, dtype_, {2 * used + std::ssize(rows), row_size_}));
    if (used > 0) CopyElements(dtype_, values_.data(), larger.mutable_data(), used * row_size_);
    values_ = std::move(larger);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    PollInterrupt(row_size_);
    const auto [entry, is_new] = positions_.emplace(rows[i], rows_.size());
    if (is_new) rows_.push_back(rows[i]);
    CopyElements(dtype_, values.data() + i * row_bytes_,
                 values_.mutable_data() + entry->second * row_bytes_, row_size_);
  }
  return absl::OkStatus();
}

void RowPatch::ApplyTo(Tensor& whole) const { ScatterRows(values_, rows_, whole); }

void GatherRows(const Tensor& whole, std::span<const int64_t> rows, Tensor& values) {
  const int64_t row_size = whole.shape().Product(1, whole.rank());
  const size_t row_bytes = row_size * DTypeSize(whole.dtype());
  for (size_t i = 0; i < rows.size(); ++i) {
    CopyElements(whole.dtype(), whole.data() + rows[i] * row_bytes,
                 values.mutable_data() + i * row_bytes, row_size);
  }
}

void ScatterRows(const Tensor& values, std::span<const int64_t> rows, Tensor& whole) {
  const int64_t row_size = whole.shape().Product(1, whole.rank());
  const size_t row_bytes = row_size * DTypeSize(whole.dtype());
  for (size_t i = 0; i < rows.size(); ++i) {
    CopyElements(whole.dtype(), values.data() + i * row_bytes,
                 whole.mutable_data() + rows[i] * row_bytes, row_size);
  }
}

}  // namespace partita
