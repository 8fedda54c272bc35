// partitad: the daemon.

#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/log/initialize.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "formats/bytes.h"
#include "server/device/gpu/module.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/flags.h"
#include "server/rpc/server.h"
#include "server/rpc/services.h"
#include "server/rpc/serving_api.h"
#include "server/rpc/serving_flags.h"
#include "server/state/sqlite_storage.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

#ifdef PARTITA_HAS_MIMALLOC
#include "mimalloc.h"
#endif

ABSL_FLAG(std::string, listen, "",
          "HOST:PORT of every gRPC service. Port 0 picks a free one. Default: 127.0.0.1:8500.");
ABSL_FLAG(std::string, data_dir, "",
          "Folder for stored state. Default: $XDG_STATE_HOME/partita, or ~/.local/state/partita.");
ABSL_FLAG(
    std::string, durability, "",
    "sync, periodic or off, for containers whose mode was never set. Default: sync for native "
    "containers, and periodic for those of sessions.");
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
ABSL_FLAG(absl::Duration, shutdown_grace, absl::Seconds(5),
          "How long calls may go on after SIGTERM or SIGINT.");

namespace partita {
namespace {

// The address of all the services. Empty if the daemon only stands in for TensorFlow Serving.
std::string FullAddress(const ServingSetup& serving) {
  const std::string chosen = absl::GetFlag(FLAGS_listen);
  return chosen.empty() && serving.grpc.addresses.empty() ? "127.0.0.1:8500" : chosen;
}

// Names in a message may come from callers and from files.
std::string OneLine(std::string_view text) {
  return absl::StrReplaceAll(ToUtf8(text), {{"\n", "\\n"}, {"\r", "\\r"}, {"\x1b", "\\x1b"}});
}
void LogWarning(std::string_view text) { spdlog::warn("{}", OneLine(text)); }
void LogNews(std::string_view text) { spdlog::info("{}", OneLine(text)); }

absl::StatusOr<std::string> DataDirectory(const ServingSetup& serving) {
  // TensorFlow Serving writes nothing, and several of it may share a home.
  if (std::string chosen = absl::GetFlag(FLAGS_data_dir);
      !chosen.empty() || FullAddress(serving).empty())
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
  ASSIGN_OR_RETURN(const int64_t mebibytes,
                   FlagInRange<int64_t>(FLAGS_gpu_memory_limit_mb, 0, int64_t{1} << 32));
  if (use == "off") return absl::OkStatus();
  options.devices.gpu.memory_bytes = static_cast<uint64_t>(mebibytes) << 20;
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
    spdlog::info("using no GPU: {}", drivers.status().message());
  } else {
    return WithContext(drivers.status(), "--gpu=required, but no GPU can be used");
  }
  return absl::OkStatus();
}

absl::StatusOr<Runtime::Options> OptionsFromFlags(const ServingSetup& serving) {
  Runtime::Options options;
  ASSIGN_OR_RETURN(options.data_dir, DataDirectory(serving));
  const std::string durability = absl::GetFlag(FLAGS_durability);
  options.durability = DurabilityFromName(durability);
  if (!durability.empty() && !options.durability) {
    return InvalidArgument("--durability is '", durability, "', but must be sync, periodic or off");
  }
  options.warn = LogWarning;
  ASSIGN_OR_RETURN(options.devices.threads, FlagInRange(FLAGS_threads, 0, 1024));
  if (options.devices.threads == 0) options.devices.threads = serving.threads;
  ASSIGN_OR_RETURN(options.devices.cpu_devices,
                   FlagInRange(FLAGS_cpu_devices, 1, DeviceManager::kMaxCpuDevices));
  ASSIGN_OR_RETURN(const int64_t mebibytes,
                   FlagInRange<int64_t>(FLAGS_memory_limit_mb, 0, int64_t{1} << 32));
  options.devices.memory_bytes = mebibytes << 20;
  ASSIGN_OR_RETURN(options.specialize_after, FlagInRange(FLAGS_specialize_after, 0, 1'000'000'000));
  const absl::StatusOr<PassSet> disabled = PassSet::Parse(absl::GetFlag(FLAGS_disable_passes));
  if (!disabled.ok()) return InvalidArgument("--disable_passes ", disabled.status().message());
  options.disabled_passes = *disabled;
  options.file_root = absl::GetFlag(FLAGS_file_root);
  RETURN_IF_ERROR(OpenGpus(options));
  return options;
}

// The address without its port.
absl::StatusOr<std::string> HostOf(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > 65535) {
    return InvalidArgument("--listen is '", address,
                           "', but must be HOST:PORT, such as 127.0.0.1:8500");
  }
  return address.substr(0, colon);
}

// Huge pages made no benchmark faster, and one live object keeps all of its page resident.
void AvoidHugePages() {
#ifdef PARTITA_HAS_MIMALLOC
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mi_option_disable(mi_option_allow_thp);
#endif
}

// mimalloc does this only while it allocates, and under load at times stops altogether.
void ReturnFreedMemory() {
#ifdef PARTITA_HAS_MIMALLOC
  mi_collect(/*force=*/true);
#endif
}

void LogDevices(Runtime& runtime) {
  spdlog::info("partitad {} has {} threads and {} MiB for tensors", PARTITA_VERSION,
               runtime.devices().pool().num_threads(),
               runtime.devices().host_allocator().budget() >> 20);
  for (const Device* device : runtime.devices().default_devices()) {
    if (device->gpu == nullptr) continue;
    spdlog::info("{} is {}, with {} MiB for tensors", device->full_name, device->gpu->description(),
                 device->gpu->memory().budget() >> 20);
  }
  const std::string& data_dir = runtime.options().data_dir;
  if (!data_dir.empty()) spdlog::info("state is stored in {}", data_dir);
}

absl::StatusOr<std::unique_ptr<ModelManager>> LoadModels(Runtime& runtime,
                                                         ModelManager::Options options) {
  if (!options.durable_models.empty() && runtime.options().data_dir.empty())
    return InvalidArgument("--durable_models needs --data_dir");
  options.serving.loading.inform = LogNews;
  options.serving.loading.will_wait = EventLoop::NoteWaiting;
  options.tidy = ReturnFreedMemory;
  return ModelManager::Start(runtime, std::move(options));
}

absl::StatusOr<std::unique_ptr<RpcServer>> Listen(ServingSetup serving, const ServingApi& api,
                                                  std::vector<Service> others) {
  const std::string address = FullAddress(serving);
  ASSIGN_OR_RETURN(const std::string host, address.empty() ? "" : HostOf(address));
  const std::vector<std::string> public_addresses = serving.grpc.addresses;
  RpcServer::Options options{.cores = serving.cores, .tidy = ReturnFreedMemory};
  serving.grpc.services = MakeServingServices(api);
  if (!address.empty()) {
    others.insert(others.end(), serving.grpc.services.begin(), serving.grpc.services.end());
    options.grpc.push_back({.addresses = {address}, .services = std::move(others)});
  }
  if (!public_addresses.empty()) options.grpc.push_back(std::move(serving.grpc));
  serving.rest.address =
      absl::StrCat(public_addresses.empty() ? host : "0.0.0.0", ":", serving.rest_port);
  serving.rest.handle = MakeRestApi(api, serving.metrics_path);
  if (serving.rest_port > 0) options.http = serving.rest;
  ASSIGN_OR_RETURN(std::unique_ptr<RpcServer> server, RpcServer::Start(std::move(options)));
  if (serving.rest_port > 0) spdlog::info("serving REST on {}", serving.rest.address);
  for (const std::string& each : public_addresses) spdlog::info("serving models on {}", each);
  if (!address.empty()) spdlog::info("listening on {}:{}", host, server->port());
  return server;
}

absl::Status Serve(std::string_view program) {
  // Blocked before any thread starts, so that only sigwait below receives them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  // A write past the limit on a file's size then fails, like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  AvoidHugePages();

  ASSIGN_OR_RETURN(ServingSetup serving,
                   ReadServingFlags(program.ends_with("tensorflow_model_server"), LogWarning));
  if (const std::string address = FullAddress(serving); !address.empty())
    RETURN_IF_ERROR(HostOf(address).status());
  ASSIGN_OR_RETURN(const Runtime::Options options, OptionsFromFlags(serving));
  ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(options));
  LogDevices(*runtime);
  FunctionRegistry functions(*runtime);
  SessionManager sessions(*runtime);
  ASSIGN_OR_RETURN(const std::unique_ptr<ModelManager> models,
                   LoadModels(*runtime, serving.models));
  const ServingApi api(*models, /*has_metrics=*/!serving.metrics_path.empty());
  ASSIGN_OR_RETURN(const std::unique_ptr<RpcServer> server,
                   Listen(std::move(serving), api,
                          {MakeNativeService(*runtime, functions, *models),
                           MakeMasterService(*runtime, sessions)}));

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  server->Stop(
      absl::ToChronoMilliseconds(std::min(absl::GetFlag(FLAGS_shutdown_grace), absl::Hours(24))));
  return WithContext(runtime->journal().FlushAll(), "the latest periodic changes may be lost");
}

}  // namespace
}  // namespace partita

int main(int argc, char** argv) {
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](std::string_view file) {
    return file.ends_with("rpc/main.cc") || file.ends_with("rpc/serving_flags.cc");
  };
  usage.version_string = [] { return "partitad " PARTITA_VERSION "\n"; };
  absl::SetFlagsUsageConfig(usage);
  absl::SetProgramUsageMessage("runs TensorFlow functions for gRPC clients.");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  absl::InitializeLog();
  spdlog::set_default_logger(spdlog::stderr_color_mt("partitad"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");

  const absl::Status status =
      arguments.size() > 1
          ? partita::InvalidArgument("'", arguments[1], "' is not a flag; see --help")
          : partita::Serve(arguments[0]);
  if (!status.ok()) spdlog::error("{}", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
