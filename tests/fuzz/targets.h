// Each target gives some bytes to a family of parsers. It may refuse them, but must not crash.

#ifndef PARTITA_TESTS_FUZZ_TARGETS_H_
#define PARTITA_TESTS_FUZZ_TARGETS_H_

#include <map>
#include <string>
#include <string_view>

namespace partita::testing {

// Returns whether a parser accepted the input. In most targets, the input's first byte chooses the
// parser and its options.
using FuzzTarget = bool (*)(std::string_view input);

// The targets, by the names of their folders in corpus/.
const std::map<std::string, FuzzTarget>& FuzzTargets();

}  // namespace partita::testing

#endif  // PARTITA_TESTS_FUZZ_TARGETS_H_
