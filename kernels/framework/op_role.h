#ifndef PARTITA_KERNELS_FRAMEWORK_OP_ROLE_H_
#define PARTITA_KERNELS_FRAMEWORK_OP_ROLE_H_

#include <cstdint>

namespace partita {

// What an op computes, for the passes that rewrite it. Ops of one role take
// their inputs in one order.
enum class OpRole : uint8_t {
  kNone,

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
  kAddAll,
  kCast,
  kSelect,

  // These four take the axes as their second input.
  kSum,
  kMean,
  kLargest,
  kSmallest,
  kBiasGradient,
  kHalfSumOfSquares,
  kSoftmax,
  kBatchNorm,

  kTranspose,
  kBroadcast,
  kTile,
  kFill,
  kPadWithZeros,
  // Moves elements to places that the shapes decide.
  kMove,

  kMatMul,
  kEinsum,
  kConvolution,
  kConvolutionInputGradient,
  kConvolutionFilterGradient,
  // Puts weights in the form that a kernel wants.
  kPrepareWeights,
  // What the compiler makes of products and of channelwise convolutions.
  kContraction,
  kDepthwise,

  // Gives its input in the memory of its own device.
  kCopy,
  kAddToVariable,
  kSubtractFromVariable,
  kGatherFromVariable,

  kEmptyList,
  kReserveList,
  kListOfRows,
  kPushItem,
  kSetItem,
  kPopItem,
  kGetItem,
  kStackItems,
};

}  // namespace partita

#endif  // PARTITA_KERNELS_FRAMEWORK_OP_ROLE_H_
