#ifndef PARTITA_KERNELS_RESOURCES_ROW_PATCH_H_
#define PARTITA_KERNELS_RESOURCES_ROW_PATCH_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/framework/resource_state.h"
#include "tensor/tensor.h"

namespace partita {

// New values for some rows of a tensor, a row being one index of its first axis.
class RowPatch final : public ResourceDelta {
 public:
  RowPatch(DType dtype, const Shape& tensor_shape);

  bool empty() const { return rows_.empty(); }
  const std::vector<int64_t>& rows() const { return rows_; }
  // The values of rows()[position].
  const std::byte* RowAt(int64_t position) const { return values_.data() + position * row_bytes_; }
  // Null if the patch does not have that row.
  const std::byte* Find(int64_t row) const;
  // A matrix with the values of each of rows().
  Tensor Values() const { return values_.View(0, {std::ssize(rows_), row_size_}); }
  size_t row_bytes() const { return row_bytes_; }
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

// These copy between some of a tensor's rows and `values`, which holds those rows one after
// another.
void GatherRows(const Tensor& whole, std::span<const int64_t> rows, Tensor& values);
void ScatterRows(const Tensor& values, std::span<const int64_t> rows, Tensor& whole);

}  // namespace partita

#endif  // PARTITA_KERNELS_RESOURCES_ROW_PATCH_H_
