#ifndef PARTITA_SERVER_COMPILER_ARENA_H_
#define PARTITA_SERVER_COMPILER_ARENA_H_

#include "server/compiler/plan.h"

namespace partita {

// Gives a place in the plan's arena to every tensor of known shape that only kernels which share
// nothing ever see, and drops the steps that reshape such tensors. The last uses must be marked.
void LayOutArena(Plan& plan);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ARENA_H_
