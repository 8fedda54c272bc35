#ifndef PARTITA_KERNELS_OPS_ALL_OPS_H_
#define PARTITA_KERNELS_OPS_ALL_OPS_H_

#include <string_view>

#include "kernels/framework/op_registry.h"

namespace partita {

// The ops that a client's graph may name.
const OpRegistry& AllOps();

// The ops that only the compiler makes. They trust their attributes, so no graph may name them.
const OpRegistry& LoweredOps();

// Looks in both registries for an op that is known to exist.
const OpDef& GetOpDef(std::string_view name);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_ALL_OPS_H_
