#ifndef PARTITA_SERVER_COMPILER_PASSES_PASS_SET_H_
#define PARTITA_SERVER_COMPILER_PASSES_PASS_SET_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace partita {

// A set of optional compiler passes, by name. The names are those of kOptionalPasses in passes.h.
class PassSet {
 public:
  // Parses a comma-separated list of names, or "all", as --disable_passes takes it.
  static absl::StatusOr<PassSet> Parse(std::string_view names);

  // These two are for names that the program spells itself, and abort on an unknown one.
  bool contains(std::string_view name) const;
  void insert(std::string_view name);

 private:
  uint32_t bits_ = 0;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_PASS_SET_H_
