// Replicas below the RPC layer, in one process, so that ThreadSanitizer sees them.

#include "server/cluster/cluster.h"

#include <map>
#include <thread>

#include "server/runtime/function_registry.h"
#include "server/runtime/variables.h"
#include "tests/support/checks.h"
#include "tests/support/graph_text.h"
#include "tests/unit/postgres/database.h"

namespace partita::testing {
namespace {

constexpr int kContainers = 8;

struct Node {
  Node(const std::string& url, const std::string& name)
      : runtime(Runtime::Create({.devices = {.threads = 1}, .replica = ReplicaSettings{.url = url}})
                    .value()) {
    ABSL_CHECK_OK(runtime->cluster()->Join({.name = name}));
  }

  absl::StatusOr<int> Increment(const std::string& container, Redirect& redirect) {
    ASSIGN_OR_RETURN(const FunctionRegistry::Prepared prepared, functions.Prepare(container, "f"));
    const std::vector<Tensor> args = {
        Tensor::Scalar(functions.ResolverFor(container).Handle("", "n"))};
    int total = 0;
    RETURN_IF_ERROR(prepared.callable->Call(args, {.cancellation = &never, .redirect = &redirect},
                                            [&](std::span<const Tensor> results) {
                                              total = results[0].scalar<int32_t>();
                                              return absl::OkStatus();
                                            }));
    return total;
  }

  Cancellation never;
  std::unique_ptr<Runtime> runtime;
  FunctionRegistry functions{*runtime};
};

FunctionLibrary Counter() {
  const std::vector<std::string> dtype = {"dtype", "type: DT_INT32"};
  return LibraryOf(FunctionText(
      "f", {"var"},
      {ConstText("one", 1), NodeText("add = AssignAddVariableOp(var, one:output:0)", dtype),
       NodeText("read = ReadVariableOp(var, ^add)", dtype)},
      {"read:value:0"}));
}

TEST(ClusterTest, NoCallIsLostOrDoubledWhileContainersMove) {
  const std::string url = EmptyDatabase();
  std::array<std::unique_ptr<Node>, 3> nodes = {std::make_unique<Node>(url, "first")};
  for (int i = 0; i < kContainers; ++i) {
    Node& node = *nodes[0];
    const std::string container = absl::StrCat(i);
    node.functions.Register(container, Counter(), false).value();
    Variables(*node.runtime, node.functions.ResolverFor(container), {.cancellation = &node.never})
        .Create("n", Tensor::Scalar<int32_t>(0), false)
        .value();
    ASSERT_TRUE(IsOk(node.runtime->cluster()->catalog().SetMaxStaleness(
        "native/" + container, std::chrono::milliseconds(100))));
  }
  std::atomic<int> started = 1;
  std::atomic<int> calls = 0;
  std::atomic<bool> is_over = false;
  std::mutex mutex;
  std::map<std::string, std::vector<int>> totals;
  // It tries each replica in turn, where a daemon would forward.
  const auto call = [&](int turn) {
    for (; !is_over; ++turn) {
      const std::string container = absl::StrCat(turn / 3 % kContainers);
      Node& node = *nodes[turn % started];
      Redirect redirect;
      const absl::StatusOr<int> total = node.Increment(container, redirect);
      if (redirect.owner != 0) node.runtime->cluster()->router().InvalidateRoutes(redirect.groups);
      if (redirect.owner != 0) continue;
      ++calls;
      ASSERT_TRUE(IsOk(total.status()));
      const std::lock_guard lock(mutex);
      totals[container].push_back(*total);
    }
  };
  const auto await_calls = [&] {
    for (const int goal = calls + 200; calls < goal && !HasFailure();) std::this_thread::yield();
  };
  {
    std::vector<std::jthread> callers;
    while (callers.size() < 4) callers.emplace_back(call, 5 * callers.size());
    for (const char* name : {"second", "third"}) {
      await_calls();
      nodes[started] = std::make_unique<Node>(url, name);
      ++started;
    }
    for (const int leaver : {0, 1}) {
      await_calls();
      nodes[leaver]->runtime->cluster()->HandOver();
    }
    await_calls();
    is_over = true;
  }
  EXPECT_GT(nodes[0]->runtime->cluster()->shard_manager().counts().handed_over, 0);
  EXPECT_EQ(nodes[2]->runtime->store().shards().OwnedGroups().size(), kContainers);
  for (auto& [container, seen] : totals) {
    std::ranges::sort(seen);
    for (int i = 0; i < std::ssize(seen); ++i) ASSERT_EQ(seen[i], i + 1) << container;
  }
}

TEST(PlacementTest, IsEvenAndMovesOnlyTheShareOfOneThatLeaves) {
  Replicas live;
  for (int id = 1; id <= 4; ++id)
    live.all.push_back({.id = id, .name = absl::StrCat("10.0.0.", id, ":8500")});
  Replicas fewer = live;
  fewer.all[3].is_leaving = true;
  std::map<int64_t, int> shares;
  for (int i = 0; i < 4000; ++i) {
    const std::string group = absl::StrCat("native/tenant-", i);
    const int64_t before = live.PlaceOf(group)->id;
    ++shares[before];
    EXPECT_EQ(fewer.PlaceOf(group)->id == before, before != 4);
  }
  for (int id = 1; id <= 4; ++id) EXPECT_NEAR(shares[id], 1000, 100);
  EXPECT_EQ(Replicas{{fewer.all[3]}}.PlaceOf("native/a"), nullptr);
}

}  // namespace
}  // namespace partita::testing
