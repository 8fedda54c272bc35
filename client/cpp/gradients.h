#ifndef PARTITA_CLIENT_CPP_GRADIENTS_H_
#define PARTITA_CLIENT_CPP_GRADIENTS_H_

#include <functional>
#include <optional>
#include <vector>

#include "client/cpp/variable.h"

namespace partita::client {

// An array or a variable with respect to which a gradient is taken.
struct Source {
  // NOLINTBEGIN(google-explicit-constructor): lists mix both.
  Source(const Array& array) : value(array), spec(array.spec()) {}
  Source(const Variable& variable) : value(variable.handle()), spec(variable.spec()) {}
  // NOLINTEND(google-explicit-constructor)

  Array value;
  // The dtype and shape of the gradient.
  TensorSpec spec;
};

// Returns the gradient of the sum of `target`, weighted by `seed`, for each source. It works only
// inside a trace. A gradient is zero if the target does not depend on its source, and may be
// differentiated again.
std::vector<Array> Gradients(const Array& target, const std::vector<Source>& sources,
                             const std::optional<Array>& seed = std::nullopt);

struct ValueAndGradients {
  Array value;
  std::vector<Array> gradients;
};

// Does the same for the result of `compute`, and works anywhere. Outside a trace, it traces
// `compute` and runs it with its gradients as one call.
ValueAndGradients Differentiate(const std::function<Array()>& compute,
                                const std::vector<Source>& sources);

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_GRADIENTS_H_
