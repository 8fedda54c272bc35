// Float32 products and convolutions on oneDNN. Create gives nothing for a case
// that oneDNN cannot do well.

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
  static std::optional<DnnGemm> Create(const ProductShape& shape);

  absl::Status Run(const KernelEnv& env, const void* a, const void* b, void* c) const;

 private:
  DnnPrimitive primitive_;
};

// Images are channels-last, whatever the geometry says. The convolution must be short.
class DnnConv {
 public:
  enum class FilterLayout : uint8_t {
    kPlain,   // TensorFlow's.
    kPacked,  // The one in which oneDNN is fastest.
  };

  static std::optional<DnnConv> Create(const ConvGeometry& conv, ConvResult result,
                                       FilterLayout layout);

  // The filter as Run takes it. It depends on the filter alone, so it can be kept
  // for as long as that does not change. Not for ConvResult::kFilter.
  absl::StatusOr<Tensor> PackFilter(const KernelEnv& env, const Tensor& filter) const;

  // Computes the result from the other two tensors, which come in the order
  // input, filter, output. A filter that is the result comes out plain.
  absl::Status Run(const KernelEnv& env, const void* first, const void* second, void* result) const;

 private:
  ConvResult result_ = ConvResult::kOutput;
  DnnPrimitive primitive_;
  // Between the plain filter and the packed one, if they differ.
  std::optional<DnnPrimitive> reorder_;
  int64_t packed_bytes_ = 0;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_CPU_GEMM_ONEDNN_OPS_H_
