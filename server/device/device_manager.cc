#include "server/device/device_manager.h"

#include "absl/random/random.h"
#include "kernels/cpu/families.h"
#include "kernels/cpu/threads.h"
#include "server/device/machine.h"

namespace partita {

DeviceManager::DeviceManager(const Options& options)
    : allocator_(options.memory_bytes > 0 ? options.memory_bytes
                                          : ReadMachineLimits().memory_bytes / 5 * 4),
      pool_(options.threads > 0 ? options.threads : ReadMachineLimits().cpus) {
  SetCpuThreadCount(pool_.num_threads());
  default_devices_ = *CpuDevices(std::clamp(options.cpu_devices, 1, kMaxCpuDevices));
}

absl::StatusOr<DeviceSet> DeviceManager::CpuDevices(int count) {
  if (count < 1 || count > kMaxCpuDevices) {
    return InvalidArgument("the count of CPU devices is ", count, ", but must be from 1 to ",
                           kMaxCpuDevices);
  }
  const std::lock_guard lock(mutex_);
  DeviceSet devices;
  for (int index = 0; index < count; ++index) {
    if (index == std::ssize(cpus_)) {
      const DeviceName name{
          .job = "localhost", .replica = 0, .task = 0, .type = "CPU", .index = index};
      cpus_.push_back({.name = name,
                       .full_name = name.ToString(),
                       .incarnation = absl::Uniform<uint64_t>(absl::BitGen()) | 1,
                       .kernels = &CpuKernels(),
                       .allocator = &allocator_,
                       .runner = &pool_});
    }
    devices.push_back(&cpus_[index]);
  }
  return devices;
}

}  // namespace partita
