#include "server/daemon/runtime_flags.h"

#include <cstdlib>

#include "server/daemon/flags.h"
#include "server/daemon/log_output.h"
#include "server/device/gpu/module.h"
#include "server/log/log.h"
#include "server/state/storage/sqlite/sqlite_storage.h"

ABSL_FLAG(std::string, data_dir, "",
          "Folder for stored state. Default: $XDG_STATE_HOME/partita, or ~/.local/state/partita.");
ABSL_FLAG(std::string, durability, "sync",
          "sync, periodic or off, for containers whose mode was never set.");
ABSL_FLAG(
    int64_t, max_stored_mb, 0,
    "MiB of stored variables, tables and functions. 0: as much as fits in memory, and at most "
    "half of the room on the disk.");
ABSL_FLAG(std::string, file_root, "",
          "File ops reach only below this folder. Without it they are refused.");
ABSL_FLAG(int, threads, 0, "Threads that one op may use. 0: as many as the cgroup allows.");
ABSL_FLAG(int, cpu_devices, 1, "How many CPU devices there are. They share the threads.");
ABSL_FLAG(int64_t, memory_limit_mb, 0, "MiB for tensors. 0: 80% of what the cgroup allows.");
ABSL_FLAG(std::string, gpu, "auto",
          "auto: use the GPUs that there are. required: do not start without one. off: use none.");
ABSL_FLAG(std::string, gpu_work, "worthwhile",
          "What a GPU takes of the nodes that name no device: worthwhile (where the work pays for "
          "the copies), all (that it can run) or none.");
ABSL_FLAG(int64_t, gpu_memory_limit_mb, 0, "MiB for tensors on each GPU. 0: 90% of what is free.");
ABSL_FLAG(
    std::string, gpu_module, "",
    "The library that drives the GPUs. Default: ../lib/libpartita_cuda.so, from this program.");
ABSL_FLAG(bool, allow_tf32, false,
          "Let a GPU's float32 products and convolutions round their operands to 10 bits.");
ABSL_FLAG(int, specialize_after, partita::Runtime::Options().specialize_after,
          "Calls with the same shapes that run before those shapes get a plan of their own.");
ABSL_FLAG(std::string, disable_passes, "",
          "Compiler passes that plans for particular shapes do without: names with commas between "
          "them, or 'all'.");
ABSL_FLAG(bool, fast_math, false,
          "Let plans trade accuracy for speed: large 3x3 convolutions use Winograd's method.");

namespace partita {
namespace {

absl::StatusOr<std::string> DataDirectory(bool has_default) {
  if (std::string chosen = absl::GetFlag(FLAGS_data_dir); !chosen.empty() || !has_default)
    return chosen;
  for (const auto& [variable, rest] :
       {std::pair("XDG_STATE_HOME", "/partita"), std::pair("HOME", "/.local/state/partita")}) {
    const char* base = std::getenv(variable);
    if (base != nullptr && base[0] == '/') return absl::StrCat(base, rest);
  }
  return InvalidArgument("HOME is not set, so there is no default data directory; give --data_dir");
}

absl::StatusOr<GpuWork> GpuWorkFromFlag() {
  const std::string work = absl::GetFlag(FLAGS_gpu_work);
  if (work == "worthwhile") return GpuWork::kWorthwhile;
  if (work == "all") return GpuWork::kAll;
  if (work == "none") return GpuWork::kNone;
  return InvalidArgument("--gpu_work is '", work, "', but must be worthwhile, all or none");
}

absl::Status OpenGpus(Runtime::Options& options) {
  const std::string use = absl::GetFlag(FLAGS_gpu);
  if (use != "auto" && use != "required" && use != "off")
    return InvalidArgument("--gpu is '", use, "', but must be auto, required or off");
  ASSIGN_OR_RETURN(options.gpu_work, GpuWorkFromFlag());
  ASSIGN_OR_RETURN(const uint64_t memory_bytes, BytesInFlag(FLAGS_gpu_memory_limit_mb, 0));
  if (use == "off") return absl::OkStatus();
  options.devices.gpu.memory_bytes = memory_bytes;
  // File ops cannot reach a path that starts like the database's.
  if (!options.data_dir.empty())
    options.devices.gpu.kernel_folder =
        absl::StrCat(options.data_dir, "/", kDatabaseFileName, "-kernels");
  gpu::Drivers drivers =
      gpu::OpenModule(absl::GetFlag(FLAGS_gpu_module),
                      {.allows_tf32 = absl::GetFlag(FLAGS_allow_tf32), .warn = options.warn});
  if (drivers.ok()) {
    options.devices.gpus = *std::move(drivers);
  } else if (use == "auto") {
    LogInfo(absl::StrCat("using no GPU: ", drivers.status().message()));
  } else {
    return WithContext(drivers.status(), "--gpu=required, but no GPU can be used");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Runtime::Options> ReadRuntimeFlags(bool has_default_data_dir) {
  Runtime::Options options;
  ASSIGN_OR_RETURN(options.data_dir, DataDirectory(has_default_data_dir));
  const std::string durability = absl::GetFlag(FLAGS_durability);
  if (const std::optional<Durability> mode = DurabilityFromName(durability)) {
    options.durability = *mode;
  } else if (!durability.empty()) {
    return InvalidArgument("--durability is '", durability, "', but must be sync, periodic or off");
  }
  ASSIGN_OR_RETURN(const int64_t stored_mebibytes,
                   FlagInRange<int64_t>(FLAGS_max_stored_mb, 0, Runtime::kMaxStoredMebibytes));
  options.max_stored_bytes = stored_mebibytes << 20;
  options.warn = [](std::string_view text) { LogWarning(text); };
  options.print = LogPrinted;
  ASSIGN_OR_RETURN(options.devices.threads, FlagInRange(FLAGS_threads, 0, 1024));
  ASSIGN_OR_RETURN(options.devices.cpu_devices,
                   FlagInRange(FLAGS_cpu_devices, 1, DeviceManager::kMaxCpuDevices));
  ASSIGN_OR_RETURN(options.devices.memory_bytes,
                   BytesInFlag(FLAGS_memory_limit_mb, DeviceManager::DefaultMemoryBytes()));
  ASSIGN_OR_RETURN(options.specialize_after, FlagInRange(FLAGS_specialize_after, 0, 1'000'000'000));
  const absl::StatusOr<PassSet> disabled = PassSet::Parse(absl::GetFlag(FLAGS_disable_passes));
  if (!disabled.ok()) return InvalidArgument("--disable_passes ", disabled.status().message());
  options.disabled_passes = *disabled;
  if (!absl::GetFlag(FLAGS_fast_math)) options.disabled_passes.insert("winograd");
  options.file_root = absl::GetFlag(FLAGS_file_root);
  RETURN_IF_ERROR(OpenGpus(options));
  return options;
}

}  // namespace partita
