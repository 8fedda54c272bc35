#ifndef PARTITA_SERVER_COMPILER_PASSES_FOLD_CONSTANTS_H_
#define PARTITA_SERVER_COMPILER_PASSES_FOLD_CONSTANTS_H_

#include <functional>
#include <span>
#include <vector>

#include "server/compiler/analysis/value_facts.h"
#include "server/device/device_manager.h"

namespace partita {

// Sees each node, also those that are folded away, and each function's results. It may see a loop's
// functions several times, the last time with the facts that hold in every round.
class FoldObserver {
 public:
  virtual ~FoldObserver() = default;

  virtual void OnNode(const Node& node, std::span<const ValueFacts> inputs,
                      std::span<const ValueFacts> outputs) = 0;
  virtual void OnResults(std::span<const ValueFacts> results) = 0;
};

// What folding carries from node to node, and into the functions that they run.
struct FoldContext {
  // For a node whose work on variables is not followed.
  void SkipNode(const Node& node);

  const Device& device;
  // Null unless each variable still has the shape that it had when the call started.
  const KnownVariables* variables = nullptr;
  // If set, it is given each node that runs functions and the facts of its inputs. It may change
  // the node, and returns the facts of its outputs, or none.
  std::function<std::vector<ValueFacts>(Node&, std::span<const ValueFacts>)> visit_functions;
  FoldObserver* observer = nullptr;
};

struct FoldResult {
  Graph graph;
  std::vector<ValueFacts> results;
};

// Works out the shapes that are the same in every call, and computes the small
// values that are. `args` may be empty.
FoldResult FoldConstants(const Graph& graph, std::span<const ValueFacts> args,
                         FoldContext& context);

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_FOLD_CONSTANTS_H_
