// Matrix products, einsums and convolutions in one form: c = sum of a * b over
// axes, each of which has a stride in each tensor.
#ifndef PARTITA_KERNELS_OPS_LOWERED_CONTRACTION_H_
#define PARTITA_KERNELS_OPS_LOWERED_CONTRACTION_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/framework/attrs.h"
#include "kernels/ops/linalg/einsum.h"
#include "kernels/ops/linalg/matmul.h"
#include "kernels/ops/nn/conv.h"

namespace partita {

// Strides are in elements, and zero in a tensor that lacks the axis.
struct ContractionAxis {
  int64_t size = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};
using ContractionAxes = std::vector<ContractionAxis>;

int64_t Volume(std::span<const ContractionAxis> axes);
// The offsets of one position among the axes. The size means nothing.
ContractionAxis Locate(std::span<const ContractionAxis> axes, int64_t position);

// An axis of padded images. Positions before `begin`, and from `end` on, are a window's padding.
struct PaddedAxis {
  int64_t size = 0;
  int64_t stride = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

// The axes of a product of tensors that have these strides.
struct OperandStrides {
  Dims a;
  Dims b;
  Dims c;
};
ContractionAxes MatMulAxes(const ProductShape& gemm, const Shape& a, const Shape& b, const Shape& c,
                           const OperandStrides& strides);
ContractionAxes EinsumAxes(const EinsumGeometry& einsum, const Shape& a, const Shape& b,
                           const OperandStrides& strides);

// A batch of matrix products. Each list has its outermost axis first, and no axis is empty.
struct Contraction {
  // Packed, b is [batch, columns / kPanelColumns, depth, kPanelColumns], with zeros at the end.
  static constexpr int64_t kPanelColumns = 16;
  static constexpr int64_t kMaxSeparateRun = 288;

  // Nothing unless neighbours in c lie along an axis that only b has.
  static std::optional<Contraction> Of(const ContractionAxes& axes, int64_t b_offset = 0);
  static Contraction FromAttrs(const Attrs& attrs);
  void AddTo(Attrs& attrs) const;

  // Without what does not affect the packed form of b, so that more products share it.
  Contraction PackingOnly() const;
  Shape PackedShape() const;
  int64_t Multiplications() const;

  ContractionAxes batch;
  ContractionAxes rows;
  ContractionAxes depth;
  ContractionAxis columns;
  int64_t b_offset = 0;
  // Whether each run along the innermost depth is a sum of its own, to be finished before it is
  // added to the others. It is then no longer than kMaxSeparateRun.
  bool has_separate_runs = false;
  // The zeros in a that stand for no terms at all.
  std::vector<PaddedAxis> padding;
};

// A convolution of channels-last images, or one of its gradients, as a product
// whose first operand has been padded with zeros.
struct ConvAsContraction {
  // Nothing for the input's gradient where the window has strides.
  static std::optional<ConvAsContraction> Of(const ConvGeometry& conv, ConvResult result);

  bool is_padded() const;

  Contraction contraction;
  // Which of the op's inputs are the operands.
  int a = 0;
  int b = 1;
  // Of the first operand, along depth, height and width.
  Dims pad_before;
  Dims pad_after;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LOWERED_CONTRACTION_H_
