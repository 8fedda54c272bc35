// What a trace holds: structures, captures, control flow, names and devices.

#include "tests/unit/client/daemon_test.h"

namespace partita::client {
namespace {

using FunctionTest = DaemonTest;

TEST_F(FunctionTest, IsRegisteredOnceAndRunRemotely) {
  const Function f([](const Array& x, const Array& y) { return (x * y + 1) / 2 - Op("Sqrt", {x}); },
                   {.name = "f"});
  for (int call = 0; call < 3; ++call)
    EXPECT_TRUE(Is(f(Floats({1, 4}), Floats({3, 5})), Floats({1, 8.5})));
  EXPECT_EQ(f.tracing_count(), 1);
  EXPECT_EQ(FunctionCount(), 1);
  EXPECT_EQ(Describe("f").statistics().calls(), 3);
}

TEST_F(FunctionTest, IsRegisteredAgainIfSomeoneDeletesIt) {
  const Function f([](const Array& x) { return -x; }, {.name = "f"});
  EXPECT_TRUE(Is(f(1.0), -1));
  v1::DeleteFunctionsRequest request;
  request.add_names("f");
  Ask<v1::DeleteFunctionsResponse>("DeleteFunctions", request);
  EXPECT_TRUE(Is(f(2.0), -2));
}

TEST_F(FunctionTest, OutputsMayBeNestedAbsentOrNone) {
  using Named = std::map<std::string, Array>;
  const Function nested([](const Named& in, const std::vector<Array>& more) {
    return std::tuple(Named{{"sum", in.at("a") + more[1]}}, std::optional<Array>(), more.size(),
                      more[0]);
  });
  const auto [named, absent, count, same] = nested({{"a", 1.0}}, {2.0, 3.0});
  EXPECT_TRUE(Is(named.at("sum"), 4));
  EXPECT_FALSE(absent.has_value());
  EXPECT_EQ(count, 2);
  EXPECT_TRUE(Is(same, 2));

  const Variable total(0.0);
  const Function add([&](const Array& x) { total.AssignAdd(x); });
  EXPECT_TRUE(IsOk(add(5.0)));
  EXPECT_TRUE(Is(total, 5));
}

TEST_F(FunctionTest, CapturesBecomeInputs) {
  const Array scale = Floats({2, 3});
  const Variable shift(1.0);
  const Function f([&](const Array& x) { return x * scale + shift + scale + Floats({10, 10}); });
  EXPECT_EQ(f.Trace(Floats({0, 0}))->captures().size(), 2);
  EXPECT_TRUE(Is(f(Floats({1, 1})), Floats({15, 17})));
  shift.Assign(2);
  EXPECT_TRUE(Is(f(Floats({1, 1})), Floats({16, 18})));
}

TEST_F(FunctionTest, ANestedFunctionCapturesItsCallersSymbols) {
  Array latest;
  const Function inner([&](const Array& y) { return y * latest; });
  const Function outer([&](const Array& x) {
    latest = x + 1;
    return inner(x) + inner(latest);
  });
  EXPECT_TRUE(Is(outer(2.0), 15));
  EXPECT_EQ(inner.tracing_count(), 1);
  EXPECT_TRUE(Is(outer(Floats({0, 1})), Floats({1, 6})));
  EXPECT_TRUE(IsInvalid(inner(1.0).status(), "outlived its trace"));
}

TEST_F(FunctionTest, CaptureByValueCopiesAndRefusesState) {
  const Array scale = Floats({2, 3});
  const Variable shift = GetVariable("shift", 1.0);
  const auto cut = [&](const std::function<Array()>& outside, std::set<std::string> allowed) {
    GraphScope graph;
    const Array captured = outside();
    return Function([&](const Array& x) { return x + captured; },
                    {.capture_by_value = true, .allowed_stateful_ops = std::move(allowed)})
        .Trace(Example(DType::kFloat32));
  };
  const absl::StatusOr<ConcreteFunction> pure = cut([&] { return scale * scale; }, {});
  ASSERT_TRUE(IsOk(pure.status()));
  EXPECT_TRUE(pure->captures().empty());
  EXPECT_TRUE(Is(pure->Call({1.0})->array(), Floats({5, 10})));

  EXPECT_TRUE(
      IsInvalid(cut([] { return RandomNormal({2}); }, {}).status(), "RandomStandardNormal"));
  EXPECT_TRUE(
      IsInvalid(cut([&] { return shift.Read(); }, {"ReadVariableOp"}).status(), "VarHandleOp"));
  const auto allowed = cut([&] { return shift.Read(); }, {"VarHandleOp", "ReadVariableOp"});
  ASSERT_TRUE(IsOk(allowed.status()));
  EXPECT_TRUE(allowed->captures().empty());
  shift.Assign(7);
  EXPECT_TRUE(Is(allowed->Call({1.0})->array(), 8));
}

TEST_F(FunctionTest, Branches) {
  const Variable calls(0.0);
  const Function f([&](const Array& x, const Array& y) {
    Cond(x > 0, [&] { calls.AssignAdd(1); }, [] {}).IgnoreError();
    return Cond(
        x > y, [&] { return std::tuple(x * 2, Floats({1}) * x); },
        [&] { return std::tuple(y - calls, Floats({1, 2}) * y); });
  });
  EXPECT_TRUE(Is(std::get<0>(f(3.0, 1.0)), 6));
  EXPECT_TRUE(Is(std::get<0>(f(-3.0, 5.0)), 4));
  EXPECT_TRUE(Is(std::get<1>(f(-3.0, 5.0)), Floats({5, 10})));
  const Function uneven(
      [](const Array& x) { return Cond(x > 0, [&] { return x; }, [] { return Array(1); }); });
  EXPECT_TRUE(IsInvalid(uneven(1.0).status(), "was float32[] and is int32[]"));
}

TEST_F(FunctionTest, ALoopsValuesMayGrow) {
  int64_t size_inside = 0;
  const Function f([&](const Array& x, const Array& limit, const Array& factor) {
    const auto grow = [&](const Array& i, const Array& all) {
      size_inside = all.dim(0);
      return std::tuple(i + 1, Op("ConcatV2", {all, all * factor, 0}));
    };
    return std::get<1>(While([&](const Array& i, const Array& /*all*/) { return i < limit; }, grow,
                             std::tuple(Array(0), x)));
  });
  EXPECT_TRUE(Is(f(Floats({1}), 2, 3.0), Floats({1, 3, 3, 9})));
  EXPECT_TRUE(Is(f(Floats({1}), 0, 3.0), Floats({1})));
  EXPECT_EQ(size_inside, -1);
}

TEST_F(FunctionTest, ShapesAreKnownAsFarAsTheyCanBe) {
  GraphScope graph;
  const Array x = graph.Placeholder({DType::kFloat32, {-1, 3}});
  EXPECT_EQ(MatMul(x, Zeros({3, 5})).spec().ToString(), "float32[?,5]");
  EXPECT_EQ(Sum(x, {0}).spec().ToString(), "float32[3]");
  EXPECT_EQ(Reshape(x, {-1}).spec().ToString(), "float32[?]");
  EXPECT_TRUE(IsInvalid(MatMul(Zeros({2, 4}), Zeros({3, 5})).status(), "MatMul"));
}

TEST_F(FunctionTest, MistakesAreNamed) {
  const auto error = [](const std::function<Array(Array)>& body) {
    return Function(body)(1.0).status();
  };
  EXPECT_TRUE(Fails(error([](const Array& x) { return Op("Absent", {x}); }), StatusCode::kNotFound,
                    "'Absent'"));
  EXPECT_TRUE(IsInvalid(error([](const Array& x) { return Op("Neg", {x}, {{"alpha", 1}}); }),
                        "no attribute 'alpha'"));
  EXPECT_TRUE(IsInvalid(error([](const Array& x) { return x + Cast(x, DType::kInt32); }),
                        "is int32, but must be float32"));
  EXPECT_TRUE(
      IsInvalid(error([](const Array& x) { return Cast(x, DType::kInt32) * 0.5; }), "0.5 is not"));
  EXPECT_TRUE(
      IsInvalid(error([](const Array& x) { return Cast(x, DType::kInt32) / 0; }), "FloorDiv"));
  EXPECT_TRUE(IsInvalid(error([](const Array& x) { return x + Array(); }), "never assigned"));
}

TEST_F(FunctionTest, TheDefaultNameIsAHashOfTheContent) {
  const auto name = [](double factor) {
    return Function([=](const Array& x) { return x * factor; }).Trace(Floats({1}))->name();
  };
  EXPECT_EQ(name(2), name(2));
  EXPECT_NE(name(2), name(3));
}

TEST_F(FunctionTest, NamesAttributesAndDescriptionReachTheDaemon) {
  const Variable weight = GetVariable("weight", 3.0);
  FunctionOptions options{.name = "scale",
                          .description = "Scales.",
                          .input_names = {"value"},
                          .output_names = {"scaled"},
                          .attributes = {{"owner", "ranking"}}};
  const Function scale([&](const Array& x) { return x * weight; }, options);
  ASSERT_TRUE(IsOk(scale.Trace(Example(DType::kFloat32))->Register()));
  const v1::Function function = Describe("scale").function();
  EXPECT_EQ(function.description(), "Scales.");
  EXPECT_EQ(function.inputs(0).name(), "value");
  EXPECT_EQ(function.outputs(0).name(), "scaled");
  EXPECT_EQ(function.attributes().at("owner"), "ranking");
  EXPECT_TRUE(Is(client().Run("scale", {2.0})->at(0), 6));

  const auto other = [](const Array& x) { return x; };
  EXPECT_TRUE(Fails(Function(other, options)(1.0).status(), StatusCode::kAlreadyExists, "'scale'"));
  options.replace = true;
  EXPECT_TRUE(Is(Function(other, options)(1.0), 1));
}

TEST_F(FunctionTest, ItInheritsItsCallersDevice) {
  const Function inner([](const Array& x) { return Op("Exp", {x}); });
  const Function outer(
      [&](const Array& x) {
        const Array negated = -x;
        const DeviceScope device("/device:CPU:0");
        return inner(negated);
      },
      {.name = "outer"});
  EXPECT_TRUE(Is(outer(0.0), 1));
  std::map<std::string, std::string> devices;
  const v1::DescribeFunctionResponse description = Describe("outer", v1::VIEW_NODES);
  for (const v1::GraphListing& graph : description.graphs()) {
    for (const v1::GraphNode& node : graph.nodes()) devices[node.op()] = node.device();
  }
  EXPECT_EQ(devices.at("Neg"), "");
  EXPECT_EQ(devices.at("Exp"), "/device:CPU:0");
}

TEST_F(FunctionTest, ThreadsShareItsTraces) {
  const Variable total(0.0);
  const Function add([&](const Array& x) { total.AssignAdd(x); });
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 10; ++i) EXPECT_TRUE(IsOk(add(1.0)));
      });
    }
  }
  EXPECT_TRUE(Is(total, 40));
  EXPECT_EQ(add.tracing_count(), 1);
}

TEST_F(FunctionTest, ItRunsOpByOpForDebugging) {
  std::vector<float> seen;
  const Variable total(0.0);
  const Function f([&](const Array& x) {
    const auto halve = [&](const Array& y) {
      seen.push_back(y.value().value_or(Tensor::Scalar(-1.0F)).scalar<float>());
      total.AssignAdd(y);
      return std::tuple(y / 2);
    };
    return std::get<0>(While([](const Array& y) { return y > 1; }, halve, std::tuple(x)));
  });
  const Function unchecked([&] { total.Assign(Floats({1, 2})); });
  RunFunctionsOpByOp(true);
  EXPECT_TRUE(Is(f(8.0), 1));
  EXPECT_TRUE(IsInvalid(unchecked(), "cannot take float32[2]"));
  RunFunctionsOpByOp(false);
  EXPECT_EQ(seen, (std::vector<float>{8, 4, 2}));
  EXPECT_EQ(f.tracing_count(), 0);
  EXPECT_TRUE(Is(total, 14));
  Reconnect();
  EXPECT_EQ(FunctionCount(), 0);
}

TEST_F(FunctionTest, OneIsCutOutOfAGraph) {
  const Array matrix = Tensor::Of<float>({2, 2}, {3, 0, 0, 2});
  std::vector<Array> factors;
  Array x;
  Array rebuilt;
  {
    GraphScope graph;
    x = graph.Placeholder({DType::kFloat32, {2, 2}});
    factors = OpOutputs("Svd", {x}).value();
    rebuilt = Op("MatMul", {factors[1] * factors[0], factors[2]}, {{"transpose_b", true}}) + matrix;
  }
  const Array identity = Tensor::Of<float>({2, 2}, {1, 0, 0, 1});
  const absl::StatusOr<ConcreteFunction> tail =
      GraphToFunctionDef(factors, {rebuilt}, {.name = "tail"});
  ASSERT_TRUE(IsOk(tail.status()));
  EXPECT_TRUE(Is(tail->Call({Floats({5, 1}), identity, identity}).value()[0].array(),
                 Tensor::Of<float>({2, 2}, {8, 0, 0, 3})));
  EXPECT_EQ(tail->library().find("Svd"), std::string::npos);

  // Where only some of an op's outputs are inputs, it still gives the others.
  const absl::StatusOr<ConcreteFunction> mixed = GraphToFunctionDef({x, factors[0]}, {rebuilt});
  EXPECT_TRUE(Is(mixed->Call({matrix, Floats({1, 1})}).value()[0].array(),
                 Tensor::Of<float>({2, 2}, {4, 0, 0, 3})));
  EXPECT_TRUE(
      IsInvalid(GraphToFunctionDef({factors[0]}, {rebuilt}).status(), "not among the inputs"));
  EXPECT_TRUE(IsInvalid(GraphToFunctionDef({x, x}, {rebuilt}).status(), "repeats"));
}

}  // namespace
}  // namespace partita::client
