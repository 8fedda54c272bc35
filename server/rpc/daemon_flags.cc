#include "server/rpc/daemon_flags.h"

#include "server/device/machine.h"
#include "server/rpc/flags.h"
#include "server/rpc/listener.h"
#include "server/rpc/log.h"
#include "server/rpc/runtime_flags.h"

ABSL_FLAG(std::string, listen, "",
          "HOST:PORT of every gRPC service. Port 0 picks a free one. Default: 127.0.0.1:8500.");

namespace partita {
namespace {

// The address of all the services. Empty if the daemon only stands in for TensorFlow Serving.
std::string FullAddress(const ServingSetup& serving) {
  const std::string chosen = absl::GetFlag(FLAGS_listen);
  return chosen.empty() && serving.grpc.addresses.empty() ? "127.0.0.1:8500" : chosen;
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
                   ReadServingFlags(program.ends_with("tensorflow_model_server"),
                                    [](std::string_view text) { LogWarning(text); }));
  setup.address = FullAddress(setup.serving);
  if (!setup.address.empty()) {
    ASSIGN_OR_RETURN(const HostPort address, AddressInFlag(FLAGS_listen, setup.address));
    setup.host = address.host;
  }
  setup.is_public = !setup.address.empty() && !Listener::IsLoopback(setup.host);
  setup.is_serving_public =
      std::ranges::any_of(setup.serving.grpc.addresses,
                          [](std::string_view each) { return !each.starts_with("unix:"); });
  setup.rest_host = setup.serving.grpc.addresses.empty() ? setup.host : "0.0.0.0";
  ASSIGN_OR_RETURN(setup.replica, ReadReplicaFlags(setup.address.empty() ? "0.0.0.0" : setup.host));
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
  RETURN_IF_ERROR(CheckExposure(setup));
  return setup;
}

}  // namespace partita
