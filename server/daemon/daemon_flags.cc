#include "server/daemon/daemon_flags.h"

#include "server/daemon/command_line.h"
#include "server/daemon/flags.h"
#include "server/daemon/runtime_flags.h"
#include "server/device/machine.h"
#include "server/log/log.h"
#include "server/net/address.h"

ABSL_FLAG(std::string, listen, "",
          "HOST:PORT of every gRPC service. Port 0 picks a free one. Default: 127.0.0.1:8500.");

namespace partita {
namespace {

constexpr int kDefaultPort = 8500;
constexpr char kLoopback[] = "127.0.0.1";
constexpr char kAllInterfaces[] = "0.0.0.0";

// The daemon listens on all interfaces only if it has --port, or runs under TensorFlow Serving's
// name without --listen.
absl::Status ChooseAddresses(bool is_model_server, DaemonConfig& config) {
  ServingConfig& serving = config.serving;
  config.address = absl::GetFlag(FLAGS_listen);
  const bool has_its_defaults = is_model_server && config.address.empty();
  int port = serving.port.value_or(has_its_defaults ? kDefaultPort : 0);
  if (config.address.empty() && port == 0 && serving.socket_path.empty()) {
    if (serving.port) return InvalidArgument("--port=0 needs --grpc_socket_path or --listen");
    config.address = absl::StrCat(kLoopback, ":", kDefaultPort);
  }
  if (port > 0 && port == serving.rest_port) {
    LogWarning("--rest_api_port cannot be the same as --port, so there is no REST API");
    serving.rest_port = 0;
  }
  if (!config.address.empty()) {
    ASSIGN_OR_RETURN(const HostPort address, AddressInFlag(FLAGS_listen, config.address));
    config.host = address.host;
    config.grpc.addresses = {config.address};
    // The container image's entry script always gives --port, which may be the port of --listen.
    if (address.port == port) port = 0;
  }
  if (port > 0) serving.grpc.addresses.push_back(absl::StrCat(kAllInterfaces, ":", port));
  if (!serving.socket_path.empty()) serving.grpc.addresses.push_back("unix:" + serving.socket_path);
  config.is_public = !config.address.empty() && !IsLoopback(config.host);
  config.is_serving_public = port > 0;
  config.rest_host = config.host.empty() ? kLoopback : config.host;
  if (port > 0 || has_its_defaults) config.rest_host = kAllInterfaces;
  // --listen then stands in for --port.
  if (port == 0) {
    config.grpc.tls = serving.grpc.tls;
    config.grpc.channel_arguments = serving.grpc.channel_arguments;
  }
  return absl::OkStatus();
}

absl::Status CheckAccessPolicy(const DaemonConfig& config) {
  if (!config.is_public) return absl::OkStatus();
  if (!config.guard.has_policy) {
    return FailedPrecondition(
        "cannot listen on ", config.address,
        ": that is not loopback, and whoever reaches it could run graphs and change state. Give "
        "--tokens_file, or --tls_client_ca for mutual TLS. Stock TensorFlow clients cannot send "
        "credentials; for them, on a network that you trust, give --allow_unauthenticated");
  }
  if (!config.guard.tokens_file.empty() && config.guard.tls == nullptr)
    LogWarning("without --tls_cert, tokens cross the network in the clear");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DaemonConfig> ReadFlags(std::string_view program) {
  DaemonConfig config;
  ASSIGN_OR_RETURN(config.serving,
                   ReadServingFlags([](std::string_view text) { LogWarning(text); }));
  RETURN_IF_ERROR(ChooseAddresses(IsModelServer(program), config));
  ASSIGN_OR_RETURN(config.replica,
                   ReadReplicaFlags(config.address.empty() ? kAllInterfaces : config.host));
  config.cores = config.serving.cores > 0 ? config.serving.cores : ReadMachineLimits().cpus;
  // With only the serving ports there is no default data directory: TensorFlow Serving stores
  // nothing, and several instances may share a home.
  ASSIGN_OR_RETURN(
      config.runtime,
      ReadRuntimeFlags(/*has_default_data_dir=*/!config.address.empty() && !config.replica));
  if (config.replica) config.runtime.replica = config.replica->settings;
  if (config.runtime.devices.threads == 0) config.runtime.devices.threads = config.serving.threads;
  ASSIGN_OR_RETURN(config.guard, ReadGuardFlags(config.runtime.devices.memory_bytes, config.cores));
  config.runtime.max_nodes = config.guard.max_nodes;
  config.runtime.is_waiting = Admission::NoteWaiting;
  // With both, --ssl_config_file would open a way around --tls_client_ca.
  if (config.guard.tls != nullptr && config.serving.grpc.tls != nullptr)
    return InvalidArgument("give either --tls_cert or --ssl_config_file");
  if (config.guard.tls != nullptr) config.grpc.tls = config.serving.grpc.tls = config.guard.tls;
  RETURN_IF_ERROR(CheckAccessPolicy(config));
  return config;
}

}  // namespace partita
