#ifndef PARTITA_CLIENT_NATIVE_CONNECTION_H_
#define PARTITA_CLIENT_NATIVE_CONNECTION_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/native/credentials.h"
#include "partita/v1/partita.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace partita {

// Calls the native API of one daemon.
class Connection {
 public:
  // A timeout of zero seconds means none. If the credentials cannot be read, every call fails with
  // that error.
  Connection(std::string address, double timeout_seconds, const Credentials& credentials = {});

  // Asks the health service whether the daemon is ready or, with `is_alive_enough`, only whether it
  // is alive.
  absl::Status CheckHealth(bool is_alive_enough) const;

  template <typename Response>
  absl::StatusOr<Response> Call(std::string_view method,
                                const google::protobuf::Message& request) const {
    Response response;
    absl::Status status = Exchange("/partita.v1.Partita/" + std::string(method), request, response);
    if (!status.ok()) return status;
    return response;
  }

 private:
  absl::Status Open(const Credentials& credentials);
  absl::Status Exchange(const std::string& path, const google::protobuf::Message& request,
                        google::protobuf::Message& response) const;

  std::string address_;
  double timeout_seconds_;
  std::string token_;
  std::shared_ptr<grpc::Channel> channel_;
  absl::Status opened_;
};

}  // namespace partita

#endif  // PARTITA_CLIENT_NATIVE_CONNECTION_H_
