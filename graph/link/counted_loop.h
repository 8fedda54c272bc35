// Lowers TensorFlow's For op to a While.

#ifndef PARTITA_GRAPH_LINK_COUNTED_LOOP_H_
#define PARTITA_GRAPH_LINK_COUNTED_LOOP_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ir/graph.h"

namespace partita {

// Adds a function that takes a start, a limit, a step and values of `types`, runs the loop, and
// returns the final values. `body` takes the counter and the values. `add` adds a function to the
// module and returns its index.
absl::StatusOr<int> AddCountedLoop(int body, const std::vector<DType>& types, const Origin& origin,
                                   absl::FunctionRef<int(Graph)> add);

}  // namespace partita

#endif  // PARTITA_GRAPH_LINK_COUNTED_LOOP_H_
