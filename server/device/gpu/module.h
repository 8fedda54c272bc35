#ifndef PARTITA_SERVER_DEVICE_GPU_MODULE_H_
#define PARTITA_SERVER_DEVICE_GPU_MODULE_H_

#include <string>

#include "kernels/gpu/driver.h"

namespace partita::gpu {

// Loads a GPU plug-in with dlopen, for good, and returns a driver for each of its GPUs. An empty
// path means the CUDA module in the lib folder beside the program's own folder.
Drivers OpenModule(const std::string& path, const DriverOptions& options);

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_MODULE_H_
