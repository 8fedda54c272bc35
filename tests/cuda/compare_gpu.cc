// Compares every CUDA kernel with the CPU's, and times large work beside CUDA's own libraries.
// With no GPU it says "skipped", and exits with 77.

#include <algorithm>
#include <chrono>
#include <iostream>

#include "absl/strings/str_format.h"
#include "tests/cuda/bare_calls.h"
#include "tests/gpu/cases.h"
#include "tests/gpu/heavy_work.h"

namespace partita::testing {
namespace {

constexpr int kSkipped = 77;

gpu::Drivers OpenGpus(bool allows_tf32) {
  gpu::Drivers drivers;
  gpu::PartitaOpenGpus1({.allows_tf32 = allows_tf32,
                         .warn = [](std::string_view text) { std::cerr << text << "\n"; }},
                        drivers);
  return drivers;
}

bool CompareKernels(const std::shared_ptr<gpu::Driver>& driver) {
  Rig rig({.devices = {.gpus = {driver}}, .durability = Durability::kOff, .specialize_after = 1});
  const std::vector<Case> cases = AllCases();
  std::set<std::string> reached;
  size_t agreeing = 0;
  for (const Case& test : cases) {
    const absl::Status status = CompareWithCpu(test, rig, reached);
    if (!status.ok()) std::cout << "FAILED " << test.name << ": " << status.message() << "\n";
    agreeing += status.ok() ? 1 : 0;
  }
  const std::vector<std::string> missed = OpsOtherThan(reached);
  for (const std::string& op : missed) std::cout << "FAILED: no case of " << op << " agrees\n";
  std::cout << agreeing << " of " << cases.size() << " cases agree with the CPU\n";
  return agreeing == cases.size() && missed.empty();
}

// Times our call and the library's alternately, and reports the median of each.
absl::Status Race(std::string_view name, const cuda::Timed& ours, const cuda::Timed& bare,
                  int aim) {
  constexpr int kRounds = 31;
  std::array<std::vector<double>, 2> times;
  for (int round = 0; round < 2 * kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(round % 2 == 0 ? ours() : bare());
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    times[round % 2].push_back(time.count());
  }
  for (std::vector<double>& each : times) std::ranges::sort(each);
  const double our_time = times[0][kRounds / 2];
  const double bare_time = times[1][kRounds / 2];
  absl::PrintF("  %-42s %7.3f ms, bare %7.3f ms: %3.0f%% of its rate (the aim is %d%%)\n", name,
               our_time, bare_time, 100 * bare_time / our_time, aim);
  return absl::OkStatus();
}

absl::Status TimeHeavyWork(bool allows_tf32) {
  ASSIGN_OR_RETURN(const auto drivers, OpenGpus(allows_tf32));
  std::cout << (allows_tf32 ? "With TF32:\n" : "In float32:\n");
  HeavyWork work(drivers[0]);
  constexpr int kCount = 1 << 27;
  const Tensor sample = Sample({kCount});
  const auto* values = sample.data<float>();
  ASSIGN_OR_RETURN(const cuda::Timed product, cuda::BareGemm(8192, values, allows_tf32));
  RETURN_IF_ERROR(Race("product of 8192 x 8192, beside cuBLAS", work.Product(8192), product, 90));
  ASSIGN_OR_RETURN(const cuda::Timed conv,
                   cuda::BareConvolution(128, 56, 256, values, allows_tf32));
  RETURN_IF_ERROR(
      Race("3x3 on 128 x 56 x 56 x 256, beside cuDNN", work.Convolution(128, 56, 256), conv, 90));
  ASSIGN_OR_RETURN(const cuda::Timed copy, cuda::BareCopy(kCount, values));
  return Race("fused ops on 512 MiB, beside a copy", work.Elementwise(kCount), copy, 80);
}

int Main() {
  // A crash in a driver must not lose the lines before it.
  std::cout << std::unitbuf;
  const gpu::Drivers drivers = OpenGpus(/*allows_tf32=*/false);
  if (!drivers.ok()) {
    std::cout << "skipped: " << drivers.status().message() << "\n";
    return kSkipped;
  }
  std::cout << drivers->front()->description() << "\n";
  const bool agrees = CompareKernels(drivers->front());
  absl::Status status = TimeHeavyWork(/*allows_tf32=*/false);
  status.Update(TimeHeavyWork(/*allows_tf32=*/true));
  if (!status.ok()) std::cout << "FAILED: " << status.message() << "\n";
  return agrees && status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace partita::testing

int main() { return partita::testing::Main(); }
