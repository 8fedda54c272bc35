#include "server/device/gpu/module.h"

#include <dlfcn.h>

#include <filesystem>

#include "formats/io/program_folder.h"
#include "tensor/errors.h"

namespace partita::gpu {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> FindCudaModule() {
  ASSIGN_OR_RETURN(const fs::path folder, ProgramFolder());
  fs::path path = folder.parent_path() / "lib/libpartita_cuda.so";
  if (std::error_code ignored; !fs::exists(path, ignored))
    return NotFound("there is no ", path.string());
  // Loading CUDA's libraries takes time and memory, so a machine that cannot use them is spared it.
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr)
    return NotFound("there is no NVIDIA driver (libcuda.so.1)");
  return path;
}

}  // namespace

Drivers OpenModule(const std::string& path, const DriverOptions& options) {
  std::error_code ignored;
  // A name with no folder would be sought among the system's libraries.
  ASSIGN_OR_RETURN(const fs::path file,
                   path.empty() ? FindCudaModule() : fs::absolute(path, ignored));
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) return FailedPrecondition(dlerror());
  const auto open = reinterpret_cast<decltype(&PartitaOpenGpus1)>(dlsym(module, kModuleEntry));
  if (open == nullptr)
    return FailedPrecondition(file.string(), " is not a GPU module for this version of Partita");
  Drivers drivers;
  open(options, drivers);
  return drivers;
}

}  // namespace partita::gpu
