// What the kernels on sparse and ragged tensors share.

#ifndef PARTITA_KERNELS_CPU_SPARSE_SPARSE_TENSOR_H_
#define PARTITA_KERNELS_CPU_SPARSE_SPARSE_TENSOR_H_

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/framework/kernel.h"
#include "tensor/interrupt.h"

namespace partita {

// The entries of a sparse tensor, grouped by equal indices. Groups are numbered in row-major order.
struct Groups {
  Dims of_entry;
  Dims first_entry;
};

// A view of a matrix with one row for each entry of a sparse tensor.
class SparseIndices {
 public:
  explicit SparseIndices(const Tensor& matrix)
      : data_(matrix.data<int64_t>()), size_(matrix.dim(0)), rank_(matrix.dim(1)) {}

  int64_t size() const { return size_; }
  int64_t rank() const { return rank_; }
  // Polls for an interrupt, on behalf of every loop and sort over the entries.
  std::span<const int64_t> operator[](int64_t entry) const {
    PollInterrupt(rank_);
    return {data_ + entry * rank_, static_cast<size_t>(rank_)};
  }

  // The numbers of the entries, in row-major order of their indices. The sort is stable.
  Dims SortedOrder() const;
  Groups Group() const;
  // Fails unless the indices are in row-major order, with no repeats.
  absl::Status RequireAscending() const;

 private:
  const int64_t* data_;
  int64_t size_;
  int64_t rank_;
};

// A view of three inputs that RequireSparse has checked. Read also checks that the indices lie
// within `dims`, but they may repeat and come in any order.
struct SparseTensor {
  static absl::StatusOr<SparseTensor> Read(const KernelContext& context, int first,
                                           int spacing = 1);

  SparseIndices indices;
  Tensor values;
  std::span<const int64_t> dims;
};

// These take plain sizes, since a sparse tensor's dense shape may be far larger than a Shape
// allows.
absl::Status CheckDenseShape(std::span<const int64_t> dims);
absl::StatusOr<int64_t> CountElements(std::span<const int64_t> dims);

// Gathers rows of a tensor. A negative row number gives zeros.
absl::StatusOr<Tensor> PickRows(const KernelContext& context, const Tensor& tensor,
                                std::span<const int64_t> rows);

// A vector of int32 or int64. Fails if a value does not fit.
absl::StatusOr<Tensor> IntegerVector(const KernelContext& context, DType dtype,
                                     std::span<const int64_t> values);
absl::Status OutputIntegers(KernelContext& context, int output, std::span<const int64_t> values);
// Sets the output to a matrix of `count` indices of `rank` numbers each.
absl::Status OutputIndices(KernelContext& context, int output, int64_t count, int64_t rank,
                           std::span<const int64_t> values);

// Reads and checks row splits, which say where each row of a ragged tensor starts and where the
// last one ends. They must ascend from 0, and end at `num_items` if that is given.
absl::StatusOr<Dims> ReadRowSplits(const Tensor& splits, std::optional<int64_t> num_items = {});
// Computes row splits from the row of each item. The rows must ascend.
absl::StatusOr<Dims> SplitsOfRows(const KernelContext& context, std::span<const int64_t> rows,
                                  int64_t num_rows);
// Computes the row splits for rows of equal length.
absl::StatusOr<Dims> UniformSplits(const KernelContext& context, int64_t num_rows, int64_t length);
int64_t LongestRow(std::span<const int64_t> splits);

// Sets the indices and the dense shape of a sparse matrix whose rows have these splits. The entries
// of each row take its first columns.
absl::Status OutputSparseRows(KernelContext& context, int indices_output, int shape_output,
                              std::span<const int64_t> splits);

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_SPARSE_SPARSE_TENSOR_H_
