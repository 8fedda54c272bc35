#include "kernels/ops/control/item_tree.h"

#include <optional>
#include <random>
#include <vector>

#include "tests/support/checks.h"

namespace partita::testing {
namespace {

using Model = std::vector<std::optional<int64_t>>;

Model Contents(const ItemTree& tree) {
  Model by_index(tree.size());
  for (int64_t i = 0; i < tree.size(); ++i) {
    if (tree[i].valid()) by_index[i] = tree[i].scalar<int64_t>();
  }
  Model by_walk(tree.size());
  EXPECT_TRUE(tree.ForEachSet([&](int64_t index, const Tensor& item) {
                    by_walk.at(index) = item.scalar<int64_t>();
                    return absl::OkStatus();
                  })
                  .ok());
  EXPECT_EQ(by_walk, by_index);
  return by_index;
}

absl::StatusOr<Tensor> Add(const Tensor& a, const Tensor& b) {
  return Tensor::Scalar(a.scalar<int64_t>() + b.scalar<int64_t>());
}

TEST(ItemTreeTest, CopiesActAsSeparateVectors) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const std::vector<int64_t> sizes = {0, 1, 15, 16, 17, 255, 256, 257, 600};
  std::vector<ItemTree> trees(3);
  std::vector<Model> models(3);
  for (int64_t round = 0; round < 2000; ++round) {
    const size_t to = random() % 3;
    const size_t from = (to + 1) % 3;
    const size_t action = random() % 8;
    if (action == 0) {
      trees[to] = trees[from];
      models[to] = models[from];
    } else if (action == 1) {
      models[to].resize(sizes[random() % sizes.size()]);
      trees[to].Resize(std::ssize(models[to]));
    } else if (action == 2) {
      trees[to].Resize(trees[from].size());
      ASSERT_TRUE(trees[to].Merge(trees[from], Add).ok());
      models[to].resize(models[from].size());
      for (size_t i = 0; i < models[to].size(); ++i) {
        if (models[from][i]) models[to][i] = models[to][i].value_or(0) + *models[from][i];
      }
    } else if (action == 3 || models[to].empty()) {
      trees[to].Append(Tensor::Scalar(round));
      models[to].emplace_back(round);
    } else {
      const int64_t index = random() % models[to].size();
      trees[to].Set(index, Tensor::Scalar(round));
      models[to][index] = round;
    }
    for (size_t i = 0; i < trees.size(); ++i) ASSERT_EQ(Contents(trees[i]), models[i]) << round;
  }
}

// Items that two trees share have one address, so this counts what was copied.
int64_t CountUnshared(const ItemTree& a, const ItemTree& b) {
  int64_t count = 0;
  for (int64_t i = 0; i < a.size(); ++i) count += &a[i] != &b[i] ? 1 : 0;
  return count;
}

TEST(ItemTreeTest, AStepOfAGradientCopiesOneLeaf) {
  ItemTree sums;
  for (int64_t i = 0; i < 10'000; ++i) sums.Append(Tensor::Scalar(i));

  ItemTree changed = sums;
  changed.Set(5000, Tensor::Scalar<int64_t>(0));
  EXPECT_EQ(CountUnshared(sums, changed), 16);

  ItemTree one_item;
  one_item.Resize(sums.size());
  one_item.Set(7, Tensor::Scalar<int64_t>(100));
  EXPECT_EQ(one_item.FirstSet(), &one_item[7]);
  ASSERT_TRUE(one_item.Merge(sums, Add).ok());
  EXPECT_EQ(one_item[7].scalar<int64_t>(), 107);
  EXPECT_EQ(CountUnshared(sums, one_item), 16);
}

}  // namespace
}  // namespace partita::testing
