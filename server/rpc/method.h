// What a protocol adapter gives the server. Nothing here needs gRPC's headers.

#ifndef PARTITA_SERVER_RPC_METHOD_H_
#define PARTITA_SERVER_RPC_METHOD_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "kernels/ops/cancellation.h"
#include "kernels/tensor/tensor.h"
#include "server/state/durability.h"

namespace partita {

// The rest of a call that has given up its thread while it waits.
struct Sequel {
  // Calls back, from any thread, once the call can go on.
  std::function<void(std::function<void()>)> when_ready;
  // Takes the handler's place, with the same request and response. It may block.
  std::function<absl::Status()> finish;
};

// One request in progress.
struct Rpc {
  // Has the client's deadline, and is cancelled if the client leaves.
  Cancellation cancellation;
  // If the handler sets it, the reply waits for it, on no thread.
  Receipt receipt;
  // If this is true, the handler may set the sequel, and what it then returns does not count.
  bool allows_sequel = false;
  std::optional<Sequel> sequel;
};

struct Method {
  // Such as "/partita.v1.Partita/Run".
  std::string path;
  const google::protobuf::Message* request_prototype;
  const google::protobuf::Message* response_prototype;
  // Runs on a thread of its own, so it may block. It may take from the request.
  std::function<absl::Status(Rpc&, google::protobuf::Message&, google::protobuf::Message&)> handle;
  // Only a stream of calls has this. It writes a failed call's status into an empty response.
  std::function<void(const absl::Status&, google::protobuf::Message&)> report_failure;

  bool is_stream() const { return report_failure != nullptr; }
};

// The methods of one gRPC service.
using Service = std::vector<Method>;

// The body's status. If a library throws, unwinding has undone the call, so the daemon can go on.
absl::Status CatchingExceptions(absl::FunctionRef<absl::Status()> body);

// Makes Methods of the member functions of an adapter.
template <typename Adapter>
class ServiceBuilder {
 public:
  ServiceBuilder(std::string_view name, std::shared_ptr<Adapter> adapter)
      : name_(name), adapter_(std::move(adapter)) {}

  template <typename Request, typename Response>
  ServiceBuilder& Add(std::string_view name,
                      absl::Status (Adapter::*member)(Rpc&, Request&, Response&)) {
    const auto handle = [adapter = adapter_, member](Rpc& rpc, google::protobuf::Message& request,
                                                     google::protobuf::Message& response) {
      return std::invoke(member, *adapter, rpc, static_cast<Request&>(request),
                         static_cast<Response&>(response));
    };
    service_.push_back({.path = "/" + name_ + "/" + std::string(name),
                        .request_prototype = &Request::default_instance(),
                        .response_prototype = &Response::default_instance(),
                        .handle = handle});
    return *this;
  }

  // A bidirectional stream, in which `member` answers each request in turn.
  template <typename Request, typename Response>
  ServiceBuilder& AddStream(std::string_view name,
                            absl::Status (Adapter::*member)(Rpc&, Request&, Response&),
                            void (*report_failure)(const absl::Status&, Response&)) {
    Add(name, member);
    service_.back().report_failure = [report_failure](const absl::Status& status,
                                                      google::protobuf::Message& response) {
      report_failure(status, static_cast<Response&>(response));
    };
    return *this;
  }

  Service Build() { return std::move(service_); }

 private:
  std::string name_;
  std::shared_ptr<Adapter> adapter_;
  Service service_;
};

// Clients start to refuse trailers at 8 KiB. A failure inside a stream is cut to the same length.
inline constexpr size_t kMaxStatusBytes = 7000;

// A status's message as valid UTF-8 that, percent-encoded, fits in `limit` bytes.
// What is too long loses its middle.
std::string FitMessage(std::string_view message, size_t limit);

// Fails if the tensors would not fit in a reply, given that an element takes at
// least `element_bytes` there.
absl::Status CheckReplySize(std::span<const Tensor> tensors, size_t element_bytes = 0);

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_METHOD_H_
