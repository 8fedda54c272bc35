#include "server/daemon/daemon_flags.h"

#include "server/daemon/command_line.h"
#include "server/daemon/flags.h"
#include "server/daemon/log.h"
#include "server/daemon/runtime_flags.h"
#include "server/device/machine.h"
#include "server/net/listener.h"

ABSL_FLAG(std::string, listen, "",
          "HOST:PORT of every gRPC service. Port 0 picks a free one. Default: 127.0.0.1:8500.");

namespace partita {
namespace {

constexpr int kDefaultPort = 8500;
constexpr char kLoopback[] = "127.0.0.1";
constexpr char kAllInterfaces[] = "0.0.0.0";

// Only --port opens all interfaces, or TensorFlow Serving's name where --listen does not say less.
absl::Status ChooseAddresses(bool is_model_server, Setup& setup) {
  ServingSetup& serving = setup.serving;
  setup.address = absl::GetFlag(FLAGS_listen);
  const bool has_its_defaults = is_model_server && setup.address.empty();
  int port = serving.port.value_or(has_its_defaults ? kDefaultPort : 0);
  if (setup.address.empty() && port == 0 && serving.socket_path.empty()) {
    if (serving.port) return InvalidArgument("--port=0 needs --grpc_socket_path or --listen");
    setup.address = absl::StrCat(kLoopback, ":", kDefaultPort);
  }
  if (port > 0 && port == serving.rest_port) {
    LogWarning("--rest_api_port cannot be the same as --port, so there is no REST API");
    serving.rest_port = 0;
  }
  if (!setup.address.empty()) {
    ASSIGN_OR_RETURN(const HostPort address, AddressInFlag(FLAGS_listen, setup.address));
    setup.host = address.host;
    setup.grpc.addresses = {setup.address};
    // The image's script always gives --port.
    if (address.port == port) port = 0;
  }
  if (port > 0) serving.grpc.addresses.push_back(absl::StrCat(kAllInterfaces, ":", port));
  if (!serving.socket_path.empty()) serving.grpc.addresses.push_back("unix:" + serving.socket_path);
  setup.is_public = !setup.address.empty() && !Listener::IsLoopback(setup.host);
  setup.is_serving_public = port > 0;
  setup.rest_host = setup.host.empty() ? kLoopback : setup.host;
  if (port > 0 || has_its_defaults) setup.rest_host = kAllInterfaces;
  // --listen then stands in for --port.
  if (port == 0) {
    setup.grpc.tls = serving.grpc.tls;
    setup.grpc.channel_arguments = serving.grpc.channel_arguments;
  }
  return absl::OkStatus();
}

absl::Status CheckExposure(const Setup& setup) {
  if (!setup.is_public) return absl::OkStatus();
  if (!setup.guard.has_policy) {
    return FailedPrecondition(
        "cannot listen on ", setup.address,
        ": that is not loopback, and whoever reaches it could run graphs and change state. Give "
        "--tokens_file, or --tls_client_ca for mutual TLS. Stock TensorFlow clients cannot send "
        "credentials; for them, on a network that you trust, give --allow_unauthenticated");
  }
  if (!setup.guard.tokens_file.empty() && setup.guard.tls == nullptr)
    LogWarning("without --tls_cert, tokens cross the network in the clear");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Setup> ReadFlags(std::string_view program) {
  Setup setup;
  ASSIGN_OR_RETURN(setup.serving,
                   ReadServingFlags([](std::string_view text) { LogWarning(text); }));
  RETURN_IF_ERROR(ChooseAddresses(IsModelServer(program), setup));
  ASSIGN_OR_RETURN(setup.replica,
                   ReadReplicaFlags(setup.address.empty() ? kAllInterfaces : setup.host));
  setup.cores = setup.serving.cores > 0 ? setup.serving.cores : ReadMachineLimits().cpus;
  // TensorFlow Serving writes nothing, and several of it may share a home.
  ASSIGN_OR_RETURN(
      setup.runtime,
      ReadRuntimeFlags(/*has_default_data_dir=*/!setup.address.empty() && !setup.replica));
  if (setup.replica) setup.runtime.replica = setup.replica->settings;
  if (setup.runtime.devices.threads == 0) setup.runtime.devices.threads = setup.serving.threads;
  ASSIGN_OR_RETURN(setup.guard, ReadGuardFlags(setup.runtime.devices.memory_bytes, setup.cores));
  setup.runtime.max_nodes = setup.guard.max_nodes;
  setup.runtime.is_waiting = Admission::NoteWaiting;
  // Or --ssl_config_file would open a way around --tls_client_ca.
  if (setup.guard.tls != nullptr && setup.serving.grpc.tls != nullptr)
    return InvalidArgument("give either --tls_cert or --ssl_config_file");
  if (setup.guard.tls != nullptr) setup.grpc.tls = setup.serving.grpc.tls = setup.guard.tls;
  RETURN_IF_ERROR(CheckExposure(setup));
  return setup;
}

}  // namespace partita
