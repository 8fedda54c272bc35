// The compiler, the executor and the plan cache, on functions written as text.

#include <thread>

#include "graph/link/link.h"
#include "server/runtime/function_registry.h"
#include "server/runtime/variables.h"
#include "tests/support/checks.h"
#include "tests/support/graph_text.h"
#include "tests/support/temp_folder.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;

const std::vector<std::string> kIntVariable = {"dtype", "type: DT_INT32"};

class CallTest : public ::testing::Test {
 protected:
  CompiledFunction CompileText(const std::string& text) {
    const FunctionLibrary library = LibraryOf(text);
    return Compile(LinkFunction(*library.at("f"), library, runtime->allocator()).value(), target)
        .value();
  }
  FunctionRegistry::Prepared Prepare(const std::string& text) {
    registry.Register("c", LibraryOf(text), true).value();
    return registry.Prepare("c", "f").value();
  }
  absl::StatusOr<std::vector<Tensor>> Call(const FunctionRegistry::Prepared& prepared,
                                           const std::vector<Tensor>& args) {
    std::vector<Tensor> results;
    RETURN_IF_ERROR(prepared.callable->Call(args, {.cancellation = &never},
                                            [&](std::span<const Tensor> values) {
                                              results.assign(values.begin(), values.end());
                                              return absl::OkStatus();
                                            }));
    return results;
  }
  Tensor NewVariable(std::string_view name, const Tensor& value) {
    Variables(*runtime, resolver, {.cancellation = &never}).Create(name, value, false).value();
    return Tensor::Scalar(resolver.Handle("", name));
  }
  static std::string Steps(const Program& program) {
    std::string names;
    for (const Step& step : program.plans[0]->steps)
      names += step.origin->Path() + (step.bound ? "! " : " ");
    return names;
  }

  TempFolder data;
  std::unique_ptr<Runtime> runtime = Runtime::Create({.devices = {.threads = 2},
                                                      .data_dir = data.path(),
                                                      .durability = Durability::kOff,
                                                      .specialize_after = 2})
                                         .value();
  FunctionRegistry registry{*runtime};
  Resolver resolver = registry.ResolverFor("c");
  Target target{.devices = runtime->devices().default_devices(), .resolver = &resolver};
  Cancellation never;
};

TEST_F(CallTest, InlinesFoldsAndSpecialises) {
  const CompiledFunction compiled = CompileText(
      FunctionText("g", {"x"},
                   {NodeText("size = Size(x)"), NodeText("scaled = Mul(x, size:output:0)")},
                   {"scaled:z:0"}) +
      FunctionText("f", {"x"},
                   {ConstText("two", 2), NodeText("four = Square(two:output:0)"),
                    NodeText("call = g(x)"), NodeText("same = Identity(call:out0:0)"),
                    NodeText("sum = AddV2(same:output:0, four:y:0)")},
                   {"sum:z:0"}));
  EXPECT_EQ(Steps(compiled.program), "call/size call/scaled sum ");
  EXPECT_EQ(Steps(*Specialize(compiled, {{5}}, {}, target, false)), "sum! ");
  target.disabled_passes.insert("fuse");
  EXPECT_EQ(Steps(*Specialize(compiled, {{5}}, {}, target, false)), "call/scaled! sum! ");
}

TEST_F(CallTest, GathersRowsFromAVariableUnlessAWriteComesBetween) {
  const auto first_op = [&](const std::string& between) {
    const CompiledFunction compiled = CompileText(
        FunctionText("f", {"var", "x"},
                     {NodeText("read = ReadVariableOp(var)", kIntVariable), between,
                      NodeText("rows = Gather(read:value:0, x)",
                               {"Tparams", "type: DT_INT32", "Tindices", "type: DT_INT32"})},
                     {"rows:output:0"}));
    return compiled.entry().nodes[0].def().name;
  };
  EXPECT_EQ(first_op(""), "ResourceGather");
  EXPECT_EQ(first_op(NodeText("set = AssignVariableOp(var, x)", kIntVariable)), "ReadVariableOp");
}

TEST_F(CallTest, CallsThatDoubleAtEveryLevelDoNotBlowUp) {
  std::string text = FunctionText("g0", {"x"}, {NodeText("y = Neg(x)")}, {"y:y:0"});
  for (int level = 1; level <= 30; ++level) {
    const std::string callee = absl::StrCat("g", level - 1);
    text +=
        FunctionText(level == 30 ? "f" : absl::StrCat("g", level), {"x"},
                     {NodeText("a = " + callee + "(x)"), NodeText("b = " + callee + "(a:out0:0)")},
                     {"b:out0:0"});
  }
  size_t steps = 0;
  for (const auto& plan : CompileText(text).program.plans) steps += plan->steps.size();
  EXPECT_LT(steps, 200'000);
}

TEST_F(CallTest, FindsWhatNestedFunctionsReadAndWrite) {
  const std::vector<std::string> branches = {
      "Tcond",       "type: DT_INT32",    "Tin",         "list { type: [DT_RESOURCE, DT_INT32] }",
      "Tout",        "list {}",           "then_branch", "func { name: 'g' }",
      "else_branch", "func { name: 'g' }"};
  const AccessSet access_set =
      CompileText(
          FunctionText("g", {"var", "x"},
                       {NodeText("add = AssignAddVariableOp(var, x)", kIntVariable)}, {}) +
          FunctionText("f", {"var_read", "var_written", "var_unused"},
                       {NodeText("read = ReadVariableOp(var_read)", kIntVariable),
                        NodeText("if = If(read:value:0, var_written, read:value:0)", branches)},
                       {}))
          .access_set;
  ASSERT_EQ(access_set.uses.size(), 2);
  EXPECT_TRUE(access_set.writes);
  EXPECT_EQ(std::pair(access_set.uses[0].argument, access_set.uses[0].writes), std::pair(0, false));
  EXPECT_EQ(std::pair(access_set.uses[1].argument, access_set.uses[1].writes), std::pair(1, true));
}

TEST_F(CallTest, WorksInPlaceOnlyOnWhatNothingElseSees) {
  const auto f = Prepare(FunctionText(
      "f", {"x"},
      {NodeText("a = Neg(x)"), NodeText("b = Square(a:y:0)"), NodeText("c = Sub(b:y:0, b:y:0)")},
      {"c:z:0", "a:y:0", "a:y:0", "x"}));
  const Tensor x = Tensor::Of<int>({2}, {3, 4});
  for (int run = 0; run < 4; ++run) {
    const std::vector<Tensor> results = Call(f, {x}).value();
    EXPECT_TRUE(Equals(results[0], Tensor::Of<int>({2}, {0, 0})));
    EXPECT_TRUE(Equals(results[1], Tensor::Of<int>({2}, {-3, -4})));
    EXPECT_TRUE(Equals(results[2], results[1]));
    EXPECT_TRUE(Equals(results[3], Tensor::Of<int>({2}, {3, 4})));
  }
}

TEST_F(CallTest, SpecialisesOnlyShapesThatRecur) {
  const auto f = Prepare(FunctionText("f", {"x"}, {NodeText("n = Size(x)")}, {"n:output:0"}));
  const auto call = [&](int size) {
    EXPECT_TRUE(Equals(Call(f, {*Tensor::Zeros(runtime->allocator(), DType::kInt32, {size})}),
                       Tensor::Scalar(size)));
  };
  for (int i = 0; i < 1000; ++i) call(i % 200);
  EXPECT_EQ(f.callable->usage().specialization_count, 0);
  for (int i = 0; i < 20; ++i) call(i % 2);
  EXPECT_EQ(f.callable->usage().specialization_count, 2);
}

TEST_F(CallTest, AnAssignmentThroughAnAliasMayChangeTheShapeThatIsRead) {
  const auto f = Prepare(FunctionText(
      "f", {"var_a", "var_b", "x"},
      {NodeText("set = AssignVariableOp(var_a, x)", kIntVariable),
       NodeText("read = ReadVariableOp(var_b, ^set)", kIntVariable),
       NodeText("n = Size(read:value:0)"), ConstText("zero", 0),
       NodeText("reset = AssignVariableOp(var_a, zero:output:0, ^read)", kIntVariable)},
      {"n:output:0"}));
  const Tensor handle = NewVariable("v", Tensor::Scalar(0));
  for (int run = 0; run < 5; ++run)
    EXPECT_TRUE(
        Equals(Call(f, {handle, handle, Tensor::Of<int>({3}, {1, 2, 3})}), Tensor::Scalar(3)));
}

TEST_F(CallTest, ConcurrentCallsShareOneCallable) {
  const auto f = Prepare(FunctionText("f", {"var", "x"},
                                      {NodeText("add = AssignAddVariableOp(var, x)", kIntVariable),
                                       NodeText("read = ReadVariableOp(var, ^add)", kIntVariable)},
                                      {"read:value:0"}));
  const Tensor handle = NewVariable("v", Tensor::Scalar(0));
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        for (int i = 0; i < 250; ++i)
          EXPECT_TRUE(IsOk(Call(f, {handle, Tensor::Scalar(1)}).status()));
      });
    }
  }
  EXPECT_TRUE(Equals(Call(f, {handle, Tensor::Scalar(0)}), Tensor::Scalar(1000)));
}

TEST_F(CallTest, EndlessRecursionIsAnError) {
  const auto f = Prepare(FunctionText("f", {"x"}, {NodeText("again = f(x)")}, {"again:out0:0"}));
  EXPECT_TRUE(Fails(Call(f, {Tensor::Scalar(1)}), kResourceExhausted, "in function 'f'"));
}

TEST_F(CallTest, APreparedFunctionOutlivesItsReplacement) {
  const auto old = Prepare(FunctionText("f", {"x"}, {NodeText("y = Neg(x)")}, {"y:y:0"}));
  const auto replacement =
      Prepare(FunctionText("f", {"x"}, {NodeText("y = Square(x)")}, {"y:y:0"}));
  EXPECT_TRUE(Equals(Call(old, {Tensor::Scalar(3)}), Tensor::Scalar(-3)));
  EXPECT_TRUE(Equals(Call(replacement, {Tensor::Scalar(3)}), Tensor::Scalar(9)));
}

}  // namespace
}  // namespace partita::testing
