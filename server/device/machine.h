// How much of the machine this process may use.

#ifndef PARTITA_SERVER_DEVICE_MACHINE_H_
#define PARTITA_SERVER_DEVICE_MACHINE_H_

#include <cstdint>
#include <filesystem>

namespace partita {

struct MachineLimits {
  int cpus = 1;
  uint64_t memory_bytes = 0;
};

// Returns the tightest of the limits of the hardware, the CPU affinity, and the process's cgroup
// (v1 or v2) and its ancestors. `root` stands in for "/" in tests.
MachineLimits ReadMachineLimits(const std::filesystem::path& root = "/");

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_MACHINE_H_
