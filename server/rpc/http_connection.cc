#include "server/rpc/http_connection.h"

#include <sys/socket.h>
#include <zlib.h>

#include <array>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/string_body.hpp"
#include "kernels/tensor/errors.h"

namespace partita {
namespace {

namespace http = boost::beast::http;

constexpr uint32_t kMaxHeaderBytes = 64 << 10;
// One task reads about this much at most, so that it does not hold up the others.
constexpr size_t kMaxBytesPerTurn = 4 << 20;
// Longer than load balancers keep an idle connection, or a request could cross the closing.
constexpr std::chrono::minutes kIdleLimit(11);
// Within a request or a reply.
constexpr std::chrono::seconds kSilenceLimit(60);

HttpResponse TooLarge(uint64_t limit) {
  HttpResponse response = HttpResponse::Failure(InvalidArgument(
      "the request's body is larger than ", limit >> 20, " MiB; see --rest_api_max_body_mb"));
  response.code = 413;
  return response;
}

// Nothing if it is damaged. It stops once it has more than `limit` bytes.
std::optional<std::string> Gunzip(std::string& packed, uint64_t limit) {
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  constexpr int kWithAnyHeader = MAX_WBITS + 32;
  if (inflateInit2(&stream, kWithAnyHeader) != Z_OK) return std::nullopt;
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string plain;
  std::array<char, 1 << 16> piece;
  for (int result = Z_OK; result != Z_STREAM_END && plain.size() <= limit;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) return std::nullopt;
    plain.append(piece.data(), piece.size() - stream.avail_out);
  }
  return plain;
}

// One task at a time works on it, and that task keeps it alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Descriptor socket, HttpSite& site) : socket_(std::move(socket)), site_(site) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { LeaveCall(); }

  void StartRequest() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(site_.entrance.max_body_bytes);
    has_seen_header_ = false;
    if (input_.empty()) {
      Await(&Poller::WhenReadable, &Connection::Read, kIdleLimit);
    } else {
      site_.loop.Post([self = shared_from_this()] { self->Read(); });
    }
  }

 private:
  using Step = void (Connection::*)();

  void Await(void (Poller::*when)(int, Task), Step next,
             std::chrono::seconds patience = kSilenceLimit) {
    Poller& poller = site_.loop.poller();
    const Poller::TimerId timer = poller.After(patience, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) shutdown(self->socket_.get(), SHUT_RDWR);
    });
    std::invoke(when, poller, socket_.get(), [self = shared_from_this(), &poller, timer, next] {
      poller.Cancel(timer);
      std::invoke(next, *self);
    });
  }

  // False if the client has left.
  bool Receive() {
    std::array<char, 1 << 16> piece;
    for (size_t total = 0; total < kMaxBytesPerTurn; total += piece.size()) {
      const ssize_t count = recv(socket_.get(), piece.data(), piece.size(), 0);
      if (count <= 0) return count < 0 && errno == EAGAIN;
      input_.append(piece.data(), count);
      if (count < std::ssize(piece)) break;
    }
    return true;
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
    // Requests that came behind another are answered before more is read.
    boost::system::error_code error = Parse();
    const bool is_open = error || parser_->is_done() || Receive();
    if (!error) error = Parse();
    if (error) {
      Refuse(error == http::error::body_limit ? TooLarge(site_.entrance.max_body_bytes)
                                              : HttpResponse::Failure(InvalidArgument(
                                                    "the request is not HTTP: ", error.message())));
    } else if (parser_->is_done()) {
      Dispatch();
    } else if (is_open && IsWaitingForLeave()) {
      output_ = "HTTP/1.1 100 Continue\r\n\r\n";
      after_writing_ = &Connection::Read;
      Write();
    } else if (is_open) {
      Await(&Poller::WhenReadable, &Connection::Read);
    }
  }

  bool IsWaitingForLeave() {
    return parser_->is_header_done() && !std::exchange(has_seen_header_, true) &&
           absl::EqualsIgnoreCase(parser_->get()[http::field::expect], "100-continue");
  }

  void Dispatch() {
    stays_open_ = parser_->get().keep_alive();
    omits_body_ = parser_->get().method() == http::verb::head;
    is_in_call_ = true;
    if (!site_.calls.Admit())
      return Refuse(HttpResponse::Failure(absl::UnavailableError("the daemon is shutting down")));
    rpc_.emplace().cancellation.set_parents(&site_.lifetime, &site_.lifetime);
    if (site_.entrance.timeout.count() > 0) rpc_->cancellation.LimitTo(site_.entrance.timeout);
    site_.loop.PostCall([self = shared_from_this()] { self->Answer(); },
                        [self = shared_from_this()] { self->ReplyOnceStored(); });
  }

  void Answer() {
    http::request<http::string_body> message = parser_->release();
    const absl::Status status = CatchingExceptions([&]() -> absl::Status {
      RETURN_IF_ERROR(rpc_->cancellation.Check());
      const std::string_view target = message.target();
      HttpRequest request{.method = omits_body_ ? "GET" : std::string(message.method_string()),
                          .path = std::string(target.substr(0, target.find('?'))),
                          .body = std::move(message.body())};
      const std::string_view encoding = message[http::field::content_encoding];
      if (absl::EqualsIgnoreCase(encoding, "gzip")) {
        std::optional<std::string> plain = Gunzip(request.body, site_.entrance.max_body_bytes);
        if (!plain) return InvalidArgument("the request's body is not whole gzip data");
        request.body = *std::move(plain);
      }
      const bool fits = request.body.size() <= site_.entrance.max_body_bytes;
      response_ = fits ? HttpResponse() : TooLarge(site_.entrance.max_body_bytes);
      if (!fits || (request.method == "OPTIONS" && site_.entrance.allows_any_origin))
        return absl::OkStatus();
      return site_.entrance.handle(*rpc_, request, response_);
    });
    if (!status.ok()) response_ = HttpResponse::Failure(status);
  }

  void ReplyOnceStored() {
    const Receipt receipt = std::move(rpc_->receipt);
    if (receipt == nullptr) return Reply();
    receipt->WhenOver([self = shared_from_this()](const absl::Status& stored) {
      if (!stored.ok()) self->response_ = HttpResponse::Failure(stored);
      self->Reply();
    });
  }

  void Refuse(HttpResponse response) {
    response_ = std::move(response);
    stays_open_ = omits_body_ = false;
    Reply();
  }

  void Reply() {
    const HttpResponse response = std::exchange(response_, {});
    constexpr char kAnyOrigin[] =
        "Access-Control-Allow-Origin: *\r\nAccess-Control-Allow-Methods: POST, GET\r\n"
        "Access-Control-Allow-Headers: Content-Type\r\n";
    output_ = absl::StrCat(
        "HTTP/1.1 ", response.code, " ",
        std::string_view(http::obsolete_reason(http::int_to_status(response.code))),
        "\r\nContent-Type: ", response.content_type, "\r\nContent-Length: ", response.body.size(),
        "\r\nX-Content-Type-Options: nosniff\r\nConnection: ", stays_open_ ? "keep-alive" : "close",
        "\r\n", site_.entrance.allows_any_origin ? kAnyOrigin : "", "\r\n",
        omits_body_ ? std::string_view() : response.body);
    after_writing_ = stays_open_ ? &Connection::StartRequest : &Connection::Close;
    Write();
  }

  void Write() {
    while (written_ < output_.size()) {
      const ssize_t count =
          send(socket_.get(), output_.data() + written_, output_.size() - written_, MSG_NOSIGNAL);
      if (count < 0 && errno == EAGAIN) return Await(&Poller::WhenWritable, &Connection::Write);
      if (count < 0) return;
      written_ += count;
    }
    std::string().swap(output_);
    written_ = 0;
    if (input_.empty()) input_.shrink_to_fit();
    LeaveCall();
    std::invoke(after_writing_, *this);
  }

  // A client that is still sending would lose the reply if the socket closed at once.
  void Close() {
    shutdown(socket_.get(), SHUT_WR);
    parser_.reset();
    closing_time_ = std::chrono::steady_clock::now() + kSilenceLimit;
    Discard();
  }

  void Discard() {
    const bool is_open = Receive();
    input_.clear();
    if (is_open && std::chrono::steady_clock::now() < closing_time_)
      Await(&Poller::WhenReadable, &Connection::Discard);
  }

  void LeaveCall() {
    if (std::exchange(is_in_call_, false)) site_.calls.Leave();
  }

  const Descriptor socket_;
  HttpSite& site_;
  std::string input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  bool has_seen_header_ = false;
  bool stays_open_ = false;
  bool omits_body_ = false;
  bool is_in_call_ = false;
  std::optional<Rpc> rpc_;
  HttpResponse response_;
  std::string output_;
  size_t written_ = 0;
  Step after_writing_ = nullptr;
  std::chrono::steady_clock::time_point closing_time_;
};

}  // namespace

void ServeHttp(Descriptor socket, HttpSite& site) {
  std::make_shared<Connection>(std::move(socket), site)->StartRequest();
}

}  // namespace partita
