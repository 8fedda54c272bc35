// Runs the very source that a GPU would, compiled by the host's C++ compiler.

#ifndef PARTITA_TESTS_SIMULATOR_HOST_COMPILER_H_
#define PARTITA_TESTS_SIMULATOR_HOST_COMPILER_H_

#include <memory>
#include <string>

#include "kernels/gpu/driver.h"

namespace partita::simulator {

// Gives the path of a shared library in the build's folder of kernels. The source stays beside it,
// as a .cu file, for the test that gives each to NVRTC.
absl::StatusOr<std::string> CompileForHost(const std::string& source);

absl::StatusOr<std::shared_ptr<const gpu::PreparedCall>> LoadHostKernel(const std::string& path);

}  // namespace partita::simulator

#endif  // PARTITA_TESTS_SIMULATOR_HOST_COMPILER_H_
