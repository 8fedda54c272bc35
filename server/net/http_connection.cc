#include "server/net/http_connection.h"

#include <poll.h>
#include <sys/socket.h>
#include <zlib.h>

#include <array>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/string_body.hpp"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

namespace http = boost::beast::http;

constexpr uint32_t kMaxHeaderBytes = 64 << 10;
// One task reads about this much at most, so that it does not hold up the others.
constexpr size_t kMaxBytesPerTask = 4 << 20;
// Longer than load balancers keep an idle connection, or a request could cross the closing.
constexpr std::chrono::minutes kIdleLimit(11);
// Within a request.
constexpr std::chrono::seconds kSilenceLimit(60);
// How often a call looks whether its client has left.
constexpr std::chrono::milliseconds kWatchPeriod(50);

HttpResponse TooLarge(uint64_t limit) {
  HttpResponse response = HttpResponse::Failure(InvalidArgument(
      "the request's body is larger than ", limit >> 20, " MiB; see --rest_api_max_body_mb"));
  response.code = 413;
  return response;
}

// It stops once it has more than `limit` bytes.
absl::StatusOr<std::string> Gunzip(std::string& packed, uint64_t limit) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  constexpr int kWithAnyHeader = MAX_WBITS + 32;
  if (inflateInit2(&stream, kWithAnyHeader) != Z_OK)
    return ResourceExhausted("zlib is out of memory");
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string plain;
  std::array<char, 1 << 16> piece;
  for (int result = Z_OK; result != Z_STREAM_END && plain.size() <= limit;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END)
      return InvalidArgument("the request's body is not whole gzip data");
    plain.append(piece.data(), piece.size() - stream.avail_out);
  }
  return plain;
}

// A browser can only send a token as the password of Basic authentication.
std::string AsBearer(std::string_view authorization) {
  constexpr std::string_view kScheme = "Basic ";
  std::string pair;
  if (absl::StartsWithIgnoreCase(authorization, kScheme) &&
      absl::Base64Unescape(authorization.substr(kScheme.size()), &pair))
    return "Bearer " + pair.substr(pair.find(':') + 1);
  return std::string(authorization);
}

// One task at a time works on it, and that task keeps it alive.
class Connection final : public Drain::Member, public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::shared_ptr<Socket> socket, HttpSite& site)
      : socket_(std::move(socket)), site_(site) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override { socket_->Release(held_bytes_); }

  void StartRequest() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(site_.entrance.max_body_bytes);
    has_seen_header_ = false;
    NoteUse();
    if (input_.empty()) {
      is_idle_ = true;
      AwaitInput(&Connection::Read, kIdleLimit);
    } else {
      loop().Post([self = shared_from_this()] { self->Read(); });
    }
  }

  // In the order in which a request passes these, so that it is seen in one of them.
  bool TryFinish(bool /*is_late*/) override {
    return !socket_->HasUnread() && is_idle_ && socket_->Unsent() == 0 &&
           Drain::Clock::now() - site_.last_use.load() >= Drain::kQuietTime;
  }

 private:
  using Step = void (Connection::*)();

  EventLoop& loop() const { return *site_.pipeline.loop(); }

  void NoteUse() { site_.last_use = Drain::Clock::now(); }

  void AwaitInput(Step next, std::chrono::seconds patience = kSilenceLimit) {
    Poller& poller = loop().poller();
    const Poller::TimerId timer = poller.After(patience, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->socket_->ShutDown();
    });
    poller.WhenReadable(socket_->descriptor(), [self = shared_from_this(), &poller, timer, next] {
      poller.Cancel(timer);
      std::invoke(next, *self);
    });
  }

  // False if the client has left.
  bool Receive() {
    std::array<char, 1 << 16> piece;
    for (size_t total = 0; total < kMaxBytesPerTask;) {
      const absl::StatusOr<size_t> count = socket_->Receive(piece);
      if (!count.ok()) return false;
      socket_->Hold(*count);
      held_bytes_ += *count;
      input_.append(piece.data(), *count);
      total += *count;
      if (*count < Socket::kRecordBytes) break;
    }
    return true;
  }

  // All that has been received is gone now, but for what is still to be parsed.
  void ReleaseInput() {
    socket_->Release(std::exchange(held_bytes_, input_.size()) - input_.size());
  }

  boost::system::error_code Parse() {
    boost::system::error_code error;
    size_t used = 0;
    while (!error && !parser_->is_done() && used < input_.size())
      used += parser_->put(boost::asio::buffer(input_) + used, error);
    input_.erase(0, used);
    return error == http::error::need_more ? boost::system::error_code() : error;
  }

  void Read() {
    is_idle_ = false;
    // Requests that came behind another are answered before more is read.
    boost::system::error_code error = Parse();
    const bool is_open = error || parser_->is_done() || Receive();
    if (!error) error = Parse();
    if (error) {
      site_.posting.Record({.peer = socket_->host()}, error == http::error::body_limit
                                                          ? ResourceExhausted("too large")
                                                          : InvalidArgument("not HTTP"));
      return Refuse(error == http::error::body_limit
                        ? TooLarge(site_.entrance.max_body_bytes)
                        : HttpResponse::Failure(
                              InvalidArgument("the request is not HTTP: ", error.message())));
    }
    const bool has_new_header = parser_->is_header_done() && !std::exchange(has_seen_header_, true);
    if (has_new_header && !TakeHeader()) return;
    if (parser_->is_done()) {
      Dispatch();
    } else if (is_open && has_new_header &&
               absl::EqualsIgnoreCase(parser_->get()[http::field::expect], "100-continue")) {
      output_ = "HTTP/1.1 100 Continue\r\n\r\n";
      after_writing_ = &Connection::Read;
      Write();
    } else if (is_open) {
      is_idle_ = !parser_->got_some();
      AwaitInput(&Connection::Read);
    }
  }

  // False if the request has been answered, which a stranger's is before its body is read.
  bool TakeHeader() {
    NoteUse();
    const auto& header = parser_->get();
    const std::string_view target = header.target();
    path_ = target.substr(0, target.find('?'));
    stays_open_ = header.keep_alive();
    omits_body_ = header.method() == http::verb::head;
    const bool is_get = omits_body_ || header.method() == http::verb::get;
    guard_ = is_get ? &site_.reading : &site_.posting;
    std::optional<HttpResponse> early = is_get ? site_.entrance.probe(path_) : std::nullopt;
    if (header.method() == http::verb::options && site_.entrance.allows_any_origin) early.emplace();
    if (!early) early = Authenticate(is_get && path_ == kStatusPagePath);
    if (!early) return true;
    response_ = *std::move(early);
    stays_open_ &= parser_->is_done();
    Reply();
    return false;
  }

  // Gives a refusal, or nothing. A browser sends its password whichever page has made the request,
  // so that counts for the status page alone.
  std::optional<HttpResponse> Authenticate(bool is_for_browser) {
    const std::string_view authorization = parser_->get()[http::field::authorization];
    rpc_ = std::make_shared<Rpc>();
    rpc_->peer = socket_->host();
    const absl::Status status = guard_->Authenticate(
        *rpc_, is_for_browser ? AsBearer(authorization) : std::string(authorization));
    if (status.ok()) return std::nullopt;
    guard_->Record(*rpc_, status);
    HttpResponse refusal = HttpResponse::Failure(status);
    refusal.headers = absl::StrCat("WWW-Authenticate: ", is_for_browser ? "Basic" : "Bearer",
                                   " realm=\"Partita\"\r\n");
    return refusal;
  }

  void Dispatch() {
    rpc_->client.set_parents(&site_.lifetime, &site_.lifetime);
    if (site_.entrance.timeout.count() > 0) {
      rpc_->client.LimitTo(site_.entrance.timeout);
      rpc_->deadline = std::chrono::system_clock::now() + site_.entrance.timeout;
    }
    // So that a caller who is overloading the daemon can still see that it is.
    if (guard_ == &site_.reading) rpc_->queue_name += "/pages";
    WatchClient(loop().poller(), socket_, rpc_);
    const auto self = shared_from_this();
    guard_->Submit(
        *rpc_, parser_->get().body().size(),
        [self] {
          self->status_ =
              self->guard_->RunWithinLimits(*self->rpc_, [&] { return self->Answer(); });
        },
        [self](const absl::Status& refusal) {
          self->status_.Update(refusal);
          self->ReplyOnceStored();
        });
  }

  // Cancels the call if its client closes the connection, or even only its own half of it.
  static void WatchClient(Poller& poller, std::weak_ptr<Socket> client, std::weak_ptr<Rpc> call) {
    poller.After(kWatchPeriod, [&poller, client = std::move(client), call = std::move(call)] {
      const std::shared_ptr<Socket> socket = client.lock();
      const std::shared_ptr<Rpc> rpc = call.lock();
      if (socket == nullptr || rpc == nullptr) return;
      pollfd hang_up{.fd = socket->descriptor(), .events = POLLRDHUP};
      poll(&hang_up, 1, 0) > 0 ? rpc->client.Cancel() : WatchClient(poller, client, call);
    });
  }

  absl::Status Answer() {
    http::request<http::string_body> message = parser_->release();
    HttpRequest request{.method = omits_body_ ? "GET" : std::string(message.method_string()),
                        .path = path_,
                        .body = std::move(message.body())};
    const uint64_t limit = site_.entrance.max_body_bytes;
    if (absl::EqualsIgnoreCase(message[http::field::content_encoding], "gzip")) {
      ASSIGN_OR_RETURN(request.body,
                       HeapGuard::Throwing([&] { return Gunzip(request.body, limit); }));
    }
    if (request.body.size() <= limit) return site_.entrance.handle(*rpc_, request, response_);
    response_ = TooLarge(limit);
    rpc_->failure_in_body = ResourceExhausted("too large");
    return absl::OkStatus();
  }

  void ReplyOnceStored() {
    const PendingFlush pending_flush = std::move(rpc_->pending_flush);
    if (pending_flush == nullptr) return Conclude();
    pending_flush->WhenOver([self = shared_from_this()](const absl::Status& stored) {
      if (!stored.ok()) self->status_ = stored;
      self->Conclude();
    });
  }

  void Conclude() {
    const absl::Status status = std::exchange(status_, {});
    if (!status.ok()) response_ = HttpResponse::Failure(status);
    guard_->Record(*rpc_, status);
    reservation_ = site_.pipeline.ReserveReply(*rpc_, response_.body.size());
    Reply();
  }

  void Refuse(HttpResponse response) {
    response_ = std::move(response);
    stays_open_ = omits_body_ = false;
    Reply();
  }

  void Reply() {
    const HttpResponse response = std::exchange(response_, {});
    rpc_ = nullptr;
    parser_.reset();
    ReleaseInput();
    // A stopping server still answers the requests that have come behind this one.
    if (site_.drain.has_begun() && input_.empty()) stays_open_ = false;
    constexpr char kAnyOrigin[] =
        "Access-Control-Allow-Origin: *\r\nAccess-Control-Allow-Methods: POST, GET\r\n"
        "Access-Control-Allow-Headers: Content-Type, Authorization\r\n";
    const bool is_shared = site_.entrance.allows_any_origin && response.may_cross_origins;
    output_ = absl::StrCat(
        "HTTP/1.1 ", response.code, " ",
        std::string_view(http::obsolete_reason(http::int_to_status(response.code))),
        "\r\nContent-Type: ", response.content_type, "\r\nContent-Length: ", response.body.size(),
        "\r\nX-Content-Type-Options: nosniff\r\nConnection: ", stays_open_ ? "keep-alive" : "close",
        "\r\n", response.headers, is_shared ? kAnyOrigin : "", "\r\n",
        omits_body_ ? std::string_view() : response.body);
    after_writing_ = stays_open_ ? &Connection::StartRequest : &Connection::Linger;
    Write();
  }

  void Write() {
    while (written_ < output_.size()) {
      iovec rest{.iov_base = output_.data() + written_, .iov_len = output_.size() - written_};
      const absl::StatusOr<size_t> count = socket_->Send({&rest, 1});
      if (!count.ok()) return;
      if (*count == 0) return AwaitRoom();
      written_ += *count;
    }
    std::string().swap(output_);
    written_ = 0;
    if (input_.empty()) input_.shrink_to_fit();
    reservation_ = nullptr;
    std::invoke(after_writing_, *this);
  }

  // A socket counts as writable only once much of its buffer is free, which may take a slow reader
  // any time. It is the kernel that sees whether the client takes anything at all, and that ends
  // the connection if not; see TuneConnection.
  void AwaitRoom() {
    loop().poller().WhenWritable(socket_->descriptor(),
                                 [self = shared_from_this()] { self->Write(); });
  }

  // A client that is still sending would lose the reply if the socket closed at once.
  void Linger() {
    shutdown(socket_->descriptor(), SHUT_WR);
    is_idle_ = true;
    closing_time_ = std::chrono::steady_clock::now() + kSilenceLimit;
    Discard();
  }

  void Discard() {
    const bool is_open = Receive();
    input_.clear();
    ReleaseInput();
    if (is_open && std::chrono::steady_clock::now() < closing_time_)
      AwaitInput(&Connection::Discard);
  }

  const std::shared_ptr<Socket> socket_;
  HttpSite& site_;
  std::string input_;
  size_t held_bytes_ = 0;
  std::optional<http::request_parser<http::string_body>> parser_;
  bool has_seen_header_ = false;
  bool stays_open_ = false;
  bool omits_body_ = false;
  // It has no part of a request, and no reply to write.
  std::atomic<bool> is_idle_ = false;
  std::string path_;
  RequestPipeline::MethodGuard* guard_ = nullptr;
  std::shared_ptr<Rpc> rpc_;
  absl::Status status_;
  Admission::ReplyReservation reservation_;
  HttpResponse response_;
  std::string output_;
  size_t written_ = 0;
  Step after_writing_ = nullptr;
  std::chrono::steady_clock::time_point closing_time_;
};

}  // namespace

void ServeHttp(std::shared_ptr<Socket> socket, HttpSite& site) {
  const auto connection = std::make_shared<Connection>(std::move(socket), site);
  site.drain.Add(connection);
  connection->StartRequest();
}

}  // namespace partita
