#ifndef PARTITA_KERNELS_GPU_VIEW_COPY_H_
#define PARTITA_KERNELS_GPU_VIEW_COPY_H_

#include <optional>

#include "kernels/gpu/pointwise.h"

namespace partita::gpu {

// Copies a strided view of one tensor to a view of another with the same dims. It is the GPU's
// counterpart of StridedCopy.
class ViewCopy {
 public:
  ViewCopy() = default;
  ViewCopy(DType dtype, const StridedView& from, const StridedView& to);
  // Read copies a view to a whole dense tensor, and Write copies a whole dense tensor to a view.
  static ViewCopy Read(DType dtype, const StridedView& from);
  static ViewCopy Write(DType dtype, const StridedView& to);

  absl::Status Run(Launcher& launcher, const Tensor& from, const Tensor& to) const;
  // Copies into a new tensor of rank one.
  absl::StatusOr<Tensor> Run(Launcher& launcher, const Tensor& from) const;

 private:
  struct Tiled {
    Thunk thunk;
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
