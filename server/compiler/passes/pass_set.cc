#include "server/compiler/passes/pass_set.h"

#include <algorithm>

#include "absl/log/absl_check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "server/compiler/passes/passes.h"
#include "tensor/errors.h"

namespace partita {
namespace {

static_assert(kOptionalPasses.size() <= 32, "PassSet has one bit for each pass");

// Returns zero if no pass has this name.
uint32_t FindPassBit(std::string_view name) {
  const auto* found = std::ranges::find(kOptionalPasses, name);
  return found == kOptionalPasses.end() ? 0 : uint32_t{1} << (found - kOptionalPasses.begin());
}

uint32_t GetPassBit(std::string_view name) {
  const uint32_t bit = FindPassBit(name);
  ABSL_CHECK_NE(bit, 0U) << "the pass '" << name << "' is missing from kOptionalPasses";
  return bit;
}

}  // namespace

absl::StatusOr<PassSet> PassSet::Parse(std::string_view names) {
  PassSet passes;
  for (std::string_view name : absl::StrSplit(names, ',', absl::SkipWhitespace())) {
    name = absl::StripAsciiWhitespace(name);
    const uint32_t bits = name == "all" ? ~uint32_t{0} : FindPassBit(name);
    if (bits == 0) {
      return InvalidArgument("names '", name, "', but the passes are ",
                             absl::StrJoin(kOptionalPasses, ", "));
    }
    passes.bits_ |= bits;
  }
  return passes;
}

bool PassSet::contains(std::string_view name) const { return (bits_ & GetPassBit(name)) != 0; }

void PassSet::insert(std::string_view name) { bits_ |= GetPassBit(name); }

}  // namespace partita
