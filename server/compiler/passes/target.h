#ifndef PARTITA_SERVER_COMPILER_PASSES_TARGET_H_
#define PARTITA_SERVER_COMPILER_PASSES_TARGET_H_

#include <cstdint>
#include <string_view>

#include "server/compiler/passes/pass_set.h"
#include "server/device/device_manager.h"
#include "server/state/transaction/resolver.h"

namespace partita {

// Which of the nodes that ask for no device go to a GPU.
enum class GpuWork : uint8_t {
  // Those whose work outweighs the cost of the copies.
  kWorthwhile,
  kAll,
  kNone,
};

// The compiler's options: the devices to compile for, the resolver for the names of resources, and
// the passes to leave out.
struct Target {
  const Device& default_device() const { return *devices.front(); }
  bool has_gpu() const { return devices.back()->gpu != nullptr; }

  // Looks up Node::device after ResolveDevices. An empty name gives the default device.
  const Device& DeviceNamed(std::string_view full_name) const {
    for (const Device* device : devices) {
      if (device->full_name == full_name) return *device;
    }
    return default_device();
  }

  DeviceSet devices;
  // Whether a node runs elsewhere if it cannot run on the device that it asks for.
  bool soft_placement = true;
  GpuWork gpu_work = GpuWork::kWorthwhile;
  const Resolver* resolver = nullptr;
  PassSet disabled_passes;
};

}  // namespace partita

#endif  // PARTITA_SERVER_COMPILER_PASSES_TARGET_H_
