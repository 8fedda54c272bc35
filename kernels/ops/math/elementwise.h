// Geometry that elementwise ops' shape rules and kernels share.

#ifndef PARTITA_KERNELS_OPS_MATH_ELEMENTWISE_H_
#define PARTITA_KERNELS_OPS_MATH_ELEMENTWISE_H_

#include "kernels/framework/op_context.h"

namespace partita {

// The axis of the first input that holds the channels, for BiasAdd, BiasAddV1
// and BiasAddGrad. That input has rank two or more.
int BiasAxis(const OpContext& op);

// The one float attribute that an elementwise op may have, or zero.
float LoopParameter(const Attrs& attrs);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_MATH_ELEMENTWISE_H_
