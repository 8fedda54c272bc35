// Times our GEMM against oneDNN, for the thresholds in kernels/cpu/gemm/backend_choice.cc.
//
//   ./dev build gemm_bench && build/tests/gemm_bench --benchmark_min_time=25x
//
// Each row gives the best time of each contender in microseconds. They take turns, so that a change
// in the machine's speed affects them alike. The label is the one that the kernels choose.

#include "kernels/cpu/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "kernels/cpu/common/threads.h"
#include "kernels/cpu/gemm/backend_choice.h"
#include "kernels/cpu/nn/conv_direct.h"
#include "kernels/cpu/nn/conv_onednn.h"
#include "kernels/framework/attr_value.h"
#include "kernels/ops/all_ops.h"
#include "server/device/thread_pool.h"

namespace partita {
namespace {

using Contenders = std::map<std::string, std::function<void()>>;

double MicrosecondsPerRun(const std::function<void()>& run, int runs) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < runs; ++i) run();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / runs;
}

void Race(benchmark::State& state, const Contenders& contenders) {
  constexpr double kTurnMicroseconds = 200;
  std::map<std::string, double> best;
  for (const auto& [name, run] : contenders) best[name] = MicrosecondsPerRun(run, 1);
  while (state.KeepRunning()) {
    for (const auto& [name, run] : contenders) {
      const int runs = 1 + static_cast<int>(kTurnMicroseconds / best[name]);
      best[name] = std::min(best[name], MicrosecondsPerRun(run, runs));
    }
  }
  for (const auto& [name, time] : best) state.counters[name] = time;
}

Tensor Ones(const Shape& shape) {
  Tensor tensor = Tensor::Allocate(HostAllocator::Default(), DType::kFloat32, shape).value();
  std::ranges::fill(tensor.mutable_values<float>(), 1.0F);
  return tensor;
}

// Runs kernels as a call does, on so many threads.
struct Machine {
  explicit Machine(int threads) : pool(threads) { SetCpuThreadCount(threads); }

  ThreadPool pool;
  ThreadPool::CallScope call{pool};
  KernelEnv env{.allocator = &HostAllocator::Default(), .runner = &pool};
};

void RaceGemms(benchmark::State& state, int threads, const GemmShape& shape) {
  Machine machine(threads);
  const Tensor a = Ones({shape.rows, shape.depth});
  const Tensor b = Ones({shape.depth, shape.columns});
  Tensor c = Ones({shape.rows, shape.columns});
  const BlockedGemm ours =
      BlockedGemm::ForMatrices(DType::kFloat32, DenseContraction(shape)).value();
  Contenders contenders;
  contenders["ours"] = [&] { ours.Run(machine.pool, a.data(), b.data(), c.mutable_data()); };
  const std::optional<DnnGemm> onednn = DnnGemm::Create(shape);
  if (onednn) {
    contenders["onednn"] = [&] {
      ABSL_CHECK_OK(onednn->Run(machine.env, a.data(), b.data(), c.mutable_data()));
    };
  }
  Race(state, contenders);
  state.SetLabel(PrefersOneDnn(DType::kFloat32, shape) ? "onednn" : "ours");
}

// Square images and filters, with a stride of one and SAME padding.
struct ConvSizes {
  int64_t batch;
  int64_t side;
  int64_t taps;
  int64_t inputs;
  int64_t outputs;
};

struct ConvOp {
  const char* name;
  ConvResult result;
};

void RaceConvs(benchmark::State& state, int threads, const ConvOp& op, const ConvSizes& sizes) {
  Machine machine(threads);
  const auto [batch, side, taps, inputs, outputs] = sizes;
  const Tensor input = Ones({batch, side, side, inputs});
  const Tensor filter = Ones({taps, taps, inputs, outputs});
  const Tensor output = Ones({batch, side, side, outputs});
  std::vector tensors = {&input, &filter};
  if (op.result != ConvResult::kOutput) tensors.push_back(&output);
  Attrs attrs;
  attrs.Set("T", DType::kFloat32);
  attrs.Set("strides", std::vector<int64_t>(4, 1));
  attrs.Set("padding", std::string("SAME"));
  const Operation operation = Operation::Create(AllOps().Get(op.name), attrs).value();
  const ConvGeometry conv = ConvGeometryOf(OpContext(operation, tensors), op.result).value();
  Tensor result = Ones(op.result == ConvResult::kOutput  ? output.shape()
                       : op.result == ConvResult::kInput ? input.shape()
                                                         : filter.shape());
  KernelContext context(machine.env, operation, tensors, /*donated=*/0, &result);

  Contenders contenders;
  const auto add = [&](const char* name, const std::optional<Kernel>& kernel) {
    if (kernel) contenders[name] = [&context, run = *kernel] { ABSL_CHECK_OK(run(context)); };
  };
  if (taps > 1) add("direct", MakeDirectConv(DType::kFloat32, conv, op.result).value());
  using enum DnnConv::FilterLayout;
  add("onednn", MakeDnnConv(conv, op.result, taps == 1 ? kPlain : kPacked));

  // This is what the compiler would make, less the copy that pads the images and with a filter that
  // is not prepacked. For a 1x1 filter it is the plain GEMM.
  const ConvAsContraction form = ConvAsContraction::Of(conv, op.result).value();
  const BlockedGemm gemm(form.contraction, /*is_prepacked=*/false);
  const Tensor padded = Ones({batch, side + taps, side + taps, std::max(inputs, outputs)});
  contenders["lowered"] = [&] {
    gemm.Run(machine.pool, padded.data(), tensors[form.b]->data(), result.mutable_data());
  };
  Race(state, contenders);
  const auto [preferred, fallback] = ChooseConvMethod(DType::kFloat32, conv, op.result);
  state.SetLabel(absl::StrCat(preferred == fallback ? "ours" : "onednn",
                              ShouldLowerConv(form, op.result) ? ", lowered if compiled" : ""));
}

void RegisterGemms(int threads) {
  // Rows, depth and columns.
  const std::vector<std::array<int64_t, 3>> grid = {
      {16, 16, 16},     {32, 32, 32},       {64, 64, 64},     {128, 128, 128},  {256, 256, 256},
      {512, 512, 512},  {1024, 1024, 1024}, {1, 1024, 1024},  {2, 1024, 1024},  {4, 1024, 1024},
      {8, 256, 256},    {8, 1024, 1024},    {16, 256, 256},   {16, 1024, 1024}, {32, 256, 256},
      {32, 1024, 1024}, {64, 1024, 1024},   {128, 768, 3072}, {128, 3072, 768}, {128, 64, 128},
      {1024, 1024, 1},  {1024, 1024, 4},    {1024, 1024, 16}, {1024, 1024, 64}, {4096, 64, 64},
      {1024, 16, 1024}, {64, 4096, 64},     {100, 784, 100},  {500, 500, 500},  {4, 4096, 4096},
      {16, 4096, 4096}, {32, 4096, 4096}};
  for (const auto& [rows, depth, columns] : grid) {
    for (const std::string layout : {"NN", "NT", "TN", "TT"}) {
      const GemmShape shape{.rows = rows,
                            .depth = depth,
                            .columns = columns,
                            .transpose_a = layout[0] == 'T',
                            .transpose_b = layout[1] == 'T'};
      benchmark::RegisterBenchmark(
          absl::StrCat("Gemm/", rows, "x", depth, "x", columns, "/", layout, "/threads:", threads),
          RaceGemms, threads, shape);
    }
  }
}

void RegisterConvs(int threads) {
  const std::vector<ConvSizes> grid = {
      {1, 8, 3, 4, 4},     {1, 8, 3, 8, 8},     {1, 8, 3, 16, 16},     {1, 16, 3, 8, 8},
      {1, 8, 3, 32, 32},   {1, 16, 3, 16, 16},  {1, 28, 3, 2, 16},     {1, 56, 3, 64, 64},
      {1, 7, 3, 256, 256}, {8, 32, 3, 3, 32},   {8, 32, 3, 32, 2},     {1, 14, 1, 64, 64},
      {1, 56, 1, 64, 64},  {1, 56, 1, 64, 256}, {1, 14, 1, 1024, 256}, {1, 7, 1, 512, 2048}};
  for (const ConvSizes& sizes : grid) {
    for (const ConvOp op : {ConvOp{"Conv2D", ConvResult::kOutput},
                            ConvOp{"Conv2DBackpropInputV2", ConvResult::kInput},
                            ConvOp{"Conv2DBackpropFilterV2", ConvResult::kFilter}}) {
      // The gradients of a 1x1 convolution are GEMMs like any other.
      if (sizes.taps == 1 && op.result != ConvResult::kOutput) continue;
      benchmark::RegisterBenchmark(
          absl::StrCat(op.name, "/", sizes.batch, "x", sizes.side, "x", sizes.side, "x",
                       sizes.inputs, "/", sizes.taps, "x", sizes.taps, "x", sizes.outputs,
                       "/threads:", threads),
          RaceConvs, threads, op, sizes);
    }
  }
}

}  // namespace
}  // namespace partita

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  for (const int threads : {1, std::max(2, cores)}) {
    partita::RegisterGemms(threads);
    partita::RegisterConvs(threads);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}
