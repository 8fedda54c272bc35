#include "client/native/connection.h"

#include <chrono>
#include <future>

#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/impl/proto_utils.h"
#include "kernels/tensor/errors.h"

namespace partita {

using google::protobuf::Message;

Connection::Connection(std::string address, double timeout_seconds)
    : address_(std::move(address)), timeout_seconds_(timeout_seconds) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  channel_ = grpc::CreateCustomChannel(address_, grpc::InsecureChannelCredentials(), arguments);
}

absl::Status Connection::Exchange(std::string_view method, const Message& request,
                                  Message& response) const {
  grpc::ClientContext context;
  if (timeout_seconds_ > 0) {
    const std::chrono::duration<double> timeout(timeout_seconds_);
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::duration_cast<std::chrono::microseconds>(timeout));
  }
  const std::string path = absl::StrCat("/partita.v1.Partita/", method);
  const auto outcome = std::make_shared<std::promise<grpc::Status>>();
  grpc::TemplatedGenericStubCallback<Message, Message> stub(channel_);
  stub.UnaryCall(&context, path, {}, &request, &response,
                 [outcome](grpc::Status status) { outcome->set_value(std::move(status)); });
  const grpc::Status status = outcome->get_future().get();
  if (status.ok()) return absl::OkStatus();
  const absl::Status error(static_cast<absl::StatusCode>(status.error_code()),
                           status.error_message());
  return absl::IsUnavailable(error)
             ? WithContext(error, "the daemon at ", address_, " is unavailable")
             : error;
}

}  // namespace partita
