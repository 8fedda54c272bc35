#include "server/rpc/peers/peer_port.h"

#include <openssl/rand.h>

#include "grpc/grpc.h"
#include "server/cluster/cluster.h"
#include "server/log/log.h"
#include "server/rpc/peers/rest_relay.h"

namespace partita {

absl::Status AddPeerPort(const HostPort& listen, const std::string& public_host, Cluster& cluster,
                         HttpHandler rest, RpcServer::Options& options) {
  constexpr int kKeyBytes = 32;
  std::string key(kKeyBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(key.data()), kKeyBytes) != 1)
    return absl::InternalError(Tls::TakeError());
  const auto tls = std::make_shared<Tls>();
  RETURN_IF_ERROR(tls->SetSharedKey(key));

  GrpcPortOptions port{.addresses = {absl::StrCat(listen.host, ":", listen.port)},
                       .services = {MakePeerService(std::move(rest))},
                       .tls = tls,
                       // The replica that took the request has applied the limits.
                       .channel_arguments = {{GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, "-1"}},
                       .is_for_peers = true};
  // The first port has every service that a later one has.
  std::ranges::copy_if(options.grpc.front().services, std::back_inserter(port.services),
                       [](const Service& service) { return service.front().is_forwardable; });
  options.grpc.push_back(std::move(port));
  options.when_bound = [&cluster, host = public_host, key](std::span<const int> ports) {
    // A Unix socket has no port.
    const Replica self{
        .name = absl::StrCat(host, ":", ports.front() > 0 ? ports.front() : ports.back()),
        .peer_address = absl::StrCat(host, ":", ports.back()),
        .peer_key = key};
    LogInfo(absl::StrCat("joining as the replica ", self.name, ", with forwarded calls on ",
                         self.peer_address));
    return cluster.Join(self);
  };
  return absl::OkStatus();
}

}  // namespace partita
