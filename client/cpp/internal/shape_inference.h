#ifndef PARTITA_CLIENT_CPP_INTERNAL_SHAPE_INFERENCE_H_
#define PARTITA_CLIENT_CPP_INTERNAL_SHAPE_INFERENCE_H_

#include <span>
#include <vector>

#include "client/cpp/array.h"
#include "kernels/framework/op_context.h"

namespace partita::client::internal {

// Infers the partial shapes of an op's outputs from its shape rule. It fails only if every input's
// shape is known and the rule refuses them.
absl::StatusOr<std::vector<PartialShape>> InferShapes(const Operation& operation,
                                                      std::span<const Array> inputs);

}  // namespace partita::client::internal

#endif  // PARTITA_CLIENT_CPP_INTERNAL_SHAPE_INFERENCE_H_
