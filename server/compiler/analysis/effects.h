#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_EFFECTS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_EFFECTS_H_

#include <cstdint>

#include "graph/ir/graph.h"

namespace partita {

// Which resources a node may do something to.
enum class EffectScope : uint8_t {
  kNone,
  // Those whose handles are its inputs. Any two handles may be one resource.
  kInputs,
  kAny,
};

// Each is at most the one before.
struct Effects {
  EffectScope uses = EffectScope::kNone;
  EffectScope writes = EffectScope::kNone;
  // Giving a variable another shape, or taking its value away.
  EffectScope reshapes = EffectScope::kNone;
};

// Passes and a transaction's claims learn only from this what a node may read or write. What it
// cannot see into, such as a dataset or an iterator, may do anything to any resource.
class EffectAnalysis {
 public:
  // Assumes the worst of all functions.
  EffectAnalysis() = default;
  // It stays true of what passes make of the module, since they move no effect into a function.
  explicit EffectAnalysis(const Module& module);

  Effects Of(const Node& node) const;
  // Whether any node of the function may write.
  bool MayWrite(const Graph& function) const;

 private:
  // Of a node that runs functions of the module.
  Effects of_functions_{
      .uses = EffectScope::kAny, .writes = EffectScope::kAny, .reshapes = EffectScope::kAny};
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_EFFECTS_H_
