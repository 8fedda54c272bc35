#ifndef PARTITA_SERVER_STATE_ROW_PATCH_H_
#define PARTITA_SERVER_STATE_ROW_PATCH_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/tensor/tensor.h"

namespace partita {

// New values for some rows of a tensor, a row being one index of its first axis.
class RowPatch {
 public:
  RowPatch(DType dtype, const Shape& tensor_shape);

  bool empty() const { return rows_.empty(); }
  const std::vector<int64_t>& rows() const { return rows_; }
  // The values of rows()[position].
  const std::byte* RowAt(int64_t position) const { return values_.data() + position * row_bytes_; }
  // Null if the patch does not have that row.
  const std::byte* Find(int64_t row) const;
  size_t byte_size() const { return values_.byte_size(); }

  absl::Status Write(std::span<const int64_t> rows, const Tensor& values, Allocator& allocator);
  void ApplyTo(Tensor& whole) const;

 private:
  DType dtype_;
  int64_t row_size_;
  size_t row_bytes_;
  std::vector<int64_t> rows_;
  absl::flat_hash_map<int64_t, int64_t> positions_;
  // Has room for at least rows_.size() rows.
  Tensor values_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_STATE_ROW_PATCH_H_
