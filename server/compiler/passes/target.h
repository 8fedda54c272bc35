#ifndef PARTITA_SERVER_COMPILER_PASSES_TARGET_H_
#define PARTITA_SERVER_COMPILER_PASSES_TARGET_H_

#include <cstdint>
#include <string_view>

#include "server/compiler/passes/pass_set.h"
#include "server/device/device_manager.h"
#include "server/state/transaction/resolver.h"

namespace partita {

// What a GPU takes of the nodes that ask for no device.
enum class GpuWork : uint8_t {
  // Those whose work pays for the copies.
  kWorthwhile,
  kAll,
  kNone,
};

// Where a caller's functions run, and what their names mean.
struct Target {
  const Device& default_device() const { return *devices.front(); }
  bool has_gpu() const { return devices.back()->gpu != nullptr; }

  // For a node's device, after ResolveDevices.
  const Device& DeviceNamed(std::string_view full_name) const {
    for (const Device* device : devices) {
      if (device->full_name == full_name) return *device;
    }
    return default_device();
  }

  DeviceSet devices;
  // Run a node elsewhere if it cannot run on the device that it asks for.
  bool soft_placement = true;
  GpuWork gpu_work = GpuWork::kWorthwhile;
  const Resolver* resolver = nullptr;
  PassSet disabled_passes;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_TARGET_H_
