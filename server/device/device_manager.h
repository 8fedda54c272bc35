#ifndef PARTITA_SERVER_DEVICE_DEVICE_MANAGER_H_
#define PARTITA_SERVER_DEVICE_DEVICE_MANAGER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/framework/kernel.h"
#include "server/device/device_name.h"
#include "server/device/gpu/gpu.h"
#include "server/device/thread_pool.h"

namespace partita {

// A CPU or GPU on which nodes can be placed. It lives as long as its DeviceManager.
struct Device {
  DeviceName name;
  std::string full_name;
  // A random number by which TensorFlow's clients detect that the daemon has restarted.
  uint64_t incarnation = 0;
  // These three are the host's, even for a GPU.
  const KernelRegistry* kernels = nullptr;
  Allocator* allocator = nullptr;
  ParallelRunner* runner = nullptr;
  // Null for a CPU.
  gpu::Gpu* gpu = nullptr;
};

// The devices that one caller sees: CPUs, of which the first is its default, and then GPUs.
using DeviceSet = std::vector<const Device*>;

// Owns the threads, the GPUs and the memory budgets. Thread-safe.
class DeviceManager {
 public:
  static constexpr int kMaxCpuDevices = 256;

  struct Options {
    // Zero means all the cores that the cgroup allows.
    int threads = 0;
    // The budget for tensors. Zero means 80% of what the cgroup allows.
    uint64_t memory_bytes = 0;
    int cpu_devices = 1;
    std::vector<std::shared_ptr<gpu::Driver>> gpus;
    gpu::Gpu::Options gpu;
  };

  static uint64_t DefaultMemoryBytes();

  explicit DeviceManager(const Options& options);

  const DeviceSet& default_devices() const { return default_devices_; }
  // Returns the default devices, with more CPUs if they have fewer than `count`. CPU devices are
  // only names for placement. They all share one thread pool and one budget, since more threads
  // than cores would only compete.
  absl::StatusOr<DeviceSet> WithCpus(int count);

  HostAllocator& host_allocator() { return allocator_; }
  ThreadPool& pool() { return pool_; }

 private:
  Device MakeDevice(std::string_view type, int index);

  HostAllocator allocator_;
  ThreadPool pool_;
  const int default_cpus_;
  std::deque<gpu::Gpu> gpus_;
  std::deque<Device> gpu_devices_;
  std::mutex mutex_;
  std::deque<Device> cpus_;
  DeviceSet default_devices_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_DEVICE_DEVICE_MANAGER_H_
