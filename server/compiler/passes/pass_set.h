#ifndef PARTITA_SERVER_COMPILER_PASSES_PASS_SET_H_
#define PARTITA_SERVER_COMPILER_PASSES_PASS_SET_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

// The passes that a specialised plan can do without.
enum class Pass : uint8_t {
  kFunctions,
  kSimplify,
  kCommonSubexpressions,
  kForwardVariables,
  kLoopInvariants,
  kProducts,
  kWinograd,
  kBands,
  kHoist,
  kFuse,
  kArena,
};

class PassSet {
 public:
  // Names with commas between them, or "all".
  static absl::StatusOr<PassSet> Parse(std::string_view names);

  bool contains(Pass pass) const { return (bits_ & BitOf(pass)) != 0; }
  void insert(Pass pass) { bits_ |= BitOf(pass); }

 private:
  static uint32_t BitOf(Pass pass) { return uint32_t{1} << static_cast<int>(pass); }

  uint32_t bits_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_PASS_SET_H_
