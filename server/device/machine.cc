#include "server/device/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensor/parallel.h"

namespace partita {
namespace {

namespace fs = std::filesystem;

// Reads the word at `position` as a number. "max" or a missing word gives 0, which means no limit.
int64_t ReadNumber(const fs::path& path, int position = 0) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= position; ++i) {
    if (!(file >> word)) return 0;
  }
  int64_t number = 0;
  return absl::SimpleAtoi(word, &number) ? number : 0;
}

void ApplyQuota(int64_t quota, int64_t period, MachineLimits& limits) {
  if (quota > 0 && period > 0)
    limits.cpus = static_cast<int>(std::min<int64_t>(limits.cpus, CeilDiv(quota, period)));
}

void ApplyGroup(const fs::path& group, MachineLimits& limits) {
  ApplyQuota(ReadNumber(group / "cpu.max"), ReadNumber(group / "cpu.max", 1), limits);
  ApplyQuota(ReadNumber(group / "cpu.cfs_quota_us"), ReadNumber(group / "cpu.cfs_period_us"),
             limits);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    const int64_t bytes = ReadNumber(group / name);
    if (bytes > 0) limits.memory_bytes = std::min<uint64_t>(limits.memory_bytes, bytes);
  }
}

int AllowedCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

MachineLimits ReadMachineLimits(const fs::path& root) {
  MachineLimits limits{
      .cpus = AllowedCpus(),
      .memory_bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // hierarchy:controllers:path. Version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // In a container the group is often mounted at the top, so look at every level.
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    ApplyGroup(group, limits);
    for (const fs::path& level : fs::path(fields[2]).relative_path())
      ApplyGroup(group /= level, limits);
  }
  return limits;
}

}  // namespace partita
