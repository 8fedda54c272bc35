#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "absl/log/globals.h"
#include "tests/fuzz/targets.h"

namespace partita::testing {
namespace {

class CorpusTest : public ::testing::TestWithParam<std::string> {};

// Files named "good-…" show that the target reaches a parser. Each file is also cut and spoilt at
// every byte, which must not crash.
TEST_P(CorpusTest, IsReadOrRefused) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  int good = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(PARTITA_CORPUS) / GetParam())) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string input(std::istreambuf_iterator<char>(file), {});
    const FuzzTarget target = FuzzTargets().at(GetParam());
    for (size_t at = 0; at < input.size(); ++at) {
      target(input.substr(0, at));
      std::string spoilt = input;
      spoilt[at] = static_cast<char>(spoilt[at] ^ 1 << at % 8);
      target(spoilt);
    }
    if (!entry.path().filename().string().starts_with("good-")) continue;
    EXPECT_TRUE(target(input)) << entry.path();
    ++good;
  }
  EXPECT_GT(good, 0);
}

std::vector<std::string> TargetNames() {
  std::vector<std::string> names;
  for (const auto& [name, target] : FuzzTargets()) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Fuzz, CorpusTest, ::testing::ValuesIn(TargetNames()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace partita::testing
