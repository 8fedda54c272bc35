#include "kernels/cpu/common/threads.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace partita {
namespace {

std::atomic<int>& ThreadCount() {
  static std::atomic<int> count = std::max<int>(1, std::thread::hardware_concurrency());
  return count;
}

}  // namespace

void SetCpuThreadCount(int count) { ThreadCount() = std::max(1, count); }

int CpuThreadCount() { return ThreadCount(); }

}  // namespace partita
