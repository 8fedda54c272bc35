#include "tests/unit/client/daemon_test.h"

namespace partita::client {
namespace {

using ResourceTest = DaemonTest;
using Made = absl::StatusOr<std::shared_ptr<Resource>>;

struct Counter final : Resource {
  explicit Counter(std::string name) : name(std::move(name)) {}

  static Made Create(const std::string& name) {
    return CreateResource({.type = "Counter", .name = name}, [](const ResourceRequest& request) {
      return std::make_shared<Counter>(request.name);
    });
  }

  std::string name;
};

ResourceCreator Appending(const std::string& suffix) {
  return [suffix](const ResourceMaker& next, ResourceRequest request) {
    request.name += suffix;
    return next(std::move(request));
  };
}

std::string NameOf(const Made& counter) { return dynamic_cast<Counter&>(*counter.value()).name; }

TEST_F(ResourceTest, ATableIsFilledOnceAndCaptured) {
  std::shared_ptr<Table> table;
  const Function find([&](const Array& key) {
    if (table == nullptr)
      table = Table::Create(Tensor::Of<std::string>({2}, {"a", "b"}), Floats({1, 2})).value();
    return table->Find(key, -1.0);
  });
  EXPECT_TRUE(Is(find("b"), 2));
  EXPECT_TRUE(Is(find("c"), -1));
  EXPECT_TRUE(IsOk(table->Insert("c", 3.0).status()));
  EXPECT_TRUE(Is(find("c"), 3));
}

TEST_F(ResourceTest, NestedTrackersBothSeeAnInnerResource) {
  const Variable before(0.0);
  const ResourceTracker outer;
  const Variable first(1.0);
  Made counter;
  {
    const ResourceTracker inner;
    counter = Counter::Create("c");
    const std::shared_ptr<Resource> table = Table::Create(Ints({1}), Floats({1})).value();
    EXPECT_EQ(inner.resources(), (std::vector{*counter, table}));
  }
  ASSERT_EQ(outer.resources().size(), 3);
  EXPECT_EQ(outer.resources()[0], first.resource());
  EXPECT_EQ(outer.resources()[1], *counter);
}

TEST_F(ResourceTest, CreatorsChainInnermostFirstForTheirOwnTypes) {
  const ResourceCreatorScope outer({"Counter", "Variable"}, Appending("+outer"));
  {
    const ResourceCreatorScope inner({"Counter"}, Appending("+inner"));
    EXPECT_EQ(NameOf(Counter::Create("c")), "c+inner+outer");
    EXPECT_EQ(GetVariable("v", 1.0).name(), "v+outer");
    EXPECT_TRUE(IsOk(Table::Create(Ints({1}), Floats({1}), "t").status()));
  }
  EXPECT_EQ(NameOf(Counter::Create("c")), "c+outer");
  EXPECT_EQ(VariableNames(), (std::set<std::string>{"t", "v+outer"}));
}

TEST_F(ResourceTest, ACreatorMayChangeReplaceOrRefuse) {
  const Variable shared(5.0);
  const auto with = [](const ResourceCreator& creator) {
    const ResourceCreatorScope scope({"Variable"}, creator);
    return Variable(1.0);
  };
  EXPECT_TRUE(Is(with([](const ResourceMaker& next, ResourceRequest request) {
                   request.arguments = request.arguments.array() * 3;
                   return next(std::move(request));
                 }),
                 3));
  EXPECT_TRUE(Is(with([&](const auto&, const auto&) { return shared.resource(); }), 5));
  EXPECT_TRUE(
      IsInvalid(with([](const auto&, const auto&) { return Counter::Create("c"); }).status(),
                "not a variable"));
  EXPECT_TRUE(IsInvalid(
      with([](const auto&, const auto&) { return absl::InvalidArgumentError("no"); }).status(),
      "no"));
}

TEST_F(ResourceTest, ClosingOutOfOrderIsReported) {
  ResourceCreatorScope outer({"Counter", "Table"}, Appending("+outer"));
  ResourceCreatorScope inner({"Counter"}, Appending("+inner"));
  EXPECT_TRUE(Fails(outer.Close(), StatusCode::kFailedPrecondition,
                    "Counter, Table was closed out of order"));
  EXPECT_EQ(NameOf(Counter::Create("c")), "c+inner");
  EXPECT_TRUE(IsOk(inner.Close()));
}

}  // namespace
}  // namespace partita::client
