#ifndef PARTITA_SERVER_COMPILER_ROW_INDEPENDENCE_H_
#define PARTITA_SERVER_COMPILER_ROW_INDEPENDENCE_H_

#include <span>

#include "server/compiler/pipeline.h"

namespace partita {

// What CheckRowIndependence shows holds for up to so many rows.
inline constexpr int64_t kMaxIndependentRows = 1024;

// Succeeds if, for arguments that differ from these only along their first axes, each row of each
// result depends on the same row of the arguments alone: neither on the others, nor on how many
// there are. Otherwise it says what stands in the way of showing that.
absl::Status CheckRowIndependence(const Compiled& compiled, std::span<const Tensor> args,
                                  const VariableAssumptions& variables, const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ROW_INDEPENDENCE_H_
