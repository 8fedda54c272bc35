#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace partita::testing {
namespace {

class CorpusTest : public ::testing::TestWithParam<std::string> {};

// Files named "bad-…" once broke a parser. Those named "good-…" show that the target reaches one.
TEST_P(CorpusTest, IsReadOrRefused) {
  int good = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(PARTITA_CORPUS) / GetParam())) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string input(std::istreambuf_iterator<char>(file), {});
    const bool is_accepted = FuzzTargets().at(GetParam())(input);
    if (!entry.path().filename().string().starts_with("good-")) continue;
    EXPECT_TRUE(is_accepted) << entry.path();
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
