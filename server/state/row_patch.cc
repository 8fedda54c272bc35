#include "server/state/row_patch.h"

#include "kernels/tensor/errors.h"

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
    const auto [entry, is_new] = positions_.emplace(rows[i], rows_.size());
    if (is_new) rows_.push_back(rows[i]);
    CopyElements(dtype_, values.data() + i * row_bytes_,
                 values_.mutable_data() + entry->second * row_bytes_, row_size_);
  }
  return absl::OkStatus();
}

void RowPatch::ApplyTo(Tensor& whole) const {
  for (int64_t position = 0; position < std::ssize(rows_); ++position) {
    CopyElements(dtype_, RowAt(position), whole.mutable_data() + rows_[position] * row_bytes_,
                 row_size_);
  }
}

}  // namespace partita
