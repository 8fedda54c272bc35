#ifndef PARTITA_KERNELS_GPU_VIEW_COPY_H_
#define PARTITA_KERNELS_GPU_VIEW_COPY_H_

#include <optional>

#include "kernels/gpu/pointwise.h"

namespace partita::gpu {

// Assigns a view of one tensor to a view, of the same size, of another.
class ViewCopy {
 public:
  ViewCopy() = default;
  ViewCopy(DType dtype, const StridedView& from, const StridedView& to);
  // To and from all of a dense tensor.
  static ViewCopy Read(DType dtype, const StridedView& from);
  static ViewCopy Write(DType dtype, const StridedView& to);

  absl::Status Run(Launcher& launcher, const Tensor& from, const Tensor& to) const;
  // Into a new tensor.
  absl::StatusOr<Tensor> Run(Launcher& launcher, const Tensor& from) const;

 private:
  struct Tiled {
    Task task;
    Numbers numbers;
    int64_t blocks = 0;
  };

  static std::optional<Tiled> InTiles(Operands operands);

  int64_t size_ = 0;
  std::optional<Tiled> tiled_;
  Pointwise pointwise_;
};

}  // namespace partita::gpu

#endif  // PARTITA_KERNELS_GPU_VIEW_COPY_H_
