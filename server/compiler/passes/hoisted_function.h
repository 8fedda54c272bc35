#ifndef PARTITA_SERVER_COMPILER_PASSES_HOISTED_FUNCTION_H_
#define PARTITA_SERVER_COMPILER_PASSES_HOISTED_FUNCTION_H_

#include <cstdint>
#include <string>
#include <vector>

namespace partita {

// A piece of call-invariant work, such as prepacking weights, that the Hoist pass has moved out of
// the entry function. Its results stay valid until one of the variables that it reads changes, so
// the executor caches them in the HoistCache.
struct HoistedFunction {
  // Its index in the module.
  int function = 0;
  // The entry function's arguments that it takes. All of them are resource handles.
  std::vector<int> arguments;
  // The variables that it reads, as KnownVariables numbers them.
  std::vector<int> variables;
  // Functions with equal fingerprints give equal results from equal versions of their variables.
  std::string fingerprint;
  // The total size of its results.
  int64_t bytes = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_HOISTED_FUNCTION_H_
