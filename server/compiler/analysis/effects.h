#ifndef PARTITA_SERVER_COMPILER_ANALYSIS_EFFECTS_H_
#define PARTITA_SERVER_COMPILER_ANALYSIS_EFFECTS_H_

#include <cstdint>

#include "graph/ir/graph.h"

namespace partita {

// The resources to which an effect of a node may apply.
enum class EffectScope : uint8_t {
  kNone,
  // The resources whose handles are its inputs. Any two handles may alias.
  kInputs,
  kAny,
};

// The side effects of one node. Each scope is no wider than the one before it.
struct Effects {
  EffectScope uses = EffectScope::kNone;
  EffectScope writes = EffectScope::kNone;
  // Giving a variable another shape, or removing its value.
  EffectScope reshapes = EffectScope::kNone;
};

// Says which resources a node may read or write. Passes and a transaction's lock claims all rely on
// this one analysis. It is conservative: what it cannot see into, such as a dataset or an iterator,
// may do anything to any resource.
class EffectAnalysis {
 public:
  // Assumes that every function may do anything.
  EffectAnalysis() = default;
  // The result stays valid while passes rewrite the module, since none moves an effect into a
  // function.
  explicit EffectAnalysis(const Module& module);

  Effects Of(const Node& node) const;
  // Whether any node of the function may write.
  bool MayWrite(const Graph& function) const;

 private:
  // The effects of any node that runs functions of the module.
  Effects of_functions_{
      .uses = EffectScope::kAny, .writes = EffectScope::kAny, .reshapes = EffectScope::kAny};
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_ANALYSIS_EFFECTS_H_
