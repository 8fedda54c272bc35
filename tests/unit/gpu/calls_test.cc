// Calls across devices: copies, transactions, memory and faults.

#include <thread>

#include "tests/gpu/rig.h"
#include "tests/simulator/simulated_gpu.h"
#include "tests/support/checks.h"
#include "tests/support/run_op.h"

namespace partita::testing {
namespace {

using enum absl::StatusCode;
using simulator::SimulatedGpu;

const Attrs kFloats = MakeAttrs("dtype", DType::kFloat32);

Expr Op(const char* op, const Exprs& inputs, const Attrs& attrs = {}) {
  return inputs[0].builder().Add(op, inputs, attrs)[0];
}

Tensor Filled(const Shape& shape, float value) {
  const std::vector<float> values(shape.num_elements(), value);
  return Tensor::Of<float>(shape, std::span<const float>(values));
}

// Adds its second argument to a variable, and then fails unless its third is true.
Exprs AddOrFail(GraphBuilder& builder, const Exprs& args) {
  builder.Add("AssignAddVariableOp", Exprs{args[0], args[1]});
  const Expr value = Op("ReadVariableOp", {args[0]}, kFloats);
  builder.Add("Assert", Exprs{args[2], args[2]});
  return {value};
}

// Several launches, with a constant, and with weights that are hoisted.
Exprs Network(GraphBuilder& builder, const Exprs& args) {
  const Expr weights = Op("Tanh", {Op("ReadVariableOp", {args[0]}, kFloats)});
  Expr y = args[1];
  for (int layer = 0; layer < 3; ++layer)
    y = Op("Sin", {Op("Mul", {Op("MatMul", {y, weights}), builder.AddConstant(Sample({}))})});
  return {y};
}

class GpuCallTest : public ::testing::Test {
 protected:
  Runtime::Options Options() const {
    return {.devices = {.cpu_devices = 2, .gpus = {driver, std::make_shared<SimulatedGpu>()}},
            .durability = Durability::kOff,
            .specialize_after = 1};
  }
  std::shared_ptr<const Callable> Pinned(const Tensors& args, const Body& body,
                                         const std::string& device = "/GPU:0") {
    return rig->Compile({{BuildGraph(args, body, device)}});
  }
  void Restart(const Runtime::Options& options) {
    rig.reset();
    rig = std::make_unique<Rig>(options);
  }
  int64_t CopiedBytes() const {
    return rig->gpu().counts().uploaded_bytes + rig->gpu().counts().downloaded_bytes;
  }

  TempFolder data;
  std::shared_ptr<SimulatedGpu> driver = std::make_shared<SimulatedGpu>(64 << 20);
  std::unique_ptr<Rig> rig = std::make_unique<Rig>(Options());
};

TEST_F(GpuCallTest, AFunctionPinnedAcrossDevicesGivesTheSingleDeviceResult) {
  const std::vector<std::string> devices = {"CPU:0", "GPU:0", "CPU:1", "GPU:1", "GPU:0"};
  const auto body = [&](bool is_spread) {
    return [&, is_spread](GraphBuilder& builder, const Exprs& args) -> Exprs {
      Expr y = args[0];
      for (size_t i = 0; i < devices.size(); ++i) {
        builder.SetOrigin({.name = absl::StrCat("stage", i)},
                          is_spread ? "/" + devices[i] : "/CPU:0");
        y = Op("AddV2", {Op("Tanh", {Op("MatMul", {y, args[1]})}), y});
      }
      return {y};
    };
  };
  // Larger than a staging buffer.
  const Tensors args = {Sample({70'000, 8}, DType::kFloat64), Sample({8, 8}, DType::kFloat64)};
  const Tensor expected = rig->Call(*Pinned(args, body(false)), args).value()[0];
  const auto spread = Pinned(args, body(true));
  for (int call = 0; call < 3; ++call)
    EXPECT_TRUE(Equals(rig->Call(*spread, args), expected, 1e-9));
  Trace trace;
  EXPECT_TRUE(Equals(rig->Call(*spread, args, {.trace = &trace}), expected, 1e-9));
  std::vector<std::string> seen;
  for (const Trace::Event& event : trace.events) {
    if (event.op == "MatMul") seen.push_back(event.device.substr(event.device.size() - 5));
  }
  EXPECT_EQ(seen, devices);
}

TEST_F(GpuCallTest, AVariableStaysOnItsGpu) {
  const Tensors args = {rig->NewVariable("v", Filled({10'000}, 1)), Tensor::Scalar(2.0F)};
  const auto scale = Pinned(args, [](GraphBuilder& builder, const Exprs& in) -> Exprs {
    builder.Add("AssignVariableOp",
                Exprs{in[0], Op("Mul", {Op("ReadVariableOp", {in[0]}, kFloats), in[1]})});
    return {};
  });
  for (int call = 0; call < 5; ++call) ASSERT_TRUE(IsOk(rig->Call(*scale, args).status()));
  EXPECT_EQ(CopiedBytes(), 40'000 + 5 * 4);
  EXPECT_TRUE(Equals(rig->ReadVariable("v"), Filled({10'000}, 32)));
}

TEST_F(GpuCallTest, AFailedCallLeavesItsVariablesAndMemoryAsTheyWere) {
  Tensors args = {rig->NewVariable("v", Filled({500}, 0)), Filled({500}, 1), Tensor::Scalar(true)};
  const auto add = Pinned(args, AddOrFail);
  for (int round = 1; round <= 3; ++round) {
    args[2] = Tensor::Scalar(true);
    EXPECT_TRUE(Equals(rig->Call(*add, args), Filled({500}, round)));
    const size_t in_use = rig->gpu().memory().in_use();
    args[2] = Tensor::Scalar(false);
    EXPECT_TRUE(Fails(rig->Call(*add, args), kInvalidArgument, "assertion failed"));
    EXPECT_EQ(rig->gpu().memory().in_use(), in_use);
    EXPECT_TRUE(Equals(rig->ReadVariable("v"), Filled({500}, round)));
  }
}

TEST_F(GpuCallTest, VariablesOnAGpuOutliveARestart) {
  for (const Durability durability : {Durability::kSync, Durability::kPeriodic}) {
    Runtime::Options options = Options();
    options.data_dir = data.path();
    options.durability = durability;
    Restart(options);
    {
      const Tensors args = {rig->NewVariable("v", Filled({900'000}, 0)), Filled({900'000}, 1),
                            Tensor::Scalar(true)};
      const auto add = Pinned(args, AddOrFail);
      for (int call = 0; call < 3; ++call) ASSERT_TRUE(IsOk(rig->Call(*add, args).status()));
    }
    if (durability == Durability::kPeriodic) ASSERT_TRUE(IsOk(rig->runtime().journal().FlushAll()));
    options.devices.gpus.clear();
    Restart(options);
    EXPECT_TRUE(Equals(rig->ReadVariable("v"), Filled({900'000}, 3)));
  }
}

TEST_F(GpuCallTest, ConcurrentCallsOnAllDevicesAreSerializable) {
  constexpr int kCalls = 20;
  const Tensors args = {rig->NewVariable("v", Filled({3000}, 0)), Filled({3000}, 1),
                        Tensor::Scalar(true)};
  const std::array adders = {Pinned(args, AddOrFail), Pinned(args, AddOrFail, "/GPU:1"),
                             Pinned(args, AddOrFail, "/CPU:1")};
  const auto spread = Pinned(args, [](GraphBuilder& builder, const Exprs& in) -> Exprs {
    const Expr value = Op("ReadVariableOp", {in[0]}, kFloats);
    const Expr axis = builder.AddConstant(Tensor::Scalar(0));
    return {Op("Sub", {Op("Max", {value, axis}), Op("Min", {value, axis})})};
  });
  {
    // More than a GPU has sets of streams.
    constexpr int kCallers = 15;
    std::vector<std::jthread> callers;
    callers.reserve(kCallers);
    for (int thread = 0; thread < kCallers; ++thread) {
      callers.emplace_back([&, thread] {
        for (int call = 0; call < kCalls; ++call) {
          if (thread < 3) {
            EXPECT_TRUE(IsOk(rig->Call(*adders[thread], args).status()));
          } else {
            EXPECT_TRUE(Equals(rig->Call(*spread, args), Tensor::Scalar(0.0F)));
          }
        }
      });
    }
  }
  EXPECT_TRUE(Equals(rig->ReadVariable("v"), Filled({3000}, 3 * kCalls)));
}

TEST_F(GpuCallTest, RunningOutOfMemoryFailsThatCallAlone) {
  // The budget runs out first, and then the device itself.
  for (const uint64_t budget : {uint64_t{32} << 20, uint64_t{1} << 40}) {
    Runtime::Options options = Options();
    options.devices.gpu.memory_bytes = budget;
    Restart(options);
    const Tensor handle = rig->NewVariable("v", Tensor::Scalar(0.0F));
    const auto args = [&](int size) { return Tensors{handle, Tensor::Of<int>({1}, {size})}; };
    const auto count = Pinned(args(1), [](GraphBuilder& builder, const Exprs& in) -> Exprs {
      const Expr one = builder.AddConstant(Tensor::Scalar(1.0F));
      builder.Add("AssignAddVariableOp", Exprs{in[0], one});
      builder.SetOrigin({.name = "vast"}, "/GPU:0");
      return {Op("Max", {Op("Fill", {in[1], one}), builder.AddConstant(Tensor::Scalar(0))})};
    });
    // The blocks that each leaves idle must make way for the next.
    for (const int size : {7 << 20, 6 << 20, 5 << 20}) {
      EXPECT_TRUE(Equals(rig->Call(*count, args(size)), Tensor::Scalar(1.0F)));
      EXPECT_TRUE(Fails(rig->Call(*count, args(20 << 20)), kResourceExhausted, "vast"));
    }
    EXPECT_TRUE(Equals(rig->ReadVariable("v"), Tensor::Scalar(3.0F)));
  }
}

TEST_F(GpuCallTest, AFaultInAnyCallOfTheDriverFailsCleanly) {
  const auto train = [](GraphBuilder& builder, const Exprs& in) {
    builder.Add("AssignAddVariableOp", Exprs{in[2], in[1]});
    return Network(builder, in);
  };
  const Tensor x = Filled({8, 8}, 1);
  int failures = 0;
  for (int64_t fault = 0; !driver->is_failure_pending(); ++fault) {
    Restart(Options());
    const Tensors args = {rig->NewVariable("w", Sample({8, 8})), x,
                          rig->NewVariable("count", Filled({8, 8}, 0))};
    const Tensor expected = rig->Call(*Pinned(args, Network, "/CPU:0"), args).value()[0];
    const auto function = Pinned(args, train);
    driver->FailAfter(fault);
    int successes = 0;
    for (int call = 0; call < 7; ++call) {
      const absl::StatusOr<Tensors> results = rig->Call(*function, args);
      ASSERT_TRUE(results.ok() ? Equals(results, expected, 1e-4)
                               : Fails(results, kInternal, "a simulated fault"))
          << "at fault " << fault;
      ++(results.ok() ? successes : failures);
    }
    const bool was_reached = !driver->is_failure_pending();
    if (!was_reached) driver->FailAfter(1 << 30);
    ASSERT_GE(successes, 6);
    ASSERT_TRUE(Equals(rig->ReadVariable("count"), Filled({8, 8}, successes))) << fault;
  }
  EXPECT_GT(failures, 100);
}

TEST_F(GpuCallTest, AStaticPlanIsReplayedAndStillSeesNewWeights) {
  Tensors args = {rig->NewVariable("w", Sample({16, 16})), Sample({4, 16})};
  const auto on_gpu = Pinned(args, Network);
  const auto on_cpu = Pinned(args, Network, "/CPU:0");
  for (int call = 0; call < 16; ++call) {
    if (call == 10) {
      EXPECT_GE(rig->gpu().counts().replays, 5);
      rig->NewVariable("w", Sample({16, 16}, DType::kFloat32, call));
    }
    args[1] = Sample({4, 16}, DType::kFloat32, call);
    const int64_t before = CopiedBytes();
    EXPECT_TRUE(Equals(rig->Call(*on_gpu, args), rig->Call(*on_cpu, args).value()[0], 1e-4));
    if (call > 1 && call != 10) EXPECT_EQ(CopiedBytes() - before, 2 * args[1].byte_size());
  }
}

class GpuLoopTest : public GpuCallTest {
 protected:
  // Adds its last argument to the one before, as often as its first says.
  std::shared_ptr<const Callable> Loop(const Tensors& args) {
    const Graph entry = BuildGraph(
        args,
        [](GraphBuilder& builder, const Exprs& in) -> Exprs {
          return {builder.AddCaller("While", in, {1, 2}, DTypesOf(in))[1]};
        },
        "/GPU:0");
    const Graph condition = BuildGraph(args, [](GraphBuilder& builder, const Exprs& in) -> Exprs {
      return {Op("NotEqual", {in[0], builder.AddConstant(Tensor::Scalar(0))})};
    });
    const Graph body = BuildGraph(args, [](GraphBuilder& builder, const Exprs& in) -> Exprs {
      return {Op("Sub", {in[0], builder.AddConstant(Tensor::Scalar(1))}),
              Op("AddV2", {in[1], in[2]}), in[2]};
    });
    return rig->Compile({{entry, condition, body}});
  }
};

TEST_F(GpuLoopTest, ItsValuesAreCopiedOnce) {
  const Tensors args = {Tensor::Scalar(50), Filled({100}, 0), Filled({100}, 1)};
  const auto loop = Loop(args);
  for (int call = 1; call <= 2; ++call) {
    EXPECT_TRUE(Equals(rig->Call(*loop, args), Filled({100}, 50)));
    EXPECT_EQ(CopiedBytes(), call * 3 * 400);
  }
}

TEST_F(GpuLoopTest, ItStopsAtItsDeadline) {
  const Tensors args = {Tensor::Scalar(-1), Filled({100}, 0), Filled({100}, 1)};
  Cancellation deadline;
  deadline.LimitTo(std::chrono::milliseconds(300));
  EXPECT_EQ(rig->Call(*Loop(args), args, {.cancellation = &deadline}).status().code(),
            kDeadlineExceeded);
  EXPECT_EQ(rig->gpu().memory().in_use(), 0);
}

}  // namespace
}  // namespace partita::testing
