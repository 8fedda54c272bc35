#ifndef PARTITA_CLIENT_CPP_GRADIENTS_H_
#define PARTITA_CLIENT_CPP_GRADIENTS_H_

#include <functional>
#include <optional>
#include <vector>

#include "client/cpp/variable.h"

namespace partita::client {

// What a gradient is taken for.
struct Source {
  // NOLINTBEGIN(google-explicit-constructor): lists mix both.
  Source(const Array& array) : value(array), spec(array.spec()) {}
  Source(const Variable& variable) : value(variable.handle()), spec(variable.spec()) {}
  // NOLINTEND(google-explicit-constructor)

  Array value;
  // Of the gradient.
  TensorSpec spec;
};

// Inside a trace: the gradient of `target`'s sum, weighted by `seed`, for each source. It is
// zero for one that the target does not depend on. It may be differentiated again.
std::vector<Array> Gradients(const Array& target, const std::vector<Source>& sources,
                             const std::optional<Array>& seed = std::nullopt);

struct ValueAndGradients {
  Array value;
  std::vector<Array> gradients;
};

// The same for what `compute` gives, and anywhere: outside a trace it is traced and run as one
// call.
ValueAndGradients Differentiate(const std::function<Array()>& compute,
                                const std::vector<Source>& sources);

}  // namespace partita::client

#endif  // PARTITA_CLIENT_CPP_GRADIENTS_H_
