// What the shape rules and kernels of all random ops share.

#ifndef PARTITA_KERNELS_OPS_RANDOM_RANDOM_H_
#define PARTITA_KERNELS_OPS_RANDOM_RANDOM_H_

#include <optional>
#include <string_view>

#include "kernels/framework/op_context.h"

namespace partita {

// Finds an input by name. The variants of one op order their inputs differently, but name them
// alike.
std::optional<int> PositionOfInput(const OpContext& op, std::string_view name);

// Fails unless TensorFlow's number for a generator stands for Philox.
absl::Status CheckRandomAlgorithm(int64_t algorithm);

// Checks the inputs that say where an op's random bits come from, if it has any:
// `seed`; or `key`, `counter` and `alg`; or `resource` and `algorithm`.
absl::Status CheckRandomSource(const OpContext& op);

// Calls CheckRandomSource, and returns the shape that the input `shape` asks for.
absl::StatusOr<Shape> RequestedSampleShape(const OpContext& op);

// The shape that the inputs from `first` on broadcast to.
absl::StatusOr<Shape> ShapeOfParameters(const OpContext& op, int first);

}  // namespace partita

#endif  // PARTITA_KERNELS_OPS_RANDOM_RANDOM_H_
