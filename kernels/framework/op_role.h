#ifndef PARTITA_KERNELS_FRAMEWORK_OP_ROLE_H_
#define PARTITA_KERNELS_FRAMEWORK_OP_ROLE_H_

#include <cstdint>

namespace partita {

// A role says which computation an op performs, so that a compiler pass can match "an addition" or
// "a convolution" without listing every op and version of that kind. Traits (op_def.h) are general
// properties, of which an op may have several; it has at most one role, and most have none.
//
// Ops with the same role take their inputs in the same order. The compiler assumes that a pure op
// with a role cannot fail once its shape rule has passed, unless a trait says otherwise; see
// CannotFail in server/compiler/analysis/graph_queries.cc.
enum class OpRole : uint8_t {
  kNone,

  // Elementwise arithmetic, activations and selection.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kMaximum,
  kMinimum,
  kRelu,
  kRelu6,
  kClip,
  kBiasAdd,
  kAddN,
  kCast,
  kSelect,

  // Reductions. The first four take the axes as their second input.
  kSum,
  kMean,
  kReduceMax,
  kReduceMin,
  kBiasAddGrad,
  kL2Loss,
  kSoftmax,
  kBatchNorm,

  // Ops that copy elements without computing with them.
  kTranspose,
  kBroadcast,
  kTile,
  kFill,
  kPadWithZeros,
  // Any other op that moves elements to places that depend only on shapes, such as Slice or Concat.
  kMove,

  kMatMul,
  kEinsum,
  kConvolution,
  kConvolutionInputGradient,
  kConvolutionFilterGradient,
  // Prepacks or transforms weights into the layout that a kernel reads.
  kPrepareWeights,
  // The lowered ops that the compiler makes of GEMMs and of depthwise convolutions.
  kContraction,
  kDepthwise,

  // Copies its input to the memory of the node's own device.
  kCopy,
  kAddToVariable,
  kSubtractFromVariable,
  kGatherFromVariable,

  // Ops on tensor lists.
  kEmptyList,
  kReserveList,
  kListFromTensor,
  kPushItem,
  kSetItem,
  kPopItem,
  kGetItem,
  kStackItems,
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_ROLE_H_
