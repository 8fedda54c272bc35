// What the shape rules and kernels of elementwise ops share.

#ifndef PARTITA_KERNELS_OPS_MATH_ELEMENTWISE_H_
#define PARTITA_KERNELS_OPS_MATH_ELEMENTWISE_H_

#include "kernels/framework/op_context.h"

namespace partita {

// The axis of the first input that holds the channels, for BiasAdd, BiasAddV1
// and BiasAddGrad. That input has rank two or more.
int BiasAxis(const OpContext& op);

// The op's `alpha` or `tolerance`, which its inner loop takes as a parameter. It is zero for an op
// that has neither.
float LoopParameter(const Attrs& attrs);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_MATH_ELEMENTWISE_H_
