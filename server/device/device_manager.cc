#include "server/device/device_manager.h"

#include "absl/random/random.h"
#include "kernels/cpu/all_kernels.h"
#include "kernels/cpu/common/threads.h"
#include "server/device/machine.h"

namespace partita {

uint64_t DeviceManager::DefaultMemoryBytes() { return ReadMachineLimits().memory_bytes / 5 * 4; }

DeviceManager::DeviceManager(const Options& options)
    : allocator_(options.memory_bytes > 0 ? options.memory_bytes : DefaultMemoryBytes()),
      pool_(options.threads > 0 ? options.threads : ReadMachineLimits().cpus),
      default_cpus_(std::clamp(options.cpu_devices, 1, kMaxCpuDevices)) {
  SetCpuThreadCount(pool_.num_threads());
  for (const std::shared_ptr<gpu::Driver>& driver : options.gpus) {
    gpu_devices_.push_back(MakeDevice("GPU", static_cast<int>(gpus_.size())));
    gpu_devices_.back().gpu = &gpus_.emplace_back(driver, options.gpu);
  }
  default_devices_ = *WithCpus(0);
}

Device DeviceManager::MakeDevice(std::string_view type, int index) {
  const DeviceName name{
      .job = "localhost", .replica = 0, .task = 0, .type = std::string(type), .index = index};
  return {.name = name,
          .full_name = name.ToString(),
          .incarnation = absl::Uniform<uint64_t>(absl::BitGen()) | 1,
          .kernels = &CpuKernels(),
          .allocator = &allocator_,
          .runner = &pool_};
}

absl::StatusOr<DeviceSet> DeviceManager::WithCpus(int count) {
  if (count < 0 || count > kMaxCpuDevices) {
    return InvalidArgument("the count of CPU devices is ", count, ", but must be from 1 to ",
                           kMaxCpuDevices);
  }
  const std::lock_guard lock(mutex_);
  DeviceSet devices;
  for (int index = 0; index < std::max(count, default_cpus_); ++index) {
    if (index == std::ssize(cpus_)) cpus_.push_back(MakeDevice("CPU", index));
    devices.push_back(&cpus_[index]);
  }
  for (const Device& device : gpu_devices_) devices.push_back(&device);
  return devices;
}

}  // namespace partita
