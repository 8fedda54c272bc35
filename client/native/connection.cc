#include "client/native/connection.h"

#include <chrono>
#include <fstream>
#include <future>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "formats/io/text.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/impl/proto_utils.h"
#include "tensor/errors.h"

namespace partita {

using google::protobuf::Message;

namespace {

std::string FromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// Fills in what is missing from the environment.
Credentials Completed(Credentials given) {
  if (given.token.empty() && given.token_file.empty()) {
    given.token = FromEnvironment("PARTITA_TOKEN");
    given.token_file = FromEnvironment("PARTITA_TOKEN_FILE");
  }
  if (given.ca_file.empty()) given.ca_file = FromEnvironment("PARTITA_TLS_CA");
  if (given.cert_file.empty()) given.cert_file = FromEnvironment("PARTITA_TLS_CERT");
  if (given.key_file.empty()) given.key_file = FromEnvironment("PARTITA_TLS_KEY");
  const std::string tls = absl::AsciiStrToLower(FromEnvironment("PARTITA_TLS"));
  given.tls |= (!tls.empty() && tls != "0" && tls != "false") || !given.ca_file.empty() ||
               !given.cert_file.empty() || !given.key_file.empty();
  return given;
}

// Returns an empty string for an empty path.
absl::StatusOr<std::string> ReadText(const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read '", path, "'"));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  std::string text = DecodeLines(bytes.str());
  if (absl::StripAsciiWhitespace(text).empty()) return InvalidArgument("'", path, "' is empty");
  return text;
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadText(path));
  if (path.empty() || absl::StrContains(text, "-----BEGIN ")) return text;
  return InvalidArgument("'", path, "' is not a PEM file");
}

absl::StatusOr<std::string> TokenOf(const Credentials& credentials) {
  ASSIGN_OR_RETURN(std::string token, credentials.token.empty() ? ReadText(credentials.token_file)
                                                                : credentials.token);
  absl::StripAsciiWhitespace(&token);
  if (std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  return InvalidArgument("a token must be one word of ASCII characters");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TransportOf(
    const Credentials& credentials) {
  if (!credentials.tls) return grpc::InsecureChannelCredentials();
  if (credentials.cert_file.empty() != credentials.key_file.empty())
    return InvalidArgument("mutual TLS needs both a certificate and its key");
  grpc::SslCredentialsOptions options;
  ASSIGN_OR_RETURN(options.pem_root_certs, ReadPem(credentials.ca_file));
  ASSIGN_OR_RETURN(options.pem_cert_chain, ReadPem(credentials.cert_file));
  ASSIGN_OR_RETURN(options.pem_private_key, ReadPem(credentials.key_file));
  return grpc::SslCredentials(options);
}

}  // namespace

Connection::Connection(std::string address, double timeout_seconds, const Credentials& credentials)
    : address_(std::move(address)), timeout_seconds_(timeout_seconds) {
  opened_ = Open(Completed(credentials));
}

absl::Status Connection::Open(const Credentials& credentials) {
  ASSIGN_OR_RETURN(token_, TokenOf(credentials));
  ASSIGN_OR_RETURN(const std::shared_ptr<grpc::ChannelCredentials> transport,
                   TransportOf(credentials));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  channel_ = grpc::CreateCustomChannel(address_, transport, arguments);
  return absl::OkStatus();
}

absl::Status Connection::CheckHealth(bool is_alive_enough) const {
  // These have the wire format of grpc.health.v1's messages.
  constexpr int kServing = 1;
  google::protobuf::StringValue service;
  if (is_alive_enough) service.set_value("liveness");
  google::protobuf::Int32Value state;
  RETURN_IF_ERROR(Exchange("/grpc.health.v1.Health/Check", service, state));
  if (state.value() == kServing) return absl::OkStatus();
  return Error(absl::StatusCode::kUnavailable, "the daemon at ", address_,
               " is not ready: some model has no version available, or it is stopping");
}

absl::Status Connection::Exchange(const std::string& path, const Message& request,
                                  Message& response) const {
  RETURN_IF_ERROR(opened_);
  grpc::ClientContext context;
  if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  if (timeout_seconds_ > 0) {
    const std::chrono::duration<double> timeout(timeout_seconds_);
    context.set_deadline(std::chrono::system_clock::now() +
                         std::chrono::duration_cast<std::chrono::microseconds>(timeout));
  }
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
