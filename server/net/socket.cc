#include "server/net/socket.h"

#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "server/net/connections.h"
#include "tensor/errors.h"

namespace partita {
namespace {

// Interprets the result of a system call that has just returned `count`.
absl::StatusOr<size_t> PlainOutcome(ssize_t count) {
  if (count >= 0) return count;
  if (errno == EAGAIN) return 0;
  return Error(absl::StatusCode::kUnavailable,
               "the connection failed: ", std::generic_category().message(errno));
}

// Returns zero if the socket has no such queue.
size_t QueueLength(int socket, int which) {
  int count = 0;
  ioctl(socket, which, &count);
  return count;
}

uint64_t NewConnectionId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Socket::Socket(Descriptor descriptor, std::string host, std::shared_ptr<Connections> connections)
    : descriptor_(std::move(descriptor)),
      host_(std::move(host)),
      connections_(std::move(connections)),
      client_(std::make_shared<ClientConnection>(NewConnectionId())) {}

Socket::~Socket() { connections_->Forget(*this); }

absl::StatusOr<size_t> Socket::TlsOutcome(int result) {
  if (result > 0) return result;
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return 0;
  return absl::UnavailableError(Tls::TakeError());
}

absl::StatusOr<Socket::Handshake> Socket::ContinueHandshake() {
  ERR_clear_error();
  ASSIGN_OR_RETURN(const size_t done, TlsOutcome(SSL_do_handshake(tls_.get())));
  if (done > 0) return Handshake::kDone;
  return SSL_want_write(tls_.get()) ? Handshake::kMustWrite : Handshake::kMustRead;
}

size_t Socket::Available() {
  if (tls_ == nullptr) return QueueLength(descriptor(), SIOCINQ);
  const std::lock_guard lock(tls_mutex_);
  char first = 0;
  return SSL_peek(tls_.get(), &first, 1) > 0 ? SSL_pending(tls_.get()) : 0;
}

bool Socket::HasUnread() const { return QueueLength(descriptor(), SIOCINQ) > 0; }

size_t Socket::Unsent() const { return QueueLength(descriptor(), SIOCOUTQNSD); }

bool Socket::HasRoom() const {
  pollfd room{.fd = descriptor(), .events = POLLOUT};
  return poll(&room, 1, 0) > 0 && room.revents == POLLOUT;
}

bool Socket::HasHungUp() const {
  pollfd hang_up{.fd = descriptor(), .events = POLLRDHUP};
  return poll(&hang_up, 1, 0) > 0;
}

absl::StatusOr<size_t> Socket::Receive(std::span<char> bytes) {
  last_read_.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
  // Linux goes on delivering to a socket that is shut down.
  if (is_shut_down_) return absl::UnavailableError("the connection was shut down");
  if (tls_ == nullptr) {
    const ssize_t count = recv(descriptor(), bytes.data(), bytes.size(), 0);
    return count == 0 ? absl::UnavailableError("the connection was closed") : PlainOutcome(count);
  }
  const std::lock_guard lock(tls_mutex_);
  ERR_clear_error();
  return TlsOutcome(SSL_read(tls_.get(), bytes.data(), static_cast<int>(bytes.size())));
}

absl::StatusOr<size_t> Socket::Send(std::span<iovec> pieces) {
  if (tls_ == nullptr) {
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    return PlainOutcome(sendmsg(descriptor(), &message, MSG_NOSIGNAL));
  }
  // Small pieces share a record.
  std::array<char, kRecordBytes> record;
  size_t size = 0;
  for (const iovec& piece : pieces) {
    const size_t count = std::min(piece.iov_len, record.size() - size);
    std::memcpy(record.data() + size, piece.iov_base, count);
    size += count;
  }
  const std::lock_guard lock(tls_mutex_);
  ERR_clear_error();
  return TlsOutcome(SSL_write(tls_.get(), record.data(), static_cast<int>(size)));
}

void Socket::ShutDown() {
  is_shut_down_ = true;
  client_->NoteClosed();
  shutdown(descriptor(), SHUT_RDWR);
}

void Socket::Hold(size_t bytes) {
  held_ += bytes;
  connections_->Hold(bytes);
}

void Socket::Release(size_t bytes) {
  held_ -= bytes;
  connections_->Release(bytes);
}

}  // namespace partita
