// Float32 GEMMs and convolutions on oneDNN, for the cases that backend_choice.h gives it. Create
// returns nullopt if oneDNN has no optimised code for the case.

#ifndef PARTITA_KERNELS_CPU_GEMM_ONEDNN_OPS_H_
#define PARTITA_KERNELS_CPU_GEMM_ONEDNN_OPS_H_

#include <cstdint>
#include <optional>

#include "kernels/cpu/gemm/onednn.h"
#include "kernels/ops/linalg/matmul.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

class DnnGemm {
 public:
  static std::optional<DnnGemm> Create(const GemmShape& shape);

  absl::Status Run(const KernelEnv& env, const void* a, const void* b, void* c) const;

 private:
  DnnPrimitive primitive_;
};

// Images are channels-last, whatever the geometry says. FitsOneDnnCall must accept the convolution.
class DnnConv {
 public:
  enum class FilterLayout : uint8_t {
    kPlain,   // TensorFlow's.
    kPacked,  // The one in which oneDNN is fastest.
  };

  static std::optional<DnnConv> Create(const ConvGeometry& conv, ConvResult result,
                                       FilterLayout layout);

  // Reorders the filter into the layout that Run takes. The result can be reused until the filter
  // changes. It must not be called for ConvResult::kFilter.
  absl::StatusOr<Tensor> PackFilter(const KernelEnv& env, const Tensor& filter) const;

  // Computes the result from the other two tensors, which come in the order
  // input, filter, output. A filter's gradient comes out in the plain layout.
  absl::Status Run(const KernelEnv& env, const void* first, const void* second, void* result) const;

 private:
  ConvResult result_ = ConvResult::kOutput;
  DnnPrimitive primitive_;
  // Converts between the plain filter and the packed one, if they differ.
  std::optional<DnnPrimitive> reorder_;
  int64_t packed_bytes_ = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_ONEDNN_OPS_H_
