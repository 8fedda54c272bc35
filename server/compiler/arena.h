#ifndef PARTITA_SERVER_COMPILER_ARENA_H_
#define PARTITA_SERVER_COMPILER_ARENA_H_

#include "server/compiler/plan.h"

namespace partita {

// Static memory planning. Gives each intermediate tensor a fixed offset in one allocation, the
// arena, and reuses the space of tensors that are dead. A tensor qualifies if its shape is static
// and no kernel that sees it may keep or alias its buffer. Reshapes of such tensors need no step,
// and are removed. MakePlan must have marked the last uses.
void LayOutArena(Plan& plan);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ARENA_H_
