// One form for matrix multiplications, einsums and convolutions: a tensor contraction, in which c
// is the sum of a * b over axes that each have a stride in each tensor.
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
// Turns a row-major position among the axes into offsets in a, b and c. The result's size is
// unused.
ContractionAxis Locate(std::span<const ContractionAxis> axes, int64_t position);

// An axis of padded images. Positions before `begin`, and from `end` on, are a window's padding.
struct PaddedAxis {
  int64_t size = 0;
  int64_t stride = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct OperandStrides {
  Dims a;
  Dims b;
  Dims c;
};

// The axes of a MatMul or an Einsum whose tensors have the given strides.
ContractionAxes MatMulAxes(const GemmShape& gemm, const Shape& a, const Shape& b, const Shape& c,
                           const OperandStrides& strides);
ContractionAxes EinsumAxes(const EinsumGeometry& einsum, const Shape& a, const Shape& b,
                           const OperandStrides& strides);

// A batch of GEMMs, c[rows, columns] = a[rows, depth] * b[depth, columns], in which the batch, the
// rows and the depth may each span several axes. Each list has its outermost axis first, and no
// axis is empty.
struct Contraction {
  // A prepacked b has the shape [batch, columns / kPanelColumns, depth, kPanelColumns]. Zeros fill
  // up its last panel.
  static constexpr int64_t kPanelColumns = 16;
  static constexpr int64_t kMaxSeparateRun = 288;

  // Sorts the axes into their kinds. Returns nullopt unless c is contiguous along an axis that b
  // has and a lacks, since the kernels vectorise along that.
  static std::optional<Contraction> Of(const ContractionAxes& axes, int64_t b_offset = 0);
  static Contraction FromAttrs(const Attrs& attrs);
  void AddTo(Attrs& attrs) const;

  // Drops all that does not affect the packed form of b, so that more GEMMs can share that.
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
  // Locates the zeros in a that are a window's padding. They must add no terms to the sums.
  std::vector<PaddedAxis> padding;
};

// A convolution of channels-last images, or one of its gradients, as a contraction whose first
// operand has been padded with zeros.
struct ConvAsContraction {
  // Returns nullopt if the padding would be mostly wasted work, and for the input's gradient if the
  // window has strides.
  static std::optional<ConvAsContraction> Of(const ConvGeometry& conv, ConvResult result);

  bool is_padded() const;

  Contraction contraction;
  // Which of the op's inputs are the operands.
  int a = 0;
  int b = 1;
  // The zeros around the first operand, along depth, height and width.
  Dims pad_before;
  Dims pad_after;
};

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_LOWERED_CONTRACTION_H_
