// Constant folding and shape inference, in one forward walk over a function.

#ifndef PARTITA_SERVER_COMPILER_PASSES_FOLD_CONSTANTS_H_
#define PARTITA_SERVER_COMPILER_PASSES_FOLD_CONSTANTS_H_

#include <functional>
#include <span>
#include <vector>

#include "server/compiler/analysis/value_facts.h"
#include "server/device/device_manager.h"

namespace partita {

// Is told of each node, including those that are folded away, and of each function's results. It
// may see a loop's functions several times, and the last time is with the facts that hold in every
// iteration.
class FoldObserver {
 public:
  virtual ~FoldObserver() = default;

  virtual void OnNode(const Node& node, std::span<const ValueFacts> inputs,
                      std::span<const ValueFacts> outputs) = 0;
  virtual void OnResults(std::span<const ValueFacts> results) = 0;
};

// The state that folding carries from node to node, and into the functions that nodes run.
struct FoldContext {
  // Call this for a node whose effects on variables are not tracked. If it may change a variable's
  // shape, all that is known of variables is forgotten.
  void SkipNode(const Node& node);

  const Device& device;
  // Null once some variable may have another shape than it had at the start of the call.
  const KnownVariables* variables = nullptr;
  // If set, this is called for each node that runs functions, with the facts of its inputs. It may
  // change the node. It returns the facts of the outputs, or an empty list.
  std::function<std::vector<ValueFacts>(Node&, std::span<const ValueFacts>)> visit_functions;
  FoldObserver* observer = nullptr;
};

struct FoldResult {
  Graph graph;
  std::vector<ValueFacts> results;
};

// Infers the shapes that are the same in every call, and evaluates the small values that are.
// `args` may be empty if nothing is known of the arguments.
FoldResult FoldConstants(const Graph& graph, std::span<const ValueFacts> args,
                         FoldContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_FOLD_CONSTANTS_H_
