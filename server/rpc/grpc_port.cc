#include "server/rpc/grpc_port.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/numbers.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/health_service.h"
#include "server/rpc/reactors.h"
#include "server/rpc/reflection_service.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// The limit on one connection's streams. It is more than a caller may have queued by default, so
// that further calls are refused rather than held back.
constexpr int kMaxStreams = 4096;

void SetChannelArguments(const std::vector<std::pair<std::string, std::string>>& arguments,
                         grpc::ServerBuilder& builder) {
  if (std::ranges::count(arguments, GRPC_ARG_MAX_CONCURRENT_STREAMS,
                         &std::pair<std::string, std::string>::first) == 0)
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreams);
  // Nothing here reads what channelz records about each call.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  for (const auto& [name, text] : arguments) {
    int number = 0;
    if (!absl::SimpleAtoi(text, &number)) {
      builder.AddChannelArgument(name, text);
    } else if (name == GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH) {
      builder.SetMaxReceiveMessageSize(number);
    } else {
      builder.AddChannelArgument(name, number);
    }
  }
}

}  // namespace

absl::Status GrpcPort::Bind() {
  for (const std::string& address : options_.addresses) {
    ASSIGN_OR_RETURN(std::unique_ptr<Listener> listener, Listener::Open(address));
    listeners_.push_back(std::move(listener));
  }
  return absl::OkStatus();
}

std::unique_ptr<RawService> GrpcPort::MakeService(const Service& methods,
                                                  Forwarder* forwarder) const {
  const bool is_for_peers = options_.is_for_peers;
  auto service = std::make_unique<RawService>();
  for (const Method& method : methods) {
    // The replica that forwards a request has counted it under the method's own name.
    const std::string name = is_for_peers ? "forwarded" + method.path : method.path.substr(1);
    const MethodBinding binding{
        .method = method,
        .guard = pipeline_.GuardOf(name, method.access),
        .drain = drain_,
        .forwarder = method.is_forwardable && !is_for_peers ? forwarder : nullptr,
        .is_for_peers = is_for_peers};
    if (method.is_stream && !is_for_peers) {
      service->AddBidiStream(method.path.c_str(), [binding](grpc::CallbackServerContext* context) {
        return StartCallStream(binding, *context);
      });
      continue;
    }
    service->AddUnary(
        method.path.c_str(), [binding](grpc::CallbackServerContext* context,
                                       const grpc::ByteBuffer* request, grpc::ByteBuffer* reply) {
          // gRPC does not look at the request again, so its memory can be freed before the call
          // runs.
          return StartUnaryCall(binding, *context, const_cast<grpc::ByteBuffer&>(*request), *reply);
        });
  }
  return service;
}

absl::Status GrpcPort::Build(Forwarder* forwarder) {
  grpc::ServerBuilder builder;
  const EndpointRole role =
      options_.is_for_peers ? EndpointRole::kPeerServer : EndpointRole::kServer;
  acceptor_ = AddSocketAcceptor(builder, *pipeline_.loop(), role, drain_);
  builder.SetMaxReceiveMessageSize(static_cast<int>(pipeline_.limits().message_bytes));
  SetChannelArguments(options_.channel_arguments, builder);
  if (!options_.is_for_peers) {
    AddReflection(options_.services);
    std::vector<std::string> names;
    std::ranges::transform(options_.services, std::back_inserter(names), ServiceName);
    services_.push_back(MakeHealthService(names, pipeline_.readiness(), drain_));
  }
  for (const Service& methods : options_.services)
    services_.push_back(MakeService(methods, forwarder));
  for (const auto& service : services_) service->RegisterWith(builder);
  server_ = builder.BuildAndStart();
  return server_ != nullptr ? absl::OkStatus() : absl::InternalError("gRPC did not start");
}

absl::Status GrpcPort::Accept() {
  for (const std::unique_ptr<Listener>& listener : listeners_) {
    RETURN_IF_ERROR(
        listener->Start(pipeline_.loop()->poller(), {.connections = pipeline_.connections(),
                                                     .tls = options_.tls,
                                                     .protocol = "h2",
                                                     .drain = &drain_,
                                                     .on_connection = std::ref(acceptor_)}));
  }
  return absl::OkStatus();
}

void GrpcPort::Stop() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  acceptor_ = nullptr;
  server_.reset();
}

}  // namespace partita
