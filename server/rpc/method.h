// The interface between the server and the protocol adapters in server/api: what a handler is
// given, and how it is registered. Nothing here needs gRPC's headers.

#ifndef PARTITA_SERVER_RPC_METHOD_H_
#define PARTITA_SERVER_RPC_METHOD_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/message.h"
#include "kernels/framework/cancellation.h"
#include "server/net/http.h"
#include "server/rpc/guard/caller.h"
#include "server/runtime/callable.h"
#include "server/session/session_table.h"
#include "tensor/errors.h"

namespace partita {

// The rest of a call that has given up its thread while it waits, such as for a batch.
struct Continuation {
  // Calls back, from any thread, once the call can go on.
  std::function<void(std::function<void()>)> when_ready;
  // Takes the handler's place, with the same request and response. It may block.
  std::function<absl::Status()> finish;
};

// Who sent a request, and when.
struct RequestInfo {
  // The client's address, without its port.
  std::string peer;
  // Null until the request is authenticated, so a handler always has one.
  std::shared_ptr<const Caller> caller;
  // The admission queue whose limits the request counts against.
  std::string queue_name;
  std::chrono::steady_clock::time_point arrival;
  // Unset unless its handler has started.
  std::optional<std::chrono::steady_clock::time_point> start;
  // A failure that a handler has reported inside a successful response, for metrics and logs.
  absl::Status failure_in_body;
};

// One request in progress. A stream has one for all of its requests.
struct Rpc : RequestInfo {
  const Cancellation& cancellation() const { return limited ? *limited : client; }
  SessionClient session_client() const {
    return {.owner = caller->name(), .connection = connection.get()};
  }
  // Returns the context in which the handler calls functions.
  CallContext Context() {
    return {.cancellation = &cancellation(),
            .pending_flush = &pending_flush,
            .files = caller->files(),
            .access_policy = caller->is_confined() ? caller.get() : nullptr,
            .redirect = redirect ? &*redirect : nullptr};
  }

  // Null over HTTP.
  std::shared_ptr<ClientConnection> connection;
  // Whether the request runs however long it has waited, even if its client has left. See Method.
  bool is_never_shed = false;
  // This has the client's deadline, and is cancelled if the client leaves.
  Cancellation client;
  // A child of `client`, if the daemon has a time limit of its own for the request.
  std::optional<Cancellation> limited;
  // If the handler sets this, the reply waits until the commit is stored, without holding a thread.
  PendingFlush pending_flush;
  // If this is true, the handler may set `continuation`, in which case its own status is ignored.
  bool allows_continuation = false;
  std::optional<Continuation> continuation;

  // Set if the request may be forwarded to another replica, which then gets the authorization and
  // the deadline too.
  std::optional<Redirect> redirect;
  std::string authorization;
  std::chrono::system_clock::time_point deadline = std::chrono::system_clock::time_point::max();
};

// Who may use a method, and when.
struct Access {
  // The lowest role that may call the method.
  Role role = Role::kAdmin;
  // The method frees memory or only lists things, so it is still offered when memory has run out.
  bool is_allowed_when_out_of_memory = false;
  // The method needs no token, takes only small requests, and does not queue behind other calls.
  bool is_public = false;
};

// One gRPC method and its handler.
struct Method {
  using RequestFilter = bool (*)(google::protobuf::io::CodedInputStream&);

  // Such as "/partita.v1.Partita/Run".
  std::string path;
  Access access;
  const google::protobuf::Message* request_prototype;
  const google::protobuf::Message* response_prototype;
  // The handler may block, and may move data out of the request.
  std::function<absl::Status(Rpc&, google::protobuf::Message&, google::protobuf::Message&)> handle;
  bool is_stream = false;
  // Whether another replica can answer it, because it needs nothing that an earlier request has
  // left on this one.
  bool is_forwardable = false;
  // Picks the requests that are exempt from load shedding. They are quick and clients do not retry
  // them, so shedding one would leak or lose what the client has opened. Null if there are none.
  RequestFilter is_never_shed = nullptr;
  // Writes a failed call's status into an empty response. If this is null, a failure ends the
  // stream.
  std::function<void(const absl::Status&, google::protobuf::Message&)> report_failure;
};

// The methods of one gRPC service.
using Service = std::vector<Method>;

// Returns a name such as "partita.v1.Partita".
inline std::string ServiceName(const Service& service) {
  const std::string& path = service.front().path;
  return path.substr(1, path.rfind('/') - 1);
}

// Answers an HTTP request, and may block. The response is used only if the handler succeeds.
using HttpHandler = std::function<absl::Status(Rpc&, const HttpRequest&, HttpResponse&)>;

// Builds a Service from the member functions of an adapter. Before each of them runs,
// `Adapter::Authorize(caller, request)` checks that what the request names is in the caller's
// scope.
template <typename Adapter>
class ServiceBuilder {
 public:
  ServiceBuilder(std::string_view name, std::shared_ptr<Adapter> adapter)
      : name_(name), adapter_(std::move(adapter)) {}

  template <typename Request, typename Response>
  ServiceBuilder& Add(std::string_view name, Role role,
                      absl::Status (Adapter::*member)(Rpc&, Request&, Response&)) {
    const auto handle = [adapter = adapter_, member](
                            Rpc& rpc, google::protobuf::Message& request,
                            google::protobuf::Message& response) -> absl::Status {
      RETURN_IF_ERROR(Adapter::Authorize(*rpc.caller, static_cast<const Request&>(request)));
      return std::invoke(member, *adapter, rpc, static_cast<Request&>(request),
                         static_cast<Response&>(response));
    };
    service_.push_back({.path = "/" + name_ + "/" + std::string(name),
                        .access = {.role = role},
                        .request_prototype = &Request::default_instance(),
                        .response_prototype = &Response::default_instance(),
                        .handle = handle});
    return *this;
  }

  // Adds a bidirectional stream, in which `member` answers each request in turn.
  template <typename Request, typename Response>
  ServiceBuilder& AddStream(std::string_view name, Role role,
                            absl::Status (Adapter::*member)(Rpc&, Request&, Response&),
                            void (*report_failure)(const absl::Status&, Response&) = nullptr) {
    Add(name, role, member);
    service_.back().is_stream = true;
    if (report_failure == nullptr) return *this;
    service_.back().report_failure = [report_failure](const absl::Status& status,
                                                      google::protobuf::Message& response) {
      report_failure(status, static_cast<Response&>(response));
    };
    return *this;
  }

  // Sets Access::is_allowed_when_out_of_memory for the method that was added last.
  ServiceBuilder& AllowWhenOutOfMemory() {
    service_.back().access.is_allowed_when_out_of_memory = true;
    return *this;
  }

  // Sets Method::is_never_shed for the method that was added last.
  ServiceBuilder& NeverShed(Method::RequestFilter filter =
                                [](google::protobuf::io::CodedInputStream& /*any*/) {
                                  return true;
                                }) {
    service_.back().is_never_shed = filter;
    return *this;
  }

  // Sets Method::is_forwardable for all the methods added so far.
  ServiceBuilder& Forwardable() {
    for (Method& method : service_) method.is_forwardable = true;
    return *this;
  }

  Service Build() { return std::move(service_); }

 private:
  std::string name_;
  std::shared_ptr<Adapter> adapter_;
  Service service_;
};

}  // namespace partita

#endif  // PARTITA_SERVER_RPC_METHOD_H_
