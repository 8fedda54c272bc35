#include "server/rpc/http_port.h"

#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// A browser can only send a token as the password of Basic authentication.
std::string AsBearer(std::string_view authorization) {
  constexpr std::string_view kScheme = "Basic ";
  std::string pair;
  if (absl::StartsWithIgnoreCase(authorization, kScheme) &&
      absl::Base64Unescape(authorization.substr(kScheme.size()), &pair))
    return "Bearer " + pair.substr(pair.find(':') + 1);
  return std::string(authorization);
}

// Cancels the call if its client closes the connection, or even only its own half of it.
void CancelOnHangUp(Poller& poller, std::weak_ptr<Socket> client, std::weak_ptr<Rpc> call) {
  constexpr std::chrono::milliseconds kPollPeriod(50);
  poller.After(kPollPeriod, [&poller, client = std::move(client), call = std::move(call)] {
    const std::shared_ptr<Socket> socket = client.lock();
    const std::shared_ptr<Rpc> rpc = call.lock();
    if (socket == nullptr || rpc == nullptr) return;
    socket->HasHungUp() ? rpc->client.Cancel() : CancelOnHangUp(poller, client, call);
  });
}

}  // namespace

// Authenticates, queues and records each request of one connection.
class HttpPort::GuardedConnection final : public HttpConnection {
 public:
  GuardedConnection(std::shared_ptr<Socket> socket, HttpPort& port)
      : HttpConnection(std::move(socket), port.group_), port_(port) {}

 private:
  const HttpPortOptions& options() const { return port_.options_; }

  // Authenticates here, so that an unknown caller is refused before its body is read.
  std::optional<HttpResponse> OnHeader(const HttpHeader& header) override {
    const bool is_get = header.method == "GET";
    if (is_get) {
      if (std::optional<HttpResponse> probed = options().probe(header.path)) return probed;
    }
    guard_ = is_get ? &port_.get_guard_ : &port_.post_guard_;
    // A browser sends its password whichever site has made the request, so only one page takes it.
    const bool is_for_browser = is_get && header.path == options().browser_path;
    auto rpc = std::make_shared<Rpc>();
    rpc->peer = socket()->host();
    const absl::Status status = is_for_browser
                                    ? guard_->Authenticate(*rpc, AsBearer(header.authorization))
                                    : guard_->Authenticate(*rpc, header.authorization);
    if (status.ok()) {
      rpc_ = std::move(rpc);
      return std::nullopt;
    }
    guard_->Record(*rpc, status);
    HttpResponse refusal = options().report_failure(status);
    refusal.headers = absl::StrCat("WWW-Authenticate: ", is_for_browser ? "Basic" : "Bearer",
                                   " realm=\"Partita\"\r\n");
    return refusal;
  }

  void OnRequest(size_t body_bytes) override {
    rpc_->client.set_parents(&port_.lifetime_, &port_.lifetime_);
    if (options().timeout.count() > 0) {
      rpc_->client.LimitTo(options().timeout);
      rpc_->deadline = std::chrono::system_clock::now() + options().timeout;
    }
    // GETs queue apart, so that a caller who is overloading the daemon can still see that it is.
    if (guard_ == &port_.get_guard_) rpc_->queue_name += "/pages";
    CancelOnHangUp(port_.group_.loop.poller(), socket(), rpc_);
    const auto self = std::static_pointer_cast<GuardedConnection>(shared_from_this());
    guard_->Submit(
        *rpc_, body_bytes,
        [self] {
          self->status_ =
              self->guard_->RunWithinLimits(*self->rpc_, [&] { return self->Answer(); });
        },
        [self](const absl::Status& refusal) {
          self->status_.Update(refusal);
          WhenStored(std::move(self->rpc_->pending_flush), std::exchange(self->status_, {}),
                     [self](const absl::Status& status) { self->Finish(status); });
        });
  }

  HttpResponse OnParseError(const absl::Status& error) override {
    rpc_ = nullptr;
    port_.post_guard_.Record({.peer = socket()->host()}, error);
    return absl::IsResourceExhausted(error) ? TooLarge() : options().report_failure(error);
  }

  absl::Status Answer() {
    ASSIGN_OR_RETURN(const HttpRequest request, TakeRequest());
    if (request.body.size() <= options().max_body_bytes)
      return options().handle(*rpc_, request, response_);
    response_ = TooLarge();
    rpc_->failure_in_body = ResourceExhausted("too large");
    return absl::OkStatus();
  }

  void Finish(const absl::Status& status) {
    if (!status.ok()) response_ = options().report_failure(status);
    guard_->Record(*rpc_, status);
    Admission::ReplyReservation reservation =
        port_.pipeline_.ReserveReply(*rpc_, response_.body.size());
    rpc_ = nullptr;
    Reply(std::exchange(response_, {}), std::move(reservation));
  }

  HttpResponse TooLarge() const {
    HttpResponse response = options().report_failure(
        InvalidArgument("the request's body is larger than ", options().max_body_bytes >> 20,
                        " MiB; see --rest_api_max_body_mb"));
    response.code = 413;
    return response;
  }

  HttpPort& port_;
  // The rest belongs to the current request.
  RequestPipeline::MethodGuard* guard_ = nullptr;
  std::shared_ptr<Rpc> rpc_;
  absl::Status status_;
  HttpResponse response_;
};

HttpPort::HttpPort(HttpPortOptions options, RequestPipeline& pipeline, Drain& drain)
    : options_(std::move(options)),
      pipeline_(pipeline),
      group_{.loop = *pipeline.loop(),
             .drain = drain,
             .max_body_bytes = options_.max_body_bytes,
             .allows_any_origin = options_.allows_any_origin},
      get_guard_(pipeline.GuardOf("HTTP GET",
                                  {.role = Role::kCall, .is_allowed_when_out_of_memory = true})),
      post_guard_(pipeline.GuardOf("HTTP POST", {.role = Role::kCall})) {}

absl::Status HttpPort::Bind() {
  ASSIGN_OR_RETURN(listener_, Listener::Open(options_.address));
  return absl::OkStatus();
}

absl::Status HttpPort::Accept() {
  const auto serve = [this](std::shared_ptr<Socket> socket) {
    std::make_shared<GuardedConnection>(std::move(socket), *this)->Start();
  };
  return listener_->Start(group_.loop.poller(), {.connections = pipeline_.connections(),
                                                 .tls = options_.tls,
                                                 .protocol = "http/1.1",
                                                 .drain = &group_.drain,
                                                 .on_connection = serve});
}

}  // namespace partita
