#ifndef PARTITA_SERVER_DEVICE_GPU_MODULE_H_
#define PARTITA_SERVER_DEVICE_GPU_MODULE_H_

#include <string>

#include "kernels/gpu/driver.h"

namespace partita::gpu {

// The GPUs of a module, which stays loaded. With an empty path, it is the CUDA module in the lib
// folder beside the program's own.
Drivers OpenModule(const std::string& path, const DriverOptions& options);

}  // namespace partita::gpu

#endif  // PARTITA_SERVER_DEVICE_GPU_MODULE_H_
