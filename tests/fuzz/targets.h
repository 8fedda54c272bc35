// Each target gives some bytes to a family of parsers. It may refuse them, but must not crash.

#ifndef PARTITA_TESTS_FUZZ_TARGETS_H_
#define PARTITA_TESTS_FUZZ_TARGETS_H_

#include <map>
#include <string>
#include <string_view>

namespace partita::testing {

// Whether a parser accepted the input. Its first byte chooses the parser and its options.
using FuzzTarget = bool (*)(std::string_view input);

// By the name of their folder in corpus/.
const std::map<std::string, FuzzTarget>& FuzzTargets();

}  // namespace partita::testing

#endif  // PARTITA_TESTS_FUZZ_TARGETS_H_
