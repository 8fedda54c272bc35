#include "kernels/resources/table.h"

#include <deque>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace partita::testing {
namespace {

using Model = std::map<std::string, std::string>;

TEST(TableTest, EveryVersionKeepsItsContentAndItsChangesLeadToIt) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::deque<Table> versions;
  std::vector<Model> models(1);
  versions.emplace_back(TableSpec());
  for (int version = 1; version < 20; ++version) {
    Table table = versions.back().Branch();
    Model model = models.back();
    for (int step = 0; step < 300; ++step) {
      const std::string key = absl::StrCat(random() % 3000);
      if (random() % 4 == 0) {
        table.Erase(key);
        model.erase(key);
      } else {
        table.Put(key, model[key] = absl::StrCat(random()));
      }
    }
    const auto changes = table.TakeChanges();
    if (version > 1) {
      Model replayed = models.back();
      for (const Table::Change& change : changes.value()) {
        replayed[change.entry->key] = change.entry->value;
        if (change.is_removal) replayed.erase(change.entry->key);
      }
      EXPECT_EQ(replayed, model);
    }
    versions.push_back(std::move(table));
    models.push_back(std::move(model));
  }
  for (size_t version = 0; version < versions.size(); ++version) {
    Model content;
    versions[version].ForEach([&](const Table::Entry& entry) {
      content[entry.key] = *versions[version].Find(entry.key);
    });
    EXPECT_EQ(content, models[version]);
    EXPECT_EQ(versions[version].size(), content.size());
  }
}

}  // namespace
}  // namespace partita::testing
