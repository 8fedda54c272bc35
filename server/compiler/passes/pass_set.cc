#include "server/compiler/passes/pass_set.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// In the order of Pass.
constexpr auto kNames = std::to_array<std::string_view>(
    {"functions", "simplify", "common_subexpressions", "forward_variables", "loop_invariants",
     "products", "winograd", "bands", "hoist", "fuse", "arena"});

}  // namespace

absl::StatusOr<PassSet> PassSet::Parse(std::string_view names) {
  PassSet passes;
  for (std::string_view name : absl::StrSplit(names, ',', absl::SkipWhitespace())) {
    name = absl::StripAsciiWhitespace(name);
    const auto* found = std::ranges::find(kNames, name);
    if (name == "all") {
      passes.bits_ = ~uint32_t{0};
    } else if (found != kNames.end()) {
      passes.insert(static_cast<Pass>(found - kNames.begin()));
    } else {
      return InvalidArgument("names '", name, "', but the passes are ",
                             absl::StrJoin(kNames, ", "));
    }
  }
  return passes;
}

}  // namespace partita
