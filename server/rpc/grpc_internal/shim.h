// The interface to all that we use of gRPC's internal and experimental APIs, in stable types. Only
// the sources of this folder may use those APIs, which tools/check_layers.py enforces. So they are
// the files to check before raising the range of gRPC versions in CMakeLists.txt.

#ifndef PARTITA_SERVER_RPC_GRPC_INTERNAL_SHIM_H_
#define PARTITA_SERVER_RPC_GRPC_INTERNAL_SHIM_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "grpcpp/channel.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/channel_arguments.h"
#include "grpcpp/support/server_callback.h"
#include "server/net/drain.h"
#include "server/net/event_loop.h"
#include "server/net/socket.h"

namespace partita {

// Makes all of gRPC in this process do its work on `loop`. gRPC's own event engine passes each
// request through several threads, and wakes while idle. After this, gRPC can use the connections
// that it is given, but cannot open any. Call it once, before gRPC is used.
void RunGrpcOn(std::shared_ptr<EventLoop> loop);

// Which end of an HTTP/2 connection this process is.
enum class EndpointRole : uint8_t {
  kServer,
  // A server whose client is another replica, which learns from PostgreSQL when to leave. It sends
  // no GOAWAY, since that would fail calls that the replica could not tell from ones that have run.
  kPeerServer,
  kClient,
};

// Gives a connected socket to a gRPC server, once the server has been built.
using SocketAcceptor = std::function<void(std::shared_ptr<Socket>)>;

// Lets the server take connections that we have accepted. Each of them joins `drain`.
SocketAcceptor AddSocketAcceptor(grpc::ServerBuilder& builder, EventLoop& loop, EndpointRole role,
                                 Drain& drain);

// Makes a channel over a connected socket. The channel does not reconnect.
std::shared_ptr<grpc::Channel> ChannelOverSocket(std::shared_ptr<Socket> socket, EventLoop& loop,
                                                 const grpc::ChannelArguments& arguments);

struct ClientAddress {
  // The key for Connections::Find.
  uint64_t connection_id = 0;
  std::string host;
};

// Parses `ServerContext::peer()` of a call that has come through a SocketAcceptor.
ClientAddress ParseClientAddress(std::string_view uri);

// A service whose methods are registered as generated code would, but take and give serialized
// bytes. So the adapters need not include gRPC's headers, and a malformed request gets our error.
// Each `path` must outlive the service.
class RawService {
 public:
  using Bytes = grpc::ByteBuffer;
  using Context = grpc::CallbackServerContext;

  RawService();
  virtual ~RawService();

  void AddUnary(const char* path,
                std::function<grpc::ServerUnaryReactor*(Context*, const Bytes*, Bytes*)> start);
  void AddServerStream(
      const char* path,
      std::function<grpc::ServerWriteReactor<Bytes>*(Context*, const Bytes*)> start);
  void AddBidiStream(const char* path,
                     std::function<grpc::ServerBidiReactor<Bytes, Bytes>*(Context*)> start);

  // Call this after the last method has been added. The service must outlive the server.
  void RegisterWith(grpc::ServerBuilder& builder);

 private:
  class Methods;

  const std::unique_ptr<Methods> methods_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_GRPC_INTERNAL_SHIM_H_
