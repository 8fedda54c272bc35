// The GPU's kernels, compiled for the host, beside the CPU's.

#include <fstream>

#include "kernels/gpu/all_kernels.h"
#include "kernels/gpu/formulas.h"
#include "kernels/gpu/source.h"
#include "kernels/ops/all_ops.h"
#include "tests/gpu/cases.h"
#include "tests/gpu/heavy_work.h"
#include "tests/simulator/simulated_gpu.h"
#include "tests/support/checks.h"

namespace partita::testing {
namespace {

using simulator::SimulatedGpu;

TEST(GpuKernelsTest, EachGivesWhatTheCpuDoes) {
  Rig rig({.devices = {.gpus = {std::make_shared<SimulatedGpu>()}},
           .durability = Durability::kOff,
           .specialize_after = 1});
  std::set<std::string> reached;
  for (const Case& test : AllCases())
    EXPECT_TRUE(IsOk(CompareWithCpu(test, rig, reached))) << test.name;
  EXPECT_EQ(OpsOtherThan(reached), std::vector<std::string>());
}

TEST(GpuKernelsTest, TheWorkThatIsTimedCopiesNothingAndIsDoneAnew) {
  const auto driver = std::make_shared<SimulatedGpu>();
  HeavyWork work(driver);
  const auto check = [&](const HeavyWork::Call& call, const Shape& result) {
    ASSERT_TRUE(IsOk(call()));
    const gpu::Gpu::Counts& counts = work.rig().gpu().counts();
    const int64_t copied = counts.uploaded_bytes + counts.downloaded_bytes;
    ASSERT_TRUE(IsOk(call()));
    EXPECT_EQ(counts.uploaded_bytes + counts.downloaded_bytes, copied);
    driver->FailAfter(0);
    EXPECT_FALSE(call().ok());
    EXPECT_EQ(work.rig().ReadVariable("result").shape(), result);
  };
  check(work.Product(8), {8, 8});
  check(work.Convolution(2, 5, 4), {2, 5, 5, 4});
  check(work.Elementwise(100), {100});
}

TEST(GpuKernelsTest, EachThatMayBeFusedHasAFormula) {
  std::set<std::string_view> written;
  for (const gpu::Formula& formula : gpu::Formulas())
    written.insert(formula.ops.begin(), formula.ops.end());
  for (const auto& [op, kernel] : gpu::GpuKernels::Get().all())
    EXPECT_TRUE(written.contains(op) || !GetOpDef(op).Is(kElementwise)) << op;
}

TEST(GpuKernelsTest, AreCompiledOnceUnlessTheirFileIsDamaged) {
  const TempFolder folder;
  SimulatedGpu driver;
  const std::string source = std::get<gpu::KernelCall>(gpu::KernelThunk(1, "").call()).source;
  const auto compilations_after_restart = [&] {
    gpu::KernelCache cache(driver, folder.path());
    EXPECT_TRUE(IsOk(cache.Load(source).status()));
    EXPECT_TRUE(IsOk(cache.Load(source).status()));
    return driver.compilations();
  };
  EXPECT_EQ(compilations_after_restart(), 1);
  EXPECT_EQ(compilations_after_restart(), 1);
  const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path());
  std::ofstream(file, std::ios::app) << "x";
  EXPECT_EQ(compilations_after_restart(), 2);
  std::filesystem::resize_file(file, 100);
  EXPECT_EQ(compilations_after_restart(), 3);
  EXPECT_EQ(compilations_after_restart(), 3);
}

}  // namespace
}  // namespace partita::testing
