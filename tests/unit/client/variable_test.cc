#include "tests/unit/client/daemon_test.h"

namespace partita::client {
namespace {

using VariableTest = DaemonTest;

// Makes its slot when it first sees the variable.
struct Momentum {
  void Apply(const Variable& variable, const Array& gradient) {
    if (!velocity) velocity.emplace(ZerosLike(variable));
    velocity->Assign(*velocity * 0.5 + gradient);
    variable.AssignSub(*velocity);
  }

  std::optional<Variable> velocity;
};

Array Dense(const Array& x, int units) {
  return MatMul(x, GetVariable("weights", Zeros({x.dim(-1), units}) + 1));
}

TEST_F(VariableTest, AccessesKeepTheirOrder) {
  const Variable v(1.0);
  const Function f([&] {
    const Array before = v;
    v.Assign(10);
    const Array between = v;
    v.AssignAdd(before);
    return std::tuple(before, between, v.Read());
  });
  const auto [before, between, after] = f();
  EXPECT_TRUE(Is(before, 1));
  EXPECT_TRUE(Is(between, 10));
  EXPECT_TRUE(Is(after, 11));
}

TEST_F(VariableTest, OneMadeInATraceIsInitialisedOnceFromTheFirstArguments) {
  std::optional<Variable> first;
  std::optional<Variable> second;
  const Function f([&](const Array& x) {
    if (!first) first.emplace(x * 10);
    if (!second) second.emplace(*first + 1);
    second->AssignAdd(x);
    return std::tuple(first->Read(), second->Read());
  });
  EXPECT_TRUE(Is(std::get<1>(f(2.0)), 23));
  const auto [same, more] = f(3.0);
  EXPECT_TRUE(Is(same, 20));
  EXPECT_TRUE(Is(more, 26));
  EXPECT_EQ(f.tracing_count(), 1);
}

TEST_F(VariableTest, TheyAreLiftedOutOfNestedFunctionsBranchesAndLoops) {
  std::map<std::string, Variable> made;
  const auto lazy = [&](const std::string& key, const Array& start) {
    if (!made.contains(key)) made.emplace(key, Variable(start));
    return made.at(key).Read();
  };
  const Function inner([&](const Array& y) { return lazy("inner", y); });
  const Function outer([&](const Array& x) {
    const Array chosen =
        Cond(x > 5, [&] { return lazy("branch", x * 2); }, [&] { return inner(x + 1); });
    const auto step = [&](const Array& sum) { return std::tuple(sum + lazy("loop", sum)); };
    return std::get<0>(While([](const Array& sum) { return sum < 9; }, step, std::tuple(chosen)));
  });
  EXPECT_TRUE(Is(outer(1.0), 10));
  EXPECT_TRUE(Is(made.at("inner"), 2));
  EXPECT_TRUE(Is(made.at("branch"), 2));
  EXPECT_TRUE(Is(outer(7.0), 10));
}

TEST_F(VariableTest, EachOptimizerMakesItsOwnSlots) {
  const Variable weight(0.0);
  const Function step([&](const std::shared_ptr<Momentum>& optimizer, const Array& gradient) {
    optimizer->Apply(weight, gradient);
    return weight.Read();
  });
  const auto first = std::make_shared<Momentum>();
  auto second = std::make_shared<Momentum>();
  EXPECT_TRUE(Is(step(first, 2.0), -2));
  EXPECT_TRUE(Is(step(second, 2.0), -4));
  EXPECT_TRUE(Is(step(first, 2.0), -7));
  EXPECT_EQ(step.tracing_count(), 2);
  EXPECT_EQ(VariableNames().size(), 3);
  second.reset();
  EXPECT_TRUE(Is(step(first, 0.0), -8.5));
  EXPECT_EQ(VariableNames().size(), 2);
}

TEST_F(VariableTest, AFreshOneOnEveryCallIsRefusedWithItsPlace) {
  const Function inner([](const Array& x) { return Variable(x).Read(); });
  const std::string place = absl::StrCat("variable_test.cc:", __LINE__ - 1);
  EXPECT_TRUE(IsInvalid(inner(1.0).status(), place));
  EXPECT_TRUE(IsInvalid(inner(1.0).status(), "GetVariable"));
  const Function outer([](const Array& x) {
    std::optional<Variable> lazy;
    return Function([&] { return (lazy ? *lazy : lazy.emplace(1.0)).Read(); })() + x;
  });
  EXPECT_TRUE(IsInvalid(outer(1.0).status(), "on every call"));
  EXPECT_TRUE(VariableNames().empty());
}

TEST_F(VariableTest, ScopesLetALayerBeUsedTwice) {
  const Function layer([](const Array& x) { return Dense(x, 3); });
  const Function model([&](Array x) {
    for (const char* name : {"first", "second", "second"}) {
      const VariableScope scope(name);
      x = layer(x);
    }
    return Sum(x);
  });
  const VariableScope outer("model");
  EXPECT_TRUE(Is(model(Zeros({1, 2}) + 1), 54));
  EXPECT_EQ(VariableNames(),
            (std::set<std::string>{"model/first/weights", "model/second/weights"}));
  const Function clash([](const Array& x) { return Dense(Dense(x, 3), 3); });
  EXPECT_TRUE(IsInvalid(clash(Zeros({1, 2})).status(), "VariableScope"));
  // The trace that failed never gave it a value.
  EXPECT_TRUE(Is(Sum(layer(Zeros({1, 2}) + 1)), 6));
}

TEST_F(VariableTest, OnlyANamedOneOutlivesItsClient) {
  const Variable unnamed(1.0);
  GetVariable("count", 1.0).AssignAdd(4);
  Reconnect();
  EXPECT_EQ(VariableNames(), std::set<std::string>{"count"});
  EXPECT_TRUE(IsInvalid(GetVariable("count", Floats({1, 2})).status(), "is float32[]"));
  EXPECT_TRUE(Is(GetVariable("count", 1.0), 5));
  EXPECT_TRUE(Fails(unnamed.Read().status(), StatusCode::kFailedPrecondition, "outlived"));
}

TEST_F(VariableTest, ThoseOfAKilledClientGoAfterADay) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::seconds(1);
  const int64_t long_ago = now - 25 * 3600;
  const auto owner = [](char digit) { return "unnamed_" + std::string(16, digit); };
  const auto leave = [&](const std::string& name, int64_t value) {
    GetVariable(name, Tensor::Scalar(value));
    return name;
  };
  leave(absl::StrCat(owner('a'), "_", long_ago, "_0"), 0);
  leave(absl::StrCat(owner('b'), "_", long_ago, "_0"), 0);
  leave(owner('b'), long_ago);
  const std::set<std::string> alive = {
      leave(absl::StrCat(owner('c'), "_", long_ago, "_0"), 0), leave(owner('c'), now),
      leave(absl::StrCat(owner('d'), "_", long_ago, "_0"), 0),
      leave(absl::StrCat(owner('d'), "_", now, "_1"), 0), leave("unnamed_by_a_user", 0)};
  const Variable first(1.0);
  Reconnect();
  EXPECT_EQ(VariableNames(), alive);
}

TEST_F(VariableTest, AScopeChoosesAmongClients) {
  const Client other(address(), {.container = "other"});
  const Variable there = GetVariable("there", 1.0);
  const ClientScope scope(client());
  const Variable here = GetVariable("here", 2.0);
  EXPECT_EQ(VariableNames(), std::set<std::string>{"here"});
  EXPECT_TRUE(Is(there + here, 3));
  EXPECT_TRUE(IsInvalid(Function([&] { return there + here; })().status(), "two clients"));
}

TEST_F(VariableTest, AWrappedFunctionOwnsItsVariables) {
  int traces = 0;
  const auto body = [&](const std::vector<Array>& args) {
    ++traces;
    const Variable total(args[0] * 100);
    total.AssignAdd(args[0]);
    return Nest(total.Read());
  };
  {
    const WrappedFunction one = WrapFunction(body, {DType::kFloat32}).value();
    const WrappedFunction other = WrapFunction(body, {DType::kFloat32}).value();
    EXPECT_TRUE(Is(one.function.Call({1.0})->array(), 101));
    EXPECT_TRUE(Is(one.function.Call({2.0})->array(), 103));
    EXPECT_TRUE(Is(other.function.Call({2.0})->array(), 202));
    EXPECT_EQ(traces, 2);
    ASSERT_EQ(one.resources.size(), 1);
    EXPECT_TRUE(Is(Variable::From(one.resources[0]), 103));
  }
  EXPECT_TRUE(VariableNames().empty());
}

}  // namespace
}  // namespace partita::client
