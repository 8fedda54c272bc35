// Proves that it is safe to batch calls of a function along the first axis.

#ifndef PARTITA_SERVER_COMPILER_ROW_INDEPENDENCE_H_
#define PARTITA_SERVER_COMPILER_ROW_INDEPENDENCE_H_

#include <span>

#include "server/compiler/pipeline.h"

namespace partita {

// The proof holds for batches of up to this many rows.
inline constexpr int64_t kMaxIndependentRows = 1024;

// Succeeds if each row of each result depends only on the same row of the arguments, and neither on
// the other rows nor on their number. This covers all arguments that differ from `args` only in
// their elements and in the size of the first axis. An error says what prevents the proof.
absl::Status CheckRowIndependence(const CompiledFunction& compiled, std::span<const Tensor> args,
                                  const VariableAssumptions& variables, const Target& target);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ROW_INDEPENDENCE_H_
