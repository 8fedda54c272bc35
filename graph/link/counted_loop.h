// TensorFlow's For, as a While.

#ifndef PARTITA_GRAPH_LINK_COUNTED_LOOP_H_
#define PARTITA_GRAPH_LINK_COUNTED_LOOP_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"

namespace partita {

// Adds a function from a start, a limit, a step and values of `types` to those values
// after the loop. `body` takes the counter and the values. `add` gives a function's index.
absl::StatusOr<int> AddCountedLoop(int body, const std::vector<DType>& types, const Origin& origin,
                                   absl::FunctionRef<int(Graph)> add);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_COUNTED_LOOP_H_
