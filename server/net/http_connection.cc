#include "server/net/http_connection.h"

#include <sys/socket.h>
#include <zlib.h>

#include <array>
#include <functional>

#include "absl/cleanup/cleanup.h"
#include "tensor/errors.h"
#include "tensor/heap_guard.h"

namespace partita {
namespace {

// How long a client may be silent between requests. It is longer than load balancers keep an idle
// connection, so that we never close one just as they send a request on it.
constexpr std::chrono::minutes kIdleLimit(11);
// How long a client may be silent within a request.
constexpr std::chrono::seconds kSilenceLimit(60);

// Stops once the result has more than `limit` bytes.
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

}  // namespace

HttpConnection::HttpConnection(std::shared_ptr<Socket> socket, Group& group)
    : socket_(std::move(socket)), group_(group), parser_(group.max_body_bytes) {}

HttpConnection::~HttpConnection() { socket_->Release(held_bytes_); }

void HttpConnection::Start() {
  group_.drain.Add(weak_from_this());
  StartRequest();
}

// The checks follow the order of a request's stages, so a request that moves on meanwhile is still
// seen by one of them.
bool HttpConnection::TryFinish(bool /*is_late*/) {
  return !socket_->HasUnread() && is_idle_ && socket_->Unsent() == 0 &&
         Drain::Clock::now() - group_.last_use.load() >= Drain::kQuietTime;
}

void HttpConnection::StartRequest() {
  group_.last_use = Drain::Clock::now();
  if (input_.empty()) {
    is_idle_ = true;
    AwaitInput(&HttpConnection::Read, kIdleLimit);
  } else {
    group_.loop.Post([self = shared_from_this()] { self->Read(); });
  }
}

void HttpConnection::AwaitInput(Step next, std::chrono::seconds timeout) {
  Poller& poller = group_.loop.poller();
  const Poller::TimerId timer = poller.After(timeout, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->socket_->ShutDown();
  });
  poller.WhenReadable(socket_->descriptor(), [self = shared_from_this(), &poller, timer, next] {
    poller.Cancel(timer);
    std::invoke(next, *self);
  });
}

bool HttpConnection::Receive() {
  std::array<char, 1 << 16> piece;
  for (size_t total = 0; total < Socket::kMaxBytesPerTask;) {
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

void HttpConnection::ReleaseInput() {
  socket_->Release(std::exchange(held_bytes_, input_.size()) - input_.size());
}

void HttpConnection::Read() {
  is_idle_ = false;
  // Pipelined requests that have arrived are answered before more is read.
  absl::Status parsed = parser_.Consume(input_);
  const bool is_open = !parsed.ok() || parser_.is_done() || Receive();
  if (parsed.ok()) parsed = parser_.Consume(input_);
  if (!parsed.ok()) {
    header_.reset();
    stays_open_ = false;
    return Reply(OnParseError(parsed));
  }
  const bool has_new_header = parser_.has_header() && !header_;
  if (has_new_header && !HandleHeader()) return;
  if (parser_.is_done()) {
    OnRequest(parser_.body().size());
  } else if (is_open && has_new_header && header_->expects_continue) {
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    after_writing_ = &HttpConnection::Read;
    Write();
  } else if (is_open) {
    is_idle_ = !parser_.has_begun();
    AwaitInput(&HttpConnection::Read, kSilenceLimit);
  }
}

bool HttpConnection::HandleHeader() {
  group_.last_use = Drain::Clock::now();
  header_ = parser_.header();
  stays_open_ = header_->keeps_alive;
  const bool is_preflight = group_.allows_any_origin && header_->method == "OPTIONS";
  std::optional<HttpResponse> early = is_preflight ? HttpResponse() : OnHeader(*header_);
  if (!early) return true;
  // The unread rest of the body would be taken for the next request.
  stays_open_ &= parser_.is_done();
  Reply(*early);
  return false;
}

absl::StatusOr<HttpRequest> HttpConnection::TakeRequest() {
  HttpRequest request{.method = std::string(header_->method),
                      .path = std::string(header_->path),
                      .body = std::move(parser_.body())};
  if (!header_->is_gzipped) return request;
  const auto gunzip = [&] { return Gunzip(request.body, group_.max_body_bytes); };
  ASSIGN_OR_RETURN(request.body, HeapGuard::Throwing(gunzip));
  return request;
}

void HttpConnection::Reply(const HttpResponse& response, std::shared_ptr<void> reservation) {
  reservation_ = std::move(reservation);
  const bool omits_body = header_ && header_->omits_body;
  header_.reset();
  parser_.Reset();
  ReleaseInput();
  // A stopping server still answers the requests that are pipelined behind this one.
  if (group_.drain.has_begun() && input_.empty()) stays_open_ = false;
  constexpr char kAnyOrigin[] =
      "Access-Control-Allow-Origin: *\r\nAccess-Control-Allow-Methods: POST, GET\r\n"
      "Access-Control-Allow-Headers: Content-Type, Authorization\r\n";
  const bool is_shared = group_.allows_any_origin && response.may_cross_origins;
  output_ = absl::StrCat(
      "HTTP/1.1 ", response.code, " ", HttpReasonPhrase(response.code),
      "\r\nContent-Type: ", response.content_type, "\r\nContent-Length: ", response.body.size(),
      "\r\nX-Content-Type-Options: nosniff\r\nConnection: ", stays_open_ ? "keep-alive" : "close",
      "\r\n", response.headers, is_shared ? kAnyOrigin : "", "\r\n",
      omits_body ? std::string_view() : response.body);
  after_writing_ = stays_open_ ? &HttpConnection::StartRequest : &HttpConnection::Linger;
  Write();
}

void HttpConnection::Write() {
  while (written_ < output_.size()) {
    iovec rest{.iov_base = output_.data() + written_, .iov_len = output_.size() - written_};
    const absl::StatusOr<size_t> count = socket_->Send({&rest, 1});
    if (!count.ok()) return;
    if (*count == 0) {
      // This wait has no timeout. A socket is writable only once much of its buffer is free, which
      // may take a slow reader any time. The kernel sees whether the client takes anything at all,
      // and ends the connection if not; see TuneConnection.
      return group_.loop.poller().WhenWritable(socket_->descriptor(),
                                               [self = shared_from_this()] { self->Write(); });
    }
    written_ += *count;
  }
  std::string().swap(output_);
  written_ = 0;
  if (input_.empty()) input_.shrink_to_fit();
  reservation_ = nullptr;
  std::invoke(after_writing_, *this);
}

// Closes gently: a client that is still sending would lose the reply if the socket closed at once.
void HttpConnection::Linger() {
  shutdown(socket_->descriptor(), SHUT_WR);
  is_idle_ = true;
  closing_time_ = std::chrono::steady_clock::now() + kSilenceLimit;
  Discard();
}

void HttpConnection::Discard() {
  const bool is_open = Receive();
  input_.clear();
  ReleaseInput();
  if (is_open && std::chrono::steady_clock::now() < closing_time_)
    AwaitInput(&HttpConnection::Discard, kSilenceLimit);
}

}  // namespace partita
